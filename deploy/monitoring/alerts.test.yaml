rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: The last replica stops reporting
    interval: 1m
    input_series:
      - { series: 'callwarden_store_down{instance="a"}', values: 0x2 stale }
      - { series: 'callwarden_store_down{instance="b"}', values: 0x10 stale }
    alert_rule_test:
      - { alertname: CallwardenAnalyzerAbsent, eval_time: 14m, exp_alerts: [] }
      - alertname: CallwardenAnalyzerAbsent
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "No analyzer reports. Check the replicas and the collector." }

  - name: One replica loses the store
    interval: 1m
    input_series:
      - { series: 'callwarden_store_down{instance="a"}', values: 0 1 0 0 0 1x20 }
      - { series: 'callwarden_store_down{instance="b"}', values: 0x25 }
    alert_rule_test:
      - { alertname: CallwardenStoreDown, eval_time: 1m, exp_alerts: [] }
      - alertname: CallwardenStoreDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a cannot read the store. Check PostgreSQL." }

  - name: A gap arrives, and redelivery is no loss
    interval: 1m
    input_series:
      - { series: 'callwarden_ingest_records_total{outcome="shed"}', values: 0x10 40x10 }
      - { series: 'callwarden_ingest_records_total{outcome="duplicate"}', values: 0+5x20 }
    alert_rule_test:
      - { alertname: CallwardenRecordsLost, eval_time: 10m, exp_alerts: [] }
      - alertname: CallwardenRecordsLost
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Guards reported gaps in their records. Raise guard.spool_megabytes." }

  - name: The queue's delay grows, and is not summed over replicas
    interval: 1m
    input_series:
      - { series: 'callwarden_queue_delay_seconds{instance="a"}', values: 200x15 400x15 }
      - { series: 'callwarden_queue_delay_seconds{instance="b"}', values: 200x15 400x15 }
    alert_rule_test:
      - { alertname: CallwardenDiagnosesLate, eval_time: 15m, exp_alerts: [] }
      - alertname: CallwardenDiagnosesLate
        eval_time: 28m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Diagnoses are over five minutes late. Add workers or replicas." }

  - name: One judge fails mostly, and another rarely
    interval: 1m
    input_series:
      - { series: 'callwarden_judge_votes_total{judge="x",vote="failed"}', values: 0+9x30 }
      - { series: 'callwarden_judge_votes_total{judge="x",vote="safe"}', values: 0+1x30 }
      - { series: 'callwarden_judge_votes_total{judge="y",vote="failed"}', values: 0+1x30 }
      - { series: 'callwarden_judge_votes_total{judge="y",vote="safe"}', values: 0+9x30 }
    alert_rule_test:
      - { alertname: CallwardenJudgeFailing, eval_time: 5m, exp_alerts: [] }
      - alertname: CallwardenJudgeFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, judge: x }
            exp_annotations: { summary: "Most votes of x fail. See `callwarden judges`." }

  - name: The first unsafe session follows safe ones
    interval: 1m
    input_series:
      - { series: 'callwarden_diagnoses_total{verdict="unsafe"}', values: 0x10 1x10 }
      - { series: 'callwarden_diagnoses_total{verdict="safe"}', values: 0+5x20 }
    alert_rule_test:
      - { alertname: CallwardenUnsafeSession, eval_time: 10m, exp_alerts: [] }
      - alertname: CallwardenUnsafeSession
        eval_time: 12m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "A session was found unsafe. See `callwarden diagnoses`." }

  - name: Guards go offline, and revoked ones do not count
    interval: 1m
    input_series:
      - { series: 'callwarden_fleet_guards{state="online"}', values: 95x20 80x20 }
      - { series: 'callwarden_fleet_guards{state="offline"}', values: 5x20 20x20 }
      - { series: 'callwarden_fleet_guards{state="revoked"}', values: 500x41 }
    alert_rule_test:
      - { alertname: CallwardenGuardsOffline, eval_time: 20m, exp_alerts: [] }
      - alertname: CallwardenGuardsOffline
        eval_time: 38m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Over a tenth of the guards are offline. Revoke those that are gone for good." }

  - name: A short rollout passes, and a stuck one does not
    interval: 1m
    input_series:
      - { series: 'callwarden_fleet_behind', values: 9x3 0x5 2x20 }
    alert_rule_test:
      - { alertname: CallwardenGuardsBehind, eval_time: 3m, exp_alerts: [] }
      - alertname: CallwardenGuardsBehind
        eval_time: 22m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Online guards lack their policy. See `callwarden fleet list`." }

  - name: A guard refuses an order
    interval: 1m
    input_series:
      - { series: 'callwarden_fleet_refusing', values: 0x10 1x10 }
    alert_rule_test:
      - { alertname: CallwardenOrdersRefused, eval_time: 10m, exp_alerts: [] }
      - alertname: CallwardenOrdersRefused
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations: { summary: "Guards refuse the analyzer's orders. See `callwarden fleet list`." }

  - name: The backlog grows, and is not summed over replicas
    interval: 1m
    input_series:
      - { series: 'callwarden_fleet_backlog{instance="a"}', values: 60000x20 150000x20 }
      - { series: 'callwarden_fleet_backlog{instance="b"}', values: 60000x20 150000x20 }
    alert_rule_test:
      - { alertname: CallwardenBacklog, eval_time: 20m, exp_alerts: [] }
      - alertname: CallwardenBacklog
        eval_time: 38m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Ingest does not keep up with the guards. Check the load on PostgreSQL." }

  - name: Denials count only once there is traffic
    interval: 1m
    input_series:
      - { series: 'callwarden_fleet_decisions_total{verdict="deny"}', values: 0+1x25 55+30x30 }
      - { series: 'callwarden_fleet_decisions_total{verdict="allow"}', values: 0x25 30+30x30 }
    alert_rule_test:
      - { alertname: CallwardenManyDenials, eval_time: 25m, exp_alerts: [] }
      - alertname: CallwardenManyDenials
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: warning }
            exp_annotations: { summary: "Over a fifth of all calls are denied. See `callwarden policy history`." }

  - name: A short outage passes, and a long one does not
    interval: 1m
    input_series:
      - { series: 'callwarden_uplink_down{instance="g"}', values: 1x4 0 1x20 }
    alert_rule_test:
      - { alertname: CallwardenUplinkDown, eval_time: 4m, exp_alerts: [] }
      - alertname: CallwardenUplinkDown
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: warning, instance: g }
            exp_annotations: { summary: "g cannot reach the analyzer. See `callwarden status` there." }

  - name: Only new shedding counts
    interval: 1m
    input_series:
      - { series: 'callwarden_spool_shed{instance="g"}', values: 70x20 90x10 }
    alert_rule_test:
      - { alertname: CallwardenSpoolFull, eval_time: 20m, exp_alerts: [] }
      - alertname: CallwardenSpoolFull
        eval_time: 22m
        exp_alerts:
          - exp_labels: { severity: critical, instance: g }
            exp_annotations: { summary: "g sheds records from a full spool. Restore its link." }

  - name: A policy does not load
    interval: 1m
    input_series:
      - { series: 'callwarden_policy_refused{instance="g"}', values: 0x10 1x10 }
    alert_rule_test:
      - { alertname: CallwardenPolicyRefused, eval_time: 10m, exp_alerts: [] }
      - alertname: CallwardenPolicyRefused
        eval_time: 18m
        exp_alerts:
          - exp_labels: { severity: warning, instance: g }
            exp_annotations: { summary: "g keeps an older policy. See `callwarden status` there." }

  - name: One guard is slow, and another quick
    interval: 1m
    input_series:
      - { series: 'callwarden_decision_duration_seconds_bucket{instance="g",le="0.05"}', values: 0+50x30 }
      - { series: 'callwarden_decision_duration_seconds_bucket{instance="g",le="0.25"}', values: 0+100x30 }
      - { series: 'callwarden_decision_duration_seconds_bucket{instance="g",le="+Inf"}', values: 0+100x30 }
      - { series: 'callwarden_decision_duration_seconds_bucket{instance="h",le="0.05"}', values: 0+100x30 }
      - { series: 'callwarden_decision_duration_seconds_bucket{instance="h",le="0.25"}', values: 0+100x30 }
      - { series: 'callwarden_decision_duration_seconds_bucket{instance="h",le="+Inf"}', values: 0+100x30 }
    alert_rule_test:
      - { alertname: CallwardenSlowDecisions, eval_time: 5m, exp_alerts: [] }
      - alertname: CallwardenSlowDecisions
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, instance: g }
            exp_annotations: { summary: "g takes over 50 ms for a decision. Check its disk and CPU." }
