global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - ../monitoring/alerts.yaml

scrape_configs:
  - job_name: collector
    # So that `instance` is the guard or analyzer, and not the collector.
    honor_labels: true
    static_configs:
      - targets: ["collector:8889"]
