# Two analyzers, and a guard on each node that admits agents by token.
otlpEndpoint: http://collector.monitoring:4318
analyzer:
  secret: callwarden
guard:
  mode: daemonset
  callersSecret: callwarden-callers
  callers:
    - { name: billing, role: default, token_file: /etc/callwarden/callers/billing }
