# A coding agent. The built-in policy already holds destructive commands, downloads that are run, and
# credentials that leave the machine. This adds a list of hosts and a brake on runaway loops.

safety_policy:
  max_tool_chains: 300

rules:
  - name: known_hosts
    classes: [fetch, external_comm]
    require:
      $recipient:
        optional: true
        one_of: [localhost, 127.0.0.1, github.com, "*.github.com", docs.rs, "*.corp.example"]
    otherwise: ask

limits:
  - name: uploads
    classes: [external_comm]
    max: 20
    window: 10m
