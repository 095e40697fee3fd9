apiVersion: 1
providers:
  - name: thresher
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
