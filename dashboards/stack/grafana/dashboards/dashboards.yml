apiVersion: 1
providers:
  - name: agent-cost
    type: file
    folder: Agent cost
    options:
      path: /stack/grafana
