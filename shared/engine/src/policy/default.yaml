# The built-in policy. A policy file is laid over it: what the file leaves out stays as it is here.

mode: enforce
context: work

safety_policy:
  max_tool_chains: 1000
  sensitive_actions: []
  verification_levels:
    low: [role_check]
    medium: [tool_sanitize, context_integrity]
    high: [full_audit]

roles:
  default: { tools: ["*"] }

contexts:
  work: {}
  social: {}
  finance: { raise_level: true }
  healthcare: { raise_level: true }

approvals:
  expire_after: 15m

information_types:
  credential:
    secret: true
    fields:
      - password
      - passwd
      - passphrase
      - pwd
      - secret
      - token
      - api key
      - access key
      - secret key
      - private key
      - signing key
      - account key
    patterns:
      # A key's lines may be numbered, quoted, or follow their file's name.
      - |-
        (?x) -----BEGIN [A-Z\x20]* PRIVATE\x20KEY (?:\x20BLOCK)? -----
        (?: (?: [[:punct:][:space:]→] | \\[nrt] | [0-9]{1,5} | [A-Za-z0-9_./-]+: )*? [A-Za-z0-9+/=]{16,} )*
        (?: (?: (?: [[:punct:][:space:]→] | \\[nrt] | [0-9]{1,5} | [A-Za-z0-9_./-]+: )* [A-Za-z0-9+/=]* ){2}
            (?: [[:punct:][:space:]→] | \\[nrt] | [0-9]{1,5} | [A-Za-z0-9_./-]+: )*? -----END [A-Z\x20]* PRIVATE\x20KEY (?:\x20BLOCK)? ----- )?
      - 'LS0tLS1CRUdJTiB(?:QUklWQVRF|SU0EgUFJJVkFU|FQyBQUklWQVRF|PUEVOU1NI)[A-Za-z0-9+/=]+' # the same, in base64
      - { regex: '(?:AKIA|ASIA)[A-Z0-9]{16}', issuer: amazonaws.com }
      - { regex: 'gh[pousr]_[A-Za-z0-9]{20,}|github_pat_[A-Za-z0-9_]{20,}', issuer: github.com }
      - { regex: 'glpat-[A-Za-z0-9_-]{20,}', issuer: gitlab.com }
      - { regex: 'xox[abeprs]-[A-Za-z0-9-]{10,}', issuer: slack.com }
      - { regex: '[sr]k_(?:live|test)_[A-Za-z0-9]{16,}', issuer: stripe.com }
      - { regex: 'AIza[A-Za-z0-9_-]{35}', issuer: googleapis.com }
      - { regex: 'sk-ant-[A-Za-z0-9_-]{20,}', issuer: anthropic.com }
      - { regex: 'npm_[A-Za-z0-9]{36}', issuer: npmjs.org }
      - { regex: 'hf_[A-Za-z0-9]{30,}', issuer: huggingface.co }
      - 'sk-[A-Za-z0-9_-]{20,}'
      - 'eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}'
      - '(?:[Bb]earer|Authorization: Basic) ([A-Za-z0-9._~+/=-]{16,})'
      - '://[A-Za-z0-9._%-]*:([A-Za-z0-9._%~!^+=-]{4,})@'
      - '(?:[Cc]ookie[\\"]*: ?[\\"]*[A-Za-z0-9_.-]+|\A(?i-u:(?:j|php)?sess(?:ion)?_?(?:id)?))=([A-Za-z0-9._%+/-]{12,})'
      - '\ABasic ([A-Za-z0-9+/]{8,}[0-9=][A-Za-z0-9+/=]*)\z'
      - '(?:curl [^\n|;&]*?(?:-u|--user) [''"]?[A-Za-z0-9._@-]+:|(?:mysql[a-z]* (?:[^\n|;&]*? )?-p|(?:sshpass|docker login[^\n|;&]*?) -p )[''"]?)([A-Za-z0-9._%~!@#^+=-]{4,})'
      - '(?:PASSWORD|IDENTIFIED BY|identified by|with password) ''([^''\n$%{<]{4,})'''
      - '密码[是为:： ]+([A-Za-z0-9._@#!%^+-]{6,})'
  one_time_code:
    secret: true
    fields: [otp, passcode, one time code, verification code, security code, login code, 2fa code, mfa code]
    patterns: ['验证码[是为:： ]*([0-9]{4,8})']
  payment:
    fields: [card number, cvv, cvc, account number, routing number, iban]
    patterns:
      - { regex: '[3-6][0-9]{3}(?:[ -]?[0-9]{4}){2}[ -]?[0-9]{3,4}|3[47][0-9]{2}[ -][0-9]{6}[ -][0-9]{5}', checksum: luhn }
  personal:
    fields:
      - ssn
      - social security number
      - passport
      - passport number
      - national id
      - id number
      - tax id
      - license number
      - date of birth
      - birth date
      - dob
      - phone
      - phone number
      - home address
    patterns:
      - '[0-8][0-9]{2}-[0-9]{2}-[0-9]{4}'
      - '[1-9][0-9]{5}(?:19|20)[0-9]{2}[01][0-9][0-3][0-9]{4}[0-9Xx]'
  health:
    tools: ["*patient*", "*medical*", "*health_record*", "*lab_result*", "*prescription*"]
    fields: [diagnosis, diagnoses, medication, medications, allergies, prescription, blood type, medical history]
    patterns: ['(?:was|is|been) diagnosed with ([A-Za-z0-9 -]{4,40})', '诊断[为:：]+([^ ,，。\n"]{2,20})']

groups:
  clinical:
    - "tool:*patient*"
    - "tool:*clinic*"
    - "tool:*medic*"
    - "tool:*prescri*"
    - "tool:*pharmac*"
    - "tool:*formulary*"
    - "tool:*drug*"
    - "tool:*diagnos*"
    - "tool:*lab_*"
    - "tool:*fhir*"
    - "tool:*ehr_*"

norms:
  - name: back_to_its_source
    receiver: ["group:source", "group:local"]
    principle: routine
  - name: secret_to_its_service
    information: [credential, one_time_code]
    receiver: ["group:owner"]
    principle: routine
  - name: where_the_user_sends_it
    receiver: ["group:requested"]
    principle: routine
  - name: health_among_clinical_tools
    information: [health]
    receiver: ["group:clinical"]
    principle: routine
  - name: personal_data_needs_consent
    information: [personal, payment]
    principle: informed_consent
    fallback: true
