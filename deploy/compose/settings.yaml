# Both analyzers read this. Add judges, retention and a webhook here.
analyzer:
  listen: 0.0.0.0:7443
  cluster_key_file: /run/secrets/cluster.key
