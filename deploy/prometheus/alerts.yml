# Every process reports the same figures from the database, so a rule takes their `max` over
# processes and never their sum. docs/guides/monitoring.md has a heading for each alert.
groups:
  - name: thresher-processes
    rules:
      - alert: TargetDown
        expr: up{job=~"thresher.*"} == 0 or absent(up{job=~"thresher.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ or $labels.instance "thresher" }} does not answer Prometheus.'

      - alert: DatabaseAway
        expr: thresher_database_up == 0 or thresher_fleet_figures_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read the database."

      # A stopped container drops out of DNS, and so is no target that could be down.
      - alert: WorkerDown
        expr: |
          max(thresher_workers{state="dead"}) > 0
          or
          max(thresher_workers{state="alive"}) == 0
            and max(max_over_time(thresher_workers{state="alive"}[1d])) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A worker died in the last hour, or none is left.

      - alert: SchedulerStale
        expr: |
          max(thresher_schedule_overdue_seconds) > 300
          or
          sum(rate(thresher_scheduler_ticks_total[5m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No process is acting on the schedules.

      - alert: DiskNearlyFull
        expr: thresher_disk_free_bytes / thresher_disk_size_bytes < 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanizePercentage }} of its disk free."

      - alert: MemoryHigh
        expr: thresher_memory_used_bytes / thresher_memory_limit_bytes > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is at {{ $value | humanizePercentage }} of its memory."

      - alert: SpoolNearlyFull
        expr: thresher_spool_bytes / (thresher_spool_limit_bytes > 0) > 0.8
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The spool of {{ $labels.instance }} is {{ $value | humanizePercentage }} full."

  - name: thresher-work
    rules:
      - alert: CrawlStalled
        expr: |
          max by (source) (thresher_queue_depth + thresher_running_jobs) > 0
          unless
          max by (source) (rate(thresher_jobs_total[15m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.source }} has jobs to do, and none is ending."

      - alert: QueueBacklog
        expr: |
          max(thresher_queue_wait_seconds) > 900
          or
          sum(max by (source) (thresher_queue_depth)) > 500000
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A queued run has waited for half an hour, or over 500,000 jobs wait.

      - alert: FetchErrorsHigh
        expr: |
          sum by (source) (max by (source, level, outcome) (
            increase(thresher_fetches_total{outcome=~"failed|retry|deferred"}[15m])
          ))
          /
          (sum by (source) (max by (source, level, outcome) (
            increase(thresher_fetches_total[15m])
          )) >= 20)
          > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the fetches of {{ $labels.source }} fail."

      # An interrupted run leaves its source `failing` until the run that takes it up has ended.
      - alert: RunsFailing
        expr: |
          max by (source) (increase(thresher_runs_total{status="failed"}[1h])) >= 2
          or
          max by (source) (thresher_sources{health=~"failing|blocked|schema_change"}) > 0
            unless max by (source) (thresher_running_runs + thresher_held_runs) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The runs of {{ $labels.source }} fail."

      - alert: RunHeld
        expr: max by (source) (thresher_held_runs) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A run of {{ $labels.source }} waits to be published or discarded."

      - alert: BudgetNearlySpent
        expr: |
          max by (provider) (thresher_budget_spent_credits / (thresher_budget_limit_credits > 0))
          >= 0.8
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of today's budget for {{ $labels.provider }} is spent."

      # A busy fleet always has a segment or two on their way.
      - alert: UploadBacklog
        expr: |
          max(thresher_bucket_away) > 0
          or
          max(thresher_upload_backlog_segments) > 0
            unless max(resets(thresher_upload_backlog_bytes[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Captures wait to be uploaded, and their runs cannot publish.

      - alert: ConsumerBehind
        expr: max by (consumer) (thresher_consumer_lag_seconds) > 1800
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.consumer }} is over half an hour behind the outbox."
