# /etc/callwarden/analyzer.yaml. Secrets belong in analyzer.env beside it.
analyzer:
  listen: 0.0.0.0:7443
  # What guards are told to connect to. By default, this host's name.
  # address: callwarden.corp.example:7443
  metrics:
    listen: 127.0.0.1:9465
