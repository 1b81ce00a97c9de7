apiVersion: 1
providers:
  - name: stream-imputer
    type: file
    options:
      path: /etc/grafana/dashboards
