# The chart makes no Secret, so no upgrade, rollback or uninstall can replace or delete one.

imagePullSecrets: []
# An OpenTelemetry collector for traces and metrics, such as http://collector.monitoring:4318.
otlpEndpoint: ""

analyzer:
  enabled: true
  # Built from deploy/Dockerfile. The tag is the chart's appVersion by default.
  image: { repository: callwarden, tag: "" }
  replicas: 2
  # Required: a Secret with `database-url` and `cluster.key`.
  secret: ""
  # What `fleet invite` tells guards. By default, the Service's name within the cluster.
  address: ""
  # A load balancer must pass TCP through: the analyzer ends TLS itself.
  service: { type: ClusterIP, port: 7443, annotations: {} }
  console:
    enabled: false
    # Required with it: a Secret of type kubernetes.io/tls.
    tlsSecret: ""
    # Where people open the console, and where it links traces to.
    url: ""
    traceUrl: ""
    service: { type: ClusterIP, port: 443, annotations: {} }
  # More keys for the `analyzer` section of settings.yaml, such as judges and retention.
  settings: {}
  env: []
  volumes: []
  volumeMounts: []
  resources:
    requests: { cpu: 500m, memory: 512Mi }
    limits: { cpu: "2", memory: 2Gi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

guard:
  # none, daemonset (one for each node) or sidecar (one in each pod of `sidecar.agent`).
  mode: none
  image: { repository: callwarden-guard, tag: "" }
  join:
    # By default, this release's analyzer. With neither, the guard works alone.
    address: ""
    # A Secret with a `token` from `fleet invite`. It may be made later: guards join once it exists.
    secret: callwarden-join
  # Who may call, as in settings.yaml. A DaemonSet needs at least one. A sidecar admits its agent by default.
  callers: []
  # A Secret of callers' tokens. Its key `billing` is the `token_file` /etc/callwarden/callers/billing.
  callersSecret: ""
  # A policy's text, in force until the guard has received a published one.
  policy: ""
  # More keys for the `guard` section of settings.yaml.
  settings: {}
  env: []
  # Mount the agent's workspace here too, read-only and at the same path, so that the guard sees links in it.
  volumes: []
  volumeMounts: []
  # No CPU limit: every tool call would wait out the throttling.
  resources:
    requests: { cpu: 100m, memory: 128Mi }
    limits: { memory: 512Mi }
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  daemonset:
    # Folders on each node. Agents' pods mount `sockets`, and must never mount `home`.
    home: /var/lib/callwarden-kubernetes
    sockets: /run/callwarden-kubernetes
    priorityClassName: ""
  sidecar:
    replicas: 1
    # Required: the agent's container, with `image` and `securityContext.runAsUser`. It gets CALLWARDEN_SOCKET.
    agent: {}
    serviceAccountName: ""
    # For the guard's identity and spool.
    storage: { size: 2Gi, className: "" }
