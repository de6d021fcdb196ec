# Example Prometheus rules. Every web process reports the whole deployment, hence max() and not sum().
groups:
  - name: horus
    rules:
      - alert: HorusUnreachable
        expr: absent(horus_processes)
        for: 2m
        annotations:
          summary: No web process answers /metrics, or the database is down.
      - alert: HorusProcessMissing
        expr: max by (role) (horus_processes) == 0
        for: 1m
        annotations:
          summary: No {{ $labels.role }} is alive.
      - alert: HorusSlotsOverdue
        expr: max(horus_overdue_seconds) > 60
        for: 2m
        annotations:
          summary: Due slots are not being fired. Run `horus doctor`.
      - alert: HorusQueueStuck
        expr: max by (kind) (horus_queue_age_seconds) > 300
        for: 5m
        annotations:
          summary: Runs of kind {{ $labels.kind }} have waited over five minutes. Add workers.
      - alert: HorusRunsLate
        expr: histogram_quantile(0.99, max by (kind, le) (rate(horus_lateness_seconds_bucket[15m]))) > 30
        for: 15m
        annotations:
          summary: One {{ $labels.kind }} run in a hundred starts over 30 s late.
      - alert: HorusRunsFailing
        expr: |
          sum(rate(horus_runs_total{status=~"failed|interrupted"}[15m])) / sum(rate(horus_runs_total[15m])) > 0.2
        for: 15m
        annotations:
          summary: More than a fifth of runs fail.
      - alert: HorusSlotsMissed
        expr: max by (reason) (increase(horus_skipped_slots_total{reason=~"missed|budget|owner_unavailable"}[15m])) > 0
        annotations:
          summary: Slots were dropped, with the reason {{ $labels.reason }}.
      - alert: HorusSpendHigh
        expr: sum(max by (agent) (increase(horus_cost_usd_total[1h]))) > 10
        annotations:
          summary: Agents cost over $10 in the last hour.
