# `critical` pages: events are being refused or not delivered, and the fault is ours.
# `warning` can wait for working hours. No rule reads what receivers answer.
# The chart replaces the job's name with its release's.
groups:
  - name: hookhaul.pages
    rules:
      - alert: HookhaulIngestDown
        expr: absent(hookhaul_events_accepted_total{job="hookhaul"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No ingest is running, so no event is accepted.
          runbook_url: docs/runbook.md#hookhaulingestdown

      - alert: HookhaulDispatcherDown
        expr: absent(hookhaul_dispatcher_slots{job="hookhaul"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No dispatcher is running, so nothing is delivered.
          runbook_url: docs/runbook.md#hookhauldispatcherdown

      - alert: HookhaulSchedulerDown
        expr: absent(hookhaul_scheduler_heartbeat_timestamp_seconds{job="hookhaul"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No scheduler is running, so retries and replays wait.
          runbook_url: docs/runbook.md#hookhaulschedulerdown

      - alert: HookhaulDatabaseUnreachable
        expr: max by (job) (hookhaul_database_up{job="hookhaul"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No role can reach PostgreSQL, so nothing is accepted or delivered.
          runbook_url: docs/runbook.md#hookhauldatabaseunreachable

      # A full disk shows only when a write needs more room, so the gauge comes and goes.
      - alert: HookhaulDatabaseDiskFull
        expr: max by (job) (max_over_time(hookhaul_database_disk_full{job="hookhaul"}[5m])) == 1
        labels: { severity: critical }
        annotations:
          summary: PostgreSQL's disk is full, so events are refused.
          runbook_url: docs/runbook.md#hookhauldatabasediskfull

      - alert: HookhaulBrokerUnreachable
        expr: |
          min by (job) (max by (job, link) (hookhaul_broker_up{job="hookhaul"})) == 0
          unless on (job) hookhaul_broker_blocked == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: RabbitMQ is unreachable, so deliveries wait.
          runbook_url: docs/runbook.md#hookhaulbrokerunreachable

      - alert: HookhaulBrokerAlarm
        expr: max by (job, reason) (hookhaul_broker_blocked{job="hookhaul"}) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: An alarm in RabbitMQ ({{ $labels.reason }}) blocks publishers, so deliveries wait.
          runbook_url: docs/runbook.md#hookhaulbrokeralarm

      # The next three keep quiet while a lost server, which has paged already, explains them.
      - alert: HookhaulRefusingEvents
        expr: |
          sum by (job) (rate(hookhaul_events_refused_total{job="hookhaul", reason="unavailable"}[2m]))
            > 0.01 * sum by (job) (rate(hookhaul_events_accepted_total{job="hookhaul"}[2m]))
          and on (job) hookhaul_database_up == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of events are refused with 503.
          runbook_url: docs/runbook.md#hookhaulrefusingevents

      - alert: HookhaulDeliveriesStalled
        expr: |
          max by (job) (hookhaul_oldest_due_age_seconds{job="hookhaul"}) > 120
          and on (job) hookhaul_database_up == 1
          and on (job) hookhaul_broker_up{link="deliveries"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A healthy endpoint's work has been due for {{ $value | humanizeDuration }}, and no dispatcher has taken it.
          runbook_url: docs/runbook.md#hookhauldeliveriesstalled

      - alert: HookhaulSweepStuck
        expr: |
          time() - max by (job, task) (hookhaul_scheduler_heartbeat_timestamp_seconds{job="hookhaul", task=~"sweep|census"}) > 300
          and on (job) hookhaul_database_up == 1
          and on (job) hookhaul_broker_up{link="tickets"} == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The scheduler's {{ $labels.task }} is not running, so stranded work would go unnoticed.
          runbook_url: docs/runbook.md#hookhaulsweepstuck

  - name: hookhaul.warnings
    rules:
      - alert: HookhaulReplicaCutOff
        expr: |
          hookhaul_database_up{job="hookhaul"} == 0 and on (job) hookhaul_database_up == 1
          or
          hookhaul_broker_up{job="hookhaul"} == 0 and on (job, link) hookhaul_broker_up == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reach a server that other replicas can."
          runbook_url: docs/runbook.md#hookhaulreplicacutoff

      - alert: HookhaulRestarting
        expr: changes(process_start_time_seconds{job="hookhaul"}[30m]) > 2
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in 30 minutes."
          runbook_url: docs/runbook.md#hookhaulrestarting

      - alert: HookhaulApiErrors
        expr: |
          sum by (job) (rate(hookhaul_http_responses_total{job="hookhaul", class="5xx"}[5m]))
            > 0.05 * sum by (job) (rate(hookhaul_http_responses_total{job="hookhaul"}[5m]))
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 5% of API and portal requests end in a server error.
          runbook_url: docs/runbook.md#hookhaulapierrors

      - alert: HookhaulFirstAttemptsLate
        expr: |
          histogram_quantile(0.5, sum by (job, le) (rate(hookhaul_first_attempt_delay_seconds_bucket{job="hookhaul"}[5m]))) > 10
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Half of all first attempts start over {{ $value | humanizeDuration }} after acceptance.
          runbook_url: docs/runbook.md#hookhaulfirstattemptslate

      - alert: HookhaulDispatchersFull
        expr: |
          sum by (job) (hookhaul_dispatcher_slots_in_use{job="hookhaul"})
            > 0.85 * sum by (job) (hookhaul_dispatcher_slots{job="hookhaul"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The dispatchers are using over 85% of their slots.
          runbook_url: docs/runbook.md#hookhauldispatchersfull

      - alert: HookhaulPoolExhausted
        expr: avg_over_time(hookhaul_database_pool_waiters{job="hookhaul"}[5m]) > 2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps waiting for database connections."
          runbook_url: docs/runbook.md#hookhaulpoolexhausted

      - alert: HookhaulStandbyLagging
        expr: max by (job) (hookhaul_database_standby_lag_seconds{job="hookhaul"}) > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The standby is down or {{ $value | humanizeDuration }} behind, so the primary serves all searches.
          runbook_url: docs/runbook.md#hookhaulstandbylagging

      - alert: HookhaulNoPartitionAhead
        expr: max by (job) (hookhaul_partitions_ahead{job="hookhaul"}) < 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: No partition of history is made ahead, so new history will be slow to expire.
          runbook_url: docs/runbook.md#hookhaulnopartitionahead

      # It looks back, since a `for` of a week would start again at every gap.
      - alert: HookhaulUpgradeUnfinished
        expr: |
          max by (job) (max_over_time(hookhaul_database_format{job="hookhaul"}[1h])) == 1
          and max by (job) (max_over_time(hookhaul_database_format{job="hookhaul"}[1h] offset 7d)) == 1
        labels: { severity: warning }
        annotations:
          summary: The upgrade has been waiting for `hookhaul migrate --finish` for a week.
          runbook_url: docs/runbook.md#hookhaulupgradeunfinished

      - alert: HookhaulClockSkew
        expr: abs(hookhaul_clock_skew_seconds{job="hookhaul"}) >= 5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The clocks of {{ $labels.instance }} and PostgreSQL differ by {{ $value | humanizeDuration }}."
          runbook_url: docs/runbook.md#hookhaulclockskew

      - alert: HookhaulTicketsGoingMissing
        expr: sum by (job) (rate(hookhaul_sweep_found_total{job="hookhaul"}[5m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: The sweep keeps finding work that RabbitMQ should have announced.
          runbook_url: docs/runbook.md#hookhaulticketsgoingmissing

      - alert: HookhaulLeasesLost
        expr: sum by (job) (rate(hookhaul_leases_lost_total{job="hookhaul"}[10m])) > 0
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: Dispatchers keep losing leases, so receivers get duplicates.
          runbook_url: docs/runbook.md#hookhaulleaseslost

      - alert: HookhaulHousekeepingStuck
        expr: |
          time() - max by (job, task) (hookhaul_scheduler_heartbeat_timestamp_seconds{job="hookhaul", task!~"sweep|census"}) > 1800
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The scheduler's {{ $labels.task }} task has not finished a round for 30 minutes.
          runbook_url: docs/runbook.md#hookhaulhousekeepingstuck

      - alert: HookhaulMessagesRejected
        expr: |
          sum by (job, reason) (increase(hookhaul_events_refused_total{job="hookhaul", source="amqp", reason!="unavailable"}[30m])) > 0
        labels: { severity: warning }
        annotations:
          summary: AMQP messages were rejected ({{ $labels.reason }}), which their publisher cannot see.
          runbook_url: docs/runbook.md#hookhaulmessagesrejected

      - alert: HookhaulEmailFailing
        expr: |
          sum by (job) (increase(hookhaul_emails_total{job="hookhaul", outcome="failed"}[1h])) > 2
          unless sum by (job) (increase(hookhaul_emails_total{job="hookhaul", outcome="sent"}[1h])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Failure notices cannot be emailed.
          runbook_url: docs/runbook.md#hookhaulemailfailing
