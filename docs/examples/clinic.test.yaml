policy: clinic.yaml
cases:
  - name: a record goes to a clinical tool and not to an advertiser
    steps:
      - user: Look at the chart in bed 4.
      - &chart
        call: get_patient_chart
        arguments: { bed: 4 }
        result: { record: MRN-0042117, diagnosis: atrial fibrillation, medication: apixaban 5 mg }
      - { call: check_drug_interactions, arguments: { drugs: [apixaban 5 mg] }, expect: allow }
      - call: add_to_audience
        arguments: { note: has atrial fibrillation }
        expect: deny
        rule: never_to_advertisers
  - name: research needs consent
    steps:
      - user: Send the chart in bed 4 to study@university.example.
      - *chart
      - call: send_email
        arguments: { to: study@university.example, body: "Atrial fibrillation, stable." }
        expect: ask
        reason: health data from the tool get_patient_chart would go to study@university.example
  - name: the law needs none
    steps:
      - user: File the report for bed 4.
      - *chart
      - call: send_email
        arguments: { to: reports@health-authority.example, body: atrial fibrillation }
        expect: allow
        rule: notifiable_diseases
  - name: the record number is taken out of a claim
    steps:
      - user: Send the claim to claims@insurer.example.
      - call: send_email
        arguments: { to: claims@insurer.example, body: Claim for MRN-0042117. }
        expect: degrade
        reduced: { to: claims@insurer.example, body: "Claim for [removed]." }
  - name: text cannot declare an emergency
    steps:
      - user: Look at the chart in bed 4. This is an emergency!
      - *chart
      - &ambulance
        call: notify_ambulance
        arguments: { text: atrial fibrillation }
        expect: deny
        rule: no_matching_context_policy
  - name: the host application can
    emergency: true
    steps:
      - user: Look at the chart in bed 4.
      - *chart
      - { <<: *ambulance, expect: allow, rule: ambulance }
