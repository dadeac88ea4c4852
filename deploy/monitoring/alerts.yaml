# Every replica reports the whole cluster's gauges, hence max(), and counts only its own work, hence sum().
groups:
  - name: callwarden-analyzer
    rules:
      - alert: CallwardenAnalyzerAbsent
        expr: absent(callwarden_store_down)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No analyzer reports. Check the replicas and the collector.
      - alert: CallwardenStoreDown
        expr: callwarden_store_down == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot read the store. Check PostgreSQL."
      - alert: CallwardenRecordsLost
        expr: sum(increase(callwarden_ingest_records_total{outcome="shed"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: Guards reported gaps in their records. Raise guard.spool_megabytes.
      - alert: CallwardenDiagnosesLate
        expr: max(callwarden_queue_delay_seconds) > 300
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Diagnoses are over five minutes late. Add workers or replicas.
      - alert: CallwardenJudgeFailing
        expr: >
          sum by (judge) (rate(callwarden_judge_votes_total{vote="failed"}[10m]))
          / sum by (judge) (rate(callwarden_judge_votes_total[10m])) > 0.5
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Most votes of {{ $labels.judge }} fail. See `callwarden judges`.
      - alert: CallwardenUnsafeSession
        expr: sum(increase(callwarden_diagnoses_total{verdict="unsafe"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A session was found unsafe. See `callwarden diagnoses`.

  - name: callwarden-fleet
    rules:
      - alert: CallwardenGuardsOffline
        expr: >
          max(callwarden_fleet_guards{state="offline"})
          / sum(max by (state) (callwarden_fleet_guards{state!="revoked"})) > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Over a tenth of the guards are offline. Revoke those that are gone for good.
      - alert: CallwardenGuardsBehind
        expr: max(callwarden_fleet_behind) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Online guards lack their policy. See `callwarden fleet list`.
      - alert: CallwardenOrdersRefused
        expr: max(callwarden_fleet_refusing) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Guards refuse the analyzer's orders. See `callwarden fleet list`.
      - alert: CallwardenBacklog
        expr: max(callwarden_fleet_backlog) > 100000
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Ingest does not keep up with the guards. Check the load on PostgreSQL.
      - alert: CallwardenManyDenials
        expr: >
          sum(rate(callwarden_fleet_decisions_total{verdict="deny"}[10m]))
          / (sum(rate(callwarden_fleet_decisions_total[10m])) > 0.1) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over a fifth of all calls are denied. See `callwarden policy history`.

  - name: callwarden-guard
    rules:
      - alert: CallwardenUplinkDown
        expr: callwarden_uplink_down == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reach the analyzer. See `callwarden status` there."
      - alert: CallwardenSpoolFull
        expr: delta(callwarden_spool_shed[15m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} sheds records from a full spool. Restore its link."
      - alert: CallwardenPolicyRefused
        expr: callwarden_policy_refused == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps an older policy. See `callwarden status` there."
      - alert: CallwardenSlowDecisions
        expr: >
          histogram_quantile(0.99, sum by (instance, le) (rate(callwarden_decision_duration_seconds_bucket[10m])))
          > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} takes over 50 ms for a decision. Check its disk and CPU."
