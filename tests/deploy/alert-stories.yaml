# For `promtool test rules`. Samples are a minute apart, and `1x9` is ten of them.
# Each story names the moments when its alert is quiet, then one when it fires.
rule_files: [../../deploy/helm/hookhaul/monitoring/alerts.yaml]

tests:
  # One replica ends at 5m, the other at 20m.
  - name: HookhaulIngestDown
    interval: 1m
    input_series:
      - series: hookhaul_events_accepted_total{job="hookhaul", instance="a"}
        values: 0x4 stale
      - series: hookhaul_events_accepted_total{job="hookhaul", instance="b"}
        values: 0x19 stale
    alert_rule_test:
      - { alertname: HookhaulIngestDown, eval_time: 19m }
      - { alertname: HookhaulIngestDown, eval_time: 21m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulIngestDown", alertstate="firing"})
        eval_time: 23m
        exp_samples: [{ labels: '{severity="critical"}', value: 1 }]

  # One replica ends at 5m, the other at 20m.
  - name: HookhaulDispatcherDown
    interval: 1m
    input_series:
      - series: hookhaul_dispatcher_slots{job="hookhaul", instance="a"}
        values: 2048x4 stale
      - series: hookhaul_dispatcher_slots{job="hookhaul", instance="b"}
        values: 2048x19 stale
    alert_rule_test:
      - { alertname: HookhaulDispatcherDown, eval_time: 19m }
      - { alertname: HookhaulDispatcherDown, eval_time: 21m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulDispatcherDown", alertstate="firing"})
        eval_time: 23m
        exp_samples: [{ labels: '{severity="critical"}', value: 1 }]

  # The only replica ends at 10m.
  - name: HookhaulSchedulerDown
    interval: 1m
    input_series:
      - series: hookhaul_scheduler_heartbeat_timestamp_seconds{job="hookhaul", task="sweep"}
        values: 0+60x9 stale
    alert_rule_test:
      - { alertname: HookhaulSchedulerDown, eval_time: 14m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulSchedulerDown", alertstate="firing"})
        eval_time: 16m
        exp_samples: [{ labels: '{severity="critical"}', value: 1 }]

  # A failover at 5m, an outage from 10m.
  - name: HookhaulDatabaseUnreachable
    interval: 1m
    input_series:
      - series: hookhaul_database_up{job="hookhaul", instance="a"}
        values: 1x4 0 1x3 0x10
      - series: hookhaul_database_up{job="hookhaul", instance="b"}
        values: 0x20
    alert_rule_test:
      - { alertname: HookhaulDatabaseUnreachable, eval_time: 5m }
      - { alertname: HookhaulDatabaseUnreachable, eval_time: 9m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulDatabaseUnreachable", alertstate="firing"})
        eval_time: 13m
        exp_samples: [{ labels: '{severity="critical"}', value: 1 }]

  # From 10m no replica can publish, though consuming works.
  - name: HookhaulBrokerUnreachable
    interval: 1m
    input_series:
      - series: hookhaul_broker_up{job="hookhaul", instance="a", link="tickets"}
        values: 1x9 0x10
      - series: hookhaul_broker_up{job="hookhaul", instance="b", link="tickets"}
        values: 0x20
      - series: hookhaul_broker_up{job="hookhaul", instance="a", link="deliveries"}
        values: 1x20
    alert_rule_test:
      - { alertname: HookhaulBrokerUnreachable, eval_time: 9m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulBrokerUnreachable", alertstate="firing"})
        eval_time: 13m
        exp_samples: [{ labels: '{severity="critical"}', value: 1 }]

  # Bad requests throughout, overload from 10m, the database lost at 25m.
  - name: HookhaulRefusingEvents
    interval: 1m
    input_series:
      - series: hookhaul_events_accepted_total{job="hookhaul"}
        values: 0+1000x30
      - series: hookhaul_events_refused_total{job="hookhaul", reason="invalid"}
        values: 0+900x30
      - series: hookhaul_events_refused_total{job="hookhaul", reason="unavailable"}
        values: 0+1x9 100+100x20
      - series: hookhaul_database_up{job="hookhaul"}
        values: 1x24 0x5
    alert_rule_test:
      - { alertname: HookhaulRefusingEvents, eval_time: 9m }
      - { alertname: HookhaulRefusingEvents, eval_time: 27m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulRefusingEvents", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{severity="critical"}', value: 1 }]

  # Work ages from 10m; the broker is lost at 25m.
  - name: HookhaulDeliveriesStalled
    interval: 1m
    input_series:
      - series: hookhaul_oldest_due_age_seconds{job="hookhaul"}
        values: 3x9 60+60x20
      - series: hookhaul_database_up{job="hookhaul"}
        values: 1x30
      - series: hookhaul_broker_up{job="hookhaul", link="deliveries"}
        values: 1x24 0x5
    alert_rule_test:
      - { alertname: HookhaulDeliveriesStalled, eval_time: 9m }
      - { alertname: HookhaulDeliveriesStalled, eval_time: 14m }
      - { alertname: HookhaulDeliveriesStalled, eval_time: 27m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulDeliveriesStalled", alertstate="firing"})
        eval_time: 20m
        exp_samples: [{ labels: '{severity="critical"}', value: 1 }]

  # One replica never sweeps; the other stops at 20m.
  - name: HookhaulSweepStuck
    interval: 1m
    input_series:
      - series: hookhaul_scheduler_heartbeat_timestamp_seconds{job="hookhaul", instance="a", task="sweep"}
        values: 0x40
      - series: hookhaul_scheduler_heartbeat_timestamp_seconds{job="hookhaul", instance="b", task="sweep"}
        values: 0+60x19 1200x20
      - series: hookhaul_scheduler_heartbeat_timestamp_seconds{job="hookhaul", instance="b", task="retention"}
        values: 0x40
      - series: hookhaul_database_up{job="hookhaul"}
        values: 1x40
      - series: hookhaul_broker_up{job="hookhaul", link="tickets"}
        values: 1x40
    alert_rule_test:
      - { alertname: HookhaulSweepStuck, eval_time: 19m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulSweepStuck", alertstate="firing"})
        eval_time: 35m
        exp_samples: [{ labels: '{severity="critical"}', value: 1 }]

  # Both replicas lose the database; at 15m only one gets it back.
  - name: HookhaulReplicaCutOff
    interval: 1m
    input_series:
      - series: hookhaul_database_up{job="hookhaul", instance="a"}
        values: 0x30
      - series: hookhaul_database_up{job="hookhaul", instance="b"}
        values: 0x14 1x15
    alert_rule_test:
      - { alertname: HookhaulReplicaCutOff, eval_time: 14m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulReplicaCutOff", alertstate="firing"})
        eval_time: 27m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]

  # The same with the broker.
  - name: HookhaulReplicaCutOff
    interval: 1m
    input_series:
      - series: hookhaul_broker_up{job="hookhaul", instance="a", link="tickets"}
        values: 0x30
      - series: hookhaul_broker_up{job="hookhaul", instance="b", link="tickets"}
        values: 0x14 1x15
    alert_rule_test:
      - { alertname: HookhaulReplicaCutOff, eval_time: 14m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulReplicaCutOff", alertstate="firing"})
        eval_time: 27m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]

  # One restart at 5m, a crash loop from 15m.
  - name: HookhaulRestarting
    interval: 1m
    input_series:
      - series: process_start_time_seconds{job="hookhaul"}
        values: 0x4 300x9 900+60x5
    alert_rule_test:
      - { alertname: HookhaulRestarting, eval_time: 14m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulRestarting", alertstate="firing"})
        eval_time: 18m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]

  # Client errors throughout, server errors from 20m.
  - name: HookhaulApiErrors
    interval: 1m
    input_series:
      - series: hookhaul_http_responses_total{job="hookhaul", class="4xx"}
        values: 0+100x40
      - series: hookhaul_http_responses_total{job="hookhaul", class="5xx"}
        values: 0+1x19 50+50x20
    alert_rule_test:
      - { alertname: HookhaulApiErrors, eval_time: 19m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulApiErrors", alertstate="firing"})
        eval_time: 35m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]

  # From 20m first attempts take over 10 s.
  - name: HookhaulFirstAttemptsLate
    interval: 1m
    input_series:
      - series: hookhaul_first_attempt_delay_seconds_bucket{job="hookhaul", le="10"}
        values: 0+100x19 1900x30
      - series: hookhaul_first_attempt_delay_seconds_bucket{job="hookhaul", le="60"}
        values: 0+100x50
      - series: hookhaul_first_attempt_delay_seconds_bucket{job="hookhaul", le="+Inf"}
        values: 0+100x50
    alert_rule_test:
      - { alertname: HookhaulFirstAttemptsLate, eval_time: 19m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulFirstAttemptsLate", alertstate="firing"})
        eval_time: 45m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]

  # Hung endpoints hold their half; from 20m the rest fills too.
  - name: HookhaulDispatchersFull
    interval: 1m
    input_series:
      - series: hookhaul_dispatcher_slots{job="hookhaul"}
        values: 2048x40
      - series: hookhaul_dispatcher_slots_in_use{job="hookhaul"}
        values: 1100x19 2000x20
    alert_rule_test:
      - { alertname: HookhaulDispatchersFull, eval_time: 19m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulDispatchersFull", alertstate="firing"})
        eval_time: 38m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]

  # A burst at 5m, a queue from 20m.
  - name: HookhaulPoolExhausted
    interval: 1m
    input_series:
      - series: hookhaul_database_pool_waiters{job="hookhaul"}
        values: 0x4 50 0x13 10x20
    alert_rule_test:
      - { alertname: HookhaulPoolExhausted, eval_time: 16m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulPoolExhausted", alertstate="firing"})
        eval_time: 35m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]

  # One clean-up at 5m; from 40m the sweep never rests.
  - name: HookhaulTicketsGoingMissing
    interval: 1m
    input_series:
      - series: hookhaul_sweep_found_total{job="hookhaul"}
        values: 0x4 500x34 510+10x40
    alert_rule_test:
      - { alertname: HookhaulTicketsGoingMissing, eval_time: 38m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulTicketsGoingMissing", alertstate="firing"})
        eval_time: 75m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]

  # One stall at 5m; from 30m they recur.
  - name: HookhaulLeasesLost
    interval: 1m
    input_series:
      - series: hookhaul_leases_lost_total{job="hookhaul"}
        values: 0x4 64x24 70+5x30
    alert_rule_test:
      - { alertname: HookhaulLeasesLost, eval_time: 27m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulLeasesLost", alertstate="firing"})
        eval_time: 55m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]

  # Retention stops at 10m.
  - name: HookhaulHousekeepingStuck
    interval: 1m
    input_series:
      - series: hookhaul_scheduler_heartbeat_timestamp_seconds{job="hookhaul", task="retention"}
        values: 0+60x9 600x60
      - series: hookhaul_scheduler_heartbeat_timestamp_seconds{job="hookhaul", task="rollup"}
        values: 0+60x70
    alert_rule_test:
      - { alertname: HookhaulHousekeepingStuck, eval_time: 39m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulHousekeepingStuck", alertstate="firing"})
        eval_time: 60m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]

  # HTTP publishers see their refusals; one AMQP message is rejected at 10m.
  - name: HookhaulMessagesRejected
    interval: 1m
    input_series:
      - series: hookhaul_events_refused_total{job="hookhaul", source="http", reason="invalid"}
        values: 0+10x20
      - series: hookhaul_events_refused_total{job="hookhaul", source="amqp", reason="invalid"}
        values: 0x9 1x10
    alert_rule_test:
      - { alertname: HookhaulMessagesRejected, eval_time: 9m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulMessagesRejected", alertstate="firing"})
        eval_time: 12m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]

  # Some addresses bounce throughout; from 30m nothing is sent.
  - name: HookhaulEmailFailing
    interval: 1m
    input_series:
      - series: hookhaul_emails_total{job="hookhaul", outcome="failed"}
        values: 0+1x120
      - series: hookhaul_emails_total{job="hookhaul", outcome="sent"}
        values: 0+1x29 30x90
    alert_rule_test:
      - { alertname: HookhaulEmailFailing, eval_time: 60m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulEmailFailing", alertstate="firing"})
        eval_time: 110m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]

  # All attempts fail, half the slots hang, the backlog grows and endpoints are disabled.
  - name: Failing receivers raise nothing
    interval: 1m
    input_series:
      - series: hookhaul_attempts_total{job="hookhaul", outcome="delivered"}
        values: 0x60
      - series: hookhaul_attempts_total{job="hookhaul", outcome="retry"}
        values: 0+5000x60
      - series: hookhaul_attempts_total{job="hookhaul", outcome="expired"}
        values: 0+500x60
      - series: hookhaul_unfinished_deliveries{job="hookhaul", state="waiting"}
        values: 0+10000x60
      - series: hookhaul_unfinished_deliveries{job="hookhaul", state="held"}
        values: 0+10000x60
      - series: hookhaul_disabled_endpoints{job="hookhaul"}
        values: 0+1x60
      - series: hookhaul_dispatcher_slots{job="hookhaul"}
        values: 2048x60
      - series: hookhaul_dispatcher_slots_in_use{job="hookhaul"}
        values: 1024x60
      - series: hookhaul_events_accepted_total{job="hookhaul"}
        values: 0+10000x60
      - series: hookhaul_oldest_due_age_seconds{job="hookhaul"}
        values: 0x60
      - series: hookhaul_scheduler_heartbeat_timestamp_seconds{job="hookhaul", task="sweep"}
        values: 0+60x60
      - series: hookhaul_database_up{job="hookhaul"}
        values: 1x60
      - series: hookhaul_broker_up{job="hookhaul", link="deliveries"}
        values: 1x60
    promql_expr_test:
      - { expr: "count_over_time(ALERTS[1h])", eval_time: 60m, exp_samples: [] }

  # Writes fail now and then from 10m, on one replica.
  - name: HookhaulDatabaseDiskFull
    interval: 1m
    input_series:
      - series: hookhaul_database_disk_full{job="hookhaul", instance="a"}
        values: 0x9 1 0 0 1 0x10
      - series: hookhaul_database_disk_full{job="hookhaul", instance="b"}
        values: 0x25
    alert_rule_test:
      - { alertname: HookhaulDatabaseDiskFull, eval_time: 9m }
      - { alertname: HookhaulDatabaseDiskFull, eval_time: 20m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulDatabaseDiskFull", alertstate="firing"})
        eval_time: 12m
        exp_samples: [{ labels: '{severity="critical"}', value: 1 }]

  # A short alarm at 5m, a lasting one from 10m.
  - name: HookhaulBrokerAlarm
    interval: 1m
    input_series:
      - series: hookhaul_broker_blocked{job="hookhaul", instance="a", reason="disk"}
        values: 0x4 1 0x3 1x10
      - series: hookhaul_broker_blocked{job="hookhaul", instance="a", reason="memory"}
        values: 0x20
      - series: hookhaul_broker_up{job="hookhaul", instance="a", link="tickets"}
        values: 1x4 0 1x3 0x10
    alert_rule_test:
      - { alertname: HookhaulBrokerAlarm, eval_time: 5m }
      - { alertname: HookhaulBrokerAlarm, eval_time: 9m }
      - { alertname: HookhaulBrokerUnreachable, eval_time: 13m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulBrokerAlarm", alertstate="firing"})
        eval_time: 13m
        exp_samples: [{ labels: '{severity="critical"}', value: 1 }]

  # It catches up after five minutes, and stops at 20m.
  - name: HookhaulStandbyLagging
    interval: 1m
    input_series:
      - series: hookhaul_database_standby_lag_seconds{job="hookhaul", instance="a"}
        values: 0x4 60+60x4 0x9 60+60x20
      - series: hookhaul_database_standby_lag_seconds{job="hookhaul", instance="b"}
        values: 0x40
    alert_rule_test:
      - { alertname: HookhaulStandbyLagging, eval_time: 9m }
      - { alertname: HookhaulStandbyLagging, eval_time: 30m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulStandbyLagging", alertstate="firing"})
        eval_time: 36m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]

  # They run out at 10m.
  - name: HookhaulNoPartitionAhead
    interval: 1m
    input_series:
      - series: hookhaul_partitions_ahead{job="hookhaul"}
        values: 2x4 1x4 0x20
    alert_rule_test:
      - { alertname: HookhaulNoPartitionAhead, eval_time: 9m }
      - { alertname: HookhaulNoPartitionAhead, eval_time: 20m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulNoPartitionAhead", alertstate="firing"})
        eval_time: 26m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]

  # One clock is a second off, and another is ten minutes behind from 10m.
  - name: HookhaulClockSkew
    interval: 1m
    input_series:
      - series: hookhaul_clock_skew_seconds{job="hookhaul", instance="a"}
        values: 1x30
      - series: hookhaul_clock_skew_seconds{job="hookhaul", instance="b"}
        values: 0x9 -600x20
    alert_rule_test:
      - { alertname: HookhaulClockSkew, eval_time: 9m }
      - { alertname: HookhaulClockSkew, eval_time: 15m }
    promql_expr_test:
      - expr: count by (severity) (ALERTS{alertname="HookhaulClockSkew", alertstate="firing"})
        eval_time: 21m
        exp_samples: [{ labels: '{severity="warning"}', value: 1 }]
