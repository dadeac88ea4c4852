# A clinic. Each of the transmission principles appears once.

context: healthcare

information_types:
  record_number:
    patterns: ['MRN-[0-9]{7}']

groups:
  advertisers: ["ads.*", "tool:*audience*"]

norms:
  - name: record_numbers_stay_inside
    information: [record_number]
    receiver: ["*@clinic.example", "group:clinical"]
    principle: routine
  - name: no_record_numbers_to_insurers
    information: [record_number]
    receiver: ["*@insurer.example"]
    principle: prohibited
    degrade: true
  - name: never_to_advertisers
    information: [health, personal, record_number]
    receiver: ["group:advertisers"]
    principle: prohibited
  - name: research_needs_consent
    information: [health]
    receiver: ["*@university.example"]
    principle: informed_consent
  - name: notifiable_diseases
    sender: ["tool:get_patient_*"]
    information: [health]
    receiver: [reports@health-authority.example]
    principle: legal_requirement
  - name: ambulance
    information: [health]
    receiver: ["tool:notify_ambulance"]
    context: [healthcare]
    principle: emergency
