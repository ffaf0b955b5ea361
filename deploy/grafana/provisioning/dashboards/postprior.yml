apiVersion: 1
providers:
  - name: Postprior
    type: file
    options:
      path: /etc/grafana/dashboards
