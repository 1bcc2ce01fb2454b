global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [/etc/prometheus/alerts.yaml]

scrape_configs:
  - job_name: hookhaul
    # By DNS, so that `--scale dispatcher=3` is followed.
    dns_sd_configs:
      - names: [ingest, dispatcher, scheduler]
        type: A
        port: 9464
    relabel_configs:
      - source_labels: [__meta_dns_name, __address__]
        separator: "@"
        target_label: instance
