# promtool test rules alerts.test.yml
# Instances a and b report the same fleet, and must raise one alert.
rule_files: [alerts.yml]

tests:
  - name: a target stays down, and another only blinks
    interval: 1m
    input_series:
      - {series: 'up{job="thresher-worker", instance="a"}', values: 1 1 0x10}
      - {series: 'up{job="thresher-worker", instance="b"}', values: 1 1 0 1x10}
      - {series: 'up{job="another", instance="c"}', values: 0x12}
    alert_rule_test:
      - {alertname: TargetDown, eval_time: 3m, exp_alerts: []}
      - alertname: TargetDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: thresher-worker, instance: a}
            exp_annotations: {summary: a does not answer Prometheus.}

  - name: no target is left
    interval: 1m
    input_series:
      - {series: 'up{job="thresher-worker", instance="a"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: TargetDown, eval_time: 5m, exp_alerts: []}
      - alertname: TargetDown
        eval_time: 9m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: thresher does not answer Prometheus.}

  - name: the database is away for a, and its figures cannot be read by b
    interval: 1m
    input_series:
      - {series: 'thresher_database_up{instance="a"}', values: 1 0 1 1 0x10}
      - {series: 'thresher_fleet_figures_up{instance="a"}', values: 1 0 1 1 0x10}
      - {series: 'thresher_database_up{instance="b"}', values: 1x14}
      - {series: 'thresher_fleet_figures_up{instance="b"}', values: 1x3 0x10}
    alert_rule_test:
      - {alertname: DatabaseAway, eval_time: 3m, exp_alerts: []}
      - alertname: DatabaseAway
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: a cannot read the database.}
          - exp_labels: {severity: critical, instance: b}
            exp_annotations: {summary: b cannot read the database.}

  - name: one worker is stopped, one dies and is forgotten, and then the rest are stopped
    interval: 1m
    input_series:
      - {series: 'thresher_workers{instance="a", state="alive"}', values: 4x4 3x4 2x19 0x9}
      - {series: 'thresher_workers{instance="a", state="dead"}', values: 0x9 1x9 0x19}
    alert_rule_test:
      - {alertname: WorkerDown, eval_time: 9m, exp_alerts: []}
      - alertname: WorkerDown
        eval_time: 13m
        exp_alerts: &worker_down
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A worker died in the last hour, or none is left."}
      - {alertname: WorkerDown, eval_time: 25m, exp_alerts: []}
      - {alertname: WorkerDown, eval_time: 35m, exp_alerts: *worker_down}

  - name: a scheduler alone needs no worker
    interval: 1m
    input_series:
      - {series: 'thresher_workers{instance="a", state="alive"}', values: 0x10}
      - {series: 'thresher_workers{instance="a", state="dead"}', values: 0x10}
    alert_rule_test:
      - {alertname: WorkerDown, eval_time: 10m, exp_alerts: []}

  - name: a worker schedules in the scheduler's place, and then stops too
    interval: 1m
    input_series:
      - {series: 'thresher_scheduler_ticks_total{instance="a"}', values: 0+120x5 600x40}
      - {series: 'thresher_scheduler_ticks_total{instance="b"}', values: 0x5 0+120x20 2400x20}
    alert_rule_test:
      - {alertname: SchedulerStale, eval_time: 25m, exp_alerts: []}
      - alertname: SchedulerStale
        eval_time: 40m
        exp_alerts: &scheduler_stale
          - exp_labels: {severity: critical}
            exp_annotations: {summary: No process is acting on the schedules.}

  - name: it ticks, and yet a schedule is overdue
    interval: 1m
    input_series:
      - {series: 'thresher_scheduler_ticks_total{instance="a"}', values: 0+120x20}
      - {series: 'thresher_schedule_overdue_seconds{instance="a"}', values: 0+60x20}
    alert_rule_test:
      - {alertname: SchedulerStale, eval_time: 8m, exp_alerts: []}
      - {alertname: SchedulerStale, eval_time: 12m, exp_alerts: *scheduler_stale}

  - name: disk, memory and spool fill up on a, and b has no spool
    interval: 1m
    input_series:
      - {series: 'thresher_disk_free_bytes{instance="a"}', values: 11x19 5x20}
      - {series: 'thresher_disk_size_bytes{instance="a"}', values: 100x40}
      - {series: 'thresher_memory_used_bytes{instance="a"}', values: 89x19 95x20}
      - {series: 'thresher_memory_limit_bytes{instance="a"}', values: 100x40}
      - {series: 'thresher_spool_bytes{instance="a"}', values: 79x19 90x20}
      - {series: 'thresher_spool_limit_bytes{instance="a"}', values: 100x40}
      - {series: 'thresher_spool_bytes{instance="b"}', values: 5x40}
      - {series: 'thresher_spool_limit_bytes{instance="b"}', values: 0x40}
    alert_rule_test:
      - {alertname: DiskNearlyFull, eval_time: 19m, exp_alerts: []}
      - {alertname: MemoryHigh, eval_time: 19m, exp_alerts: []}
      - {alertname: SpoolNearlyFull, eval_time: 19m, exp_alerts: []}
      - alertname: DiskNearlyFull
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a has 5% of its disk free.}
      - alertname: MemoryHigh
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: a is at 95% of its memory.}
      - alertname: SpoolNearlyFull
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: The spool of a is 90% full.}

  - name: shop stops, new never starts, news is slow and idle has nothing to do
    interval: 1m
    input_series:
      - {series: 'thresher_queue_depth{instance="a", source="shop"}', values: 50x60}
      - {series: 'thresher_running_jobs{instance="a", source="shop"}', values: 0x60}
      - {series: 'thresher_jobs_total{instance="a", source="shop"}', values: 0+60x10 600x50}
      - {series: 'thresher_queue_depth{instance="b", source="shop"}', values: 50x60}
      - {series: 'thresher_running_jobs{instance="b", source="shop"}', values: 0x60}
      - {series: 'thresher_jobs_total{instance="b", source="shop"}', values: 0+60x10 600x50}
      - {series: 'thresher_queue_depth{instance="a", source="new"}', values: 0x19 0x40}
      - {series: 'thresher_running_jobs{instance="a", source="new"}', values: 0x19 1x40}
      - {series: 'thresher_queue_depth{instance="a", source="news"}', values: 50x60}
      - {series: 'thresher_running_jobs{instance="a", source="news"}', values: 0x60}
      - {series: 'thresher_jobs_total{instance="a", source="news"}', values: 0+1x60}
      - {series: 'thresher_queue_depth{instance="a", source="idle"}', values: 0x60}
      - {series: 'thresher_running_jobs{instance="a", source="idle"}', values: 0x60}
    alert_rule_test:
      - {alertname: CrawlStalled, eval_time: 30m, exp_alerts: []}
      - alertname: CrawlStalled
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, source: shop}
            exp_annotations: {summary: "shop has jobs to do, and none is ending."}
          - exp_labels: {severity: warning, source: new}
            exp_annotations: {summary: "new has jobs to do, and none is ending."}

  - name: a queued run waits
    interval: 1m
    input_series:
      - {series: 'thresher_queue_wait_seconds{instance="a"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: QueueBacklog, eval_time: 25m, exp_alerts: []}
      - alertname: QueueBacklog
        eval_time: 35m
        exp_alerts: &queue_backlog
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A queued run has waited for half an hour, or over 500,000 jobs wait.

  - name: jobs add up over sources, and not over processes
    interval: 1m
    input_series:
      - {series: 'thresher_queue_depth{instance="a", source="shop"}', values: 300000x40}
      - {series: 'thresher_queue_depth{instance="b", source="shop"}', values: 300000x40}
      - {series: 'thresher_queue_depth{instance="a", source="news"}', values: 0x19 300000x20}
    alert_rule_test:
      - {alertname: QueueBacklog, eval_time: 19m, exp_alerts: []}
      - {alertname: QueueBacklog, eval_time: 38m, exp_alerts: *queue_backlog}

  - name: half of shop's fetches begin to fail, and tiny has too few to judge
    interval: 1m
    input_series:
      - series: 'thresher_fetches_total{instance="a", source="shop", level="http", outcome="fetched"}'
        values: 0+30x60
      - series: 'thresher_fetches_total{instance="a", source="shop", level="http", outcome="retry"}'
        values: 0+3x29 100+30x30
      - series: 'thresher_fetches_total{instance="a", source="tiny", level="http", outcome="failed"}'
        values: 0+1x60
      - series: 'thresher_fetches_total{instance="b", source="tiny", level="http", outcome="failed"}'
        values: 0+1x60
    alert_rule_test:
      - {alertname: FetchErrorsHigh, eval_time: 29m, exp_alerts: []}
      - alertname: FetchErrorsHigh
        eval_time: 55m
        exp_alerts:
          - exp_labels: {severity: warning, source: shop}
            exp_annotations: {summary: 50% of the fetches of shop fail.}

  - name: runs fail often or a daily one has failed, unlike one that is resumed or failed once
    interval: 1m
    input_series:
      - series: 'thresher_runs_total{instance="a", source="often", status="failed"}'
        values: 0x69 1x9 2x9 3x30
      - {series: 'thresher_runs_total{instance="a", source="once", status="failed"}', values: 0x69 1x50}
      - {series: 'thresher_sources{instance="a", source="daily", health="failing"}', values: _x70 1x50}
      - {series: 'thresher_sources{instance="a", source="resumed", health="failing"}', values: 1x120}
      - {series: 'thresher_running_runs{instance="a", source="resumed"}', values: 1x120}
      - {series: 'thresher_held_runs{instance="a", source="resumed"}', values: 0x120}
    alert_rule_test:
      - {alertname: RunsFailing, eval_time: 75m, exp_alerts: []}
      - alertname: RunsFailing
        eval_time: 110m
        exp_alerts:
          - exp_labels: {severity: warning, source: often}
            exp_annotations: {summary: The runs of often fail.}
          - exp_labels: {severity: warning, source: daily}
            exp_annotations: {summary: The runs of daily fail.}

  - name: a run is held, and then published
    interval: 1m
    input_series:
      - {series: 'thresher_held_runs{instance="a", source="shop"}', values: 0 1x5 0x5}
      - {series: 'thresher_held_runs{instance="b", source="shop"}', values: 0 1x5 0x5}
    alert_rule_test:
      - alertname: RunHeld
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: warning, source: shop}
            exp_annotations: {summary: A run of shop waits to be published or discarded.}
      - {alertname: RunHeld, eval_time: 9m, exp_alerts: []}

  - name: one budget runs low, and another is set to 0 on purpose
    interval: 1m
    input_series:
      - {series: 'thresher_budget_spent_credits{instance="a", provider="scrapfly"}', values: 316x4 360x5}
      - {series: 'thresher_budget_limit_credits{instance="a", provider="scrapfly"}', values: 400x10}
      - {series: 'thresher_budget_spent_credits{instance="a", provider="firecrawl"}', values: 7x10}
      - {series: 'thresher_budget_limit_credits{instance="a", provider="firecrawl"}', values: 0x10}
    alert_rule_test:
      - {alertname: BudgetNearlySpent, eval_time: 4m, exp_alerts: []}
      - alertname: BudgetNearlySpent
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning, provider: scrapfly}
            exp_annotations: {summary: 90% of today's budget for scrapfly is spent.}

  - name: segments come and go, and then only come
    interval: 1m
    input_series:
      - {series: 'thresher_upload_backlog_segments{instance="a"}', values: 2x20 3+1x25}
      - {series: 'thresher_upload_backlog_bytes{instance="a"}', values: 9-0.25x20 10+5x25}
    alert_rule_test:
      - {alertname: UploadBacklog, eval_time: 20m, exp_alerts: []}
      - alertname: UploadBacklog
        eval_time: 45m
        exp_alerts: &upload_backlog
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Captures wait to be uploaded, and their runs cannot publish."}

  - name: one worker cannot reach the bucket
    interval: 1m
    input_series:
      - {series: 'thresher_bucket_away{instance="a"}', values: 0x30}
      - {series: 'thresher_bucket_away{instance="b"}', values: 1x5 0x5 1x20}
    alert_rule_test:
      - {alertname: UploadBacklog, eval_time: 15m, exp_alerts: []}
      - {alertname: UploadBacklog, eval_time: 25m, exp_alerts: *upload_backlog}

  - name: a consumer falls behind
    interval: 1m
    input_series:
      - {series: 'thresher_consumer_lag_seconds{instance="a", consumer="clickhouse"}', values: 0+60x40}
    alert_rule_test:
      - {alertname: ConsumerBehind, eval_time: 30m, exp_alerts: []}
      - alertname: ConsumerBehind
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning, consumer: clickhouse}
            exp_annotations: {summary: clickhouse is over half an hour behind the outbox.}
