route:
  receiver: default
  group_by: [alertname, instance]
  group_wait: 15s
  repeat_interval: 24h
  routes:
    - matchers: ['severity="critical"']
      repeat_interval: 1h

receivers:
  # Alerts show in Grafana. To be told of them, add slack_configs, email_configs or webhook_configs here.
  - name: default
