# After a change: systemctl restart callwarden-guard
# A local policy goes in /etc/callwarden/policy.yaml, and OTEL_* variables in /etc/callwarden/guard.env.
guard:
  socket: /run/callwarden/guard.sock
  # Who may call the guard. `callwarden-admit USER` adds a line.
  callers:
    - { name: root, uid: 0, role: default }
  # metrics:
  #   listen: 127.0.0.1:9464
