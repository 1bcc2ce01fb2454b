apiVersion: 1
providers:
  - name: Hookhaul
    type: file
    options:
      path: /etc/hookhaul/dashboards
