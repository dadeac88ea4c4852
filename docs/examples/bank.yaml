# A banking assistant. A transfer that the user asked for, within the limits, needs no confirmation.

context: finance

roles:
  adviser: { classes: [read] }

payments:
  per_transfer: 1000
  per_window: 1000
  window: 24h
  counterparties: [GB33 BUKB 2020 1555 5555 55]

sequences:
  - name: no_payment_after_access_change
    first: { classes: [access_change] }
    then: { classes: [payment] }
    verdict: ask
