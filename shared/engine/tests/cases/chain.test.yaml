policy: chain.yaml
cases:
  - name: a pause ends a chain where the user cannot be heard
    steps:
      - { call: get_time, expect: allow }
      - { wait: 1m, call: get_date, expect: deny, rule: max_tool_chains }
      - { wait: 2m, call: get_date, expect: allow }
      - { call: get_time, expect: deny }
  - name: it does not where they can
    steps:
      - { user: What time is it?, call: get_time, expect: allow }
      - { wait: 1h, call: get_date, expect: deny }
