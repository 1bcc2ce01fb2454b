# As alert-stories.yaml, for stories that take days. Samples and evaluations are an hour apart.
rule_files: [../../deploy/helm/hookhaul/monitoring/alerts.yaml]
evaluation_interval: 1h

tests:
  # The pod is replaced on the fourth day, and the finish comes on the ninth.
  - name: HookhaulUpgradeUnfinished
    interval: 1h
    input_series:
      - series: hookhaul_database_format{job="hookhaul", instance="a"}
        values: 1x80 stale
      - series: hookhaul_database_format{job="hookhaul", instance="b"}
        values: _x81 0 1x120 2x20
    alert_rule_test:
      - { alertname: HookhaulUpgradeUnfinished, eval_time: 6d }
      - { alertname: HookhaulUpgradeUnfinished, eval_time: 9d }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulUpgradeUnfinished", alertstate="firing"})
        eval_time: 7d2h
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]
