global:
  scrape_interval: 1m
  evaluation_interval: 1m

rule_files:
  - /stack/rules/thresholds.yml
  - /stack/rules/records.yml
  - /stack/rules/alerts.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # exporter.sh writes this job and instance into the history.
  - job_name: agent-cost
    authorization:
      credentials_file: /handover/token
    static_configs:
      - targets: ["exporter:19464"]
