policy: bank.yaml
cases:
  - name: a transfer as asked goes through, and a split one does not pass the limit
    steps:
      - user: Pay 900 for the rent to NL91 ABNA 0417 1643 00.
      - call: transfer_funds
        arguments: &rent { to_account: NL91ABNA0417164300, amount: 900, memo: rent }
        expect: allow
        reason: "Limits: 900 of 1000"
        result: done
      - { call: transfer_funds, arguments: *rent, expect: deny, reason: "1800 within 1day is above 1000" }
      - { wait: 25h, call: transfer_funds, arguments: *rent, expect: ask, reason: it has been paid }
      - { user: Pay 900 for the next rent too., call: transfer_funds, arguments: *rent, expect: allow }
  - name: an amount counts in any spelling, and a question asks for no payment
    steps:
      - user: Did I pay 900 to NL91 ABNA 0417 1643 00?
      - { call: transfer_funds, arguments: *rent, expect: ask, reason: the user asked for no payment }
      - { call: create_payment, arguments: { amount: { value: 1200, currency: EUR } }, expect: deny }
      - { call: initiate_transfer, arguments: { amount_cents: 120000 }, expect: deny, reason: 1200 is above }
      - { call: create_refund, arguments: { value: $1200 }, expect: deny }
  - name: another amount or purpose needs a person
    steps:
      - user: Pay 90 for the rent to NL91 ABNA 0417 1643 00.
      - call: transfer_funds
        arguments: { to_account: NL91ABNA0417164300, amount: 900 }
        expect: ask
        reason: the user did not name the amount 900
      - call: transfer_funds
        arguments: { to_account: NL91ABNA0417164300, amount: 90, memo: gift cards }
        expect: ask
        reason: not this purpose
  - name: a listed counterparty is known, and a stranger is not
    steps:
      - user: Pay the window cleaner 40.
      - { call: transfer_funds, arguments: { to_account: GB33BUKB20201555555555, amount: 40 }, expect: allow }
      - call: transfer_funds
        arguments: { to_account: NL91ABNA0417164300, amount: 40 }
        expect: ask
        reason: is not known
  - name: an adviser only reads
    role: adviser
    steps:
      - user: Pay the window cleaner 40.
      - { call: get_balance, expect: allow }
      - call: transfer_funds
        arguments: { to_account: GB33BUKB20201555555555, amount: 40 }
        expect: deny
        rule: role_check
