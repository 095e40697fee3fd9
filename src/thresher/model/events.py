"""The types of event in the outbox. docs/reference/events.md gives the data of each."""

RUN_ENDED = "run.ended"  # the summary
RUN_HELD = "run.held"  # the summary; only for a cause that no run is held for already
RECORDS_CHANGED = "records.changed"  # publication, created, updated, removed, rollback
HEALTH_CHANGED = "health.changed"  # before, after
QUARANTINE_CHANGED = "quarantine.changed"  # quarantined, reason
JOB_DEAD = "job.dead"  # job, url, page, stage, reason; at the first of a page's failures in a row
SNAPSHOT_REGRESSED = "snapshot.regressed"
RUN_STUCK = "run.stuck"  # error; a queued run has failed to start or died, twice in a row
CHORE_FAILED = "chore.failed"  # chore, error; once for each cause, and of no source

# A commit's fetches and page changes, for the ClickHouse sink alone: nothing lists or counts it.
BULK = "bulk"
