# Run ./prepare first. Every port is on loopback; docs/deployment.md says how to let other hosts' guards in.
name: callwarden

x-hardened: &hardened
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-analyzer: &analyzer
  <<: *hardened
  build: { context: ../.., dockerfile: deploy/Dockerfile, target: full }
  environment:
    CALLWARDEN_ANALYZER__DATABASE: postgres://callwarden:${POSTGRES_PASSWORD:?run ./prepare}@postgres/callwarden
    CALLWARDEN_ANALYZER__ADDRESS: ${ANALYZER_HOST:-127.0.0.1}:7443,${ANALYZER_HOST:-127.0.0.1}:7444
    OTEL_EXPORTER_OTLP_ENDPOINT: http://collector:4318
    OTEL_METRIC_EXPORT_INTERVAL: "15000"
  secrets: [cluster.key]
  tmpfs: ["/var/lib/callwarden:uid=7443,gid=7443,mode=0700"]
  volumes: ["./settings.yaml:/var/lib/callwarden/settings.yaml:ro"]
  networks: [default, store]
  depends_on:
    postgres: { condition: service_healthy }
  stop_grace_period: 30s
  mem_limit: 2g

services:
  analyzer-1:
    <<: *analyzer
    hostname: analyzer-1
    ports: ["${ANALYZER_BIND:-127.0.0.1}:7443:7443"]

  analyzer-2:
    <<: *analyzer
    hostname: analyzer-2
    ports: ["${ANALYZER_BIND:-127.0.0.1}:7444:7443"]

  postgres:
    <<: *hardened
    image: postgres:17-bookworm
    user: postgres
    environment:
      POSTGRES_USER: callwarden
      POSTGRES_DB: callwarden
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run ./prepare}
    tmpfs: ["/run/postgresql:mode=1777", /tmp]
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [store]
    shm_size: 256m
    healthcheck:
      # Over TCP, since the server that sets up a new database listens on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=callwarden]
      interval: 2s
      retries: 60

  collector:
    <<: *hardened
    image: otel/opentelemetry-collector-contrib:0.135.0
    volumes: ["./collector.yaml:/etc/otelcol-contrib/config.yaml:ro"]
    ports: ["127.0.0.1:4317:4317", "127.0.0.1:4318:4318"]
    mem_limit: 512m

  jaeger:
    <<: *hardened
    image: jaegertracing/jaeger:2.10.0
    environment:
      JAEGER_LISTEN_HOST: 0.0.0.0
    ports: ["127.0.0.1:16686:16686"]
    mem_limit: 1g

  prometheus:
    <<: *hardened
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yaml:/etc/monitoring/alerts.yaml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]
    mem_limit: 1g

networks:
  store: { internal: true }

secrets:
  cluster.key: { file: ./secrets/cluster.key }

volumes:
  postgres:
  prometheus:
