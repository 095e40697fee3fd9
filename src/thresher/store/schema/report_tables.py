"""Quality reports, snapshots, roll-ups, and the counters behind the metrics."""

from sqlalchemy import BigInteger, Boolean, Double, Index, Integer, PrimaryKeyConstraint, Text

from thresher.store.schema.base import id_column, required, table, where
from thresher.store.schema.job_tables import jobs
from thresher.store.schema.page_tables import captures, extractions
from thresher.store.schema.source_tables import runs

quality_reports = table(
    "quality_reports",
    id_column(),
    required("source_id", BigInteger),
    required("at", Double),
    required("report", Text),
    Index("thresher_quality_reports_source", "source_id", "at"),
)

snapshots = table(
    "snapshots",
    required("source_id", BigInteger),
    required("day", Integer),  # UTC days since 1970
    required("snapshot", Text),
    required("announced", Boolean),
    PrimaryKeyConstraint("source_id", "day"),
)

rollups = table(
    "rollups",
    required("source_id", BigInteger),
    required("bucket", BigInteger),  # the time at which it begins
    required("level", Text),  # empty where nothing was sent
    required("outcome", Text),
    required("attempts", BigInteger),
    required("seconds", Double),
    required("credits", BigInteger),
    PrimaryKeyConstraint("source_id", "bucket", "level", "outcome"),
)

# How far each run's attempts are in the roll-ups.
rollup_marks = table(
    "rollup_marks",
    required("run_id", BigInteger),
    required("attempt_id", BigInteger),
    required("done", Boolean),
    PrimaryKeyConstraint("run_id"),
)

# gc takes one source at a time.
Index("thresher_captures_source", captures.c.source_id)
Index("thresher_extractions_run", extractions.c.run_id)


IN_HAND = "due_at IS NULL AND outcome IS NULL"
ABORTED = "status = 'aborted' AND ended_at IS NOT NULL"

# Whole numbers, as a sum of floats may come out a little less and pass for a counter's reset.
counters = table(
    "counters",
    required("source_id", BigInteger),
    required("name", Text),
    required("label", Text),
    required("sublabel", Text),
    required("total", BigInteger),
    PrimaryKeyConstraint("source_id", "name", "label", "sublabel"),
)

# A type's count is the sum of its rows, of which there are as many as were ever written at once.
event_counts = table(
    "event_counts",
    id_column(),
    required("type", Text),
    required("total", BigInteger),
)

Index("thresher_jobs_in_hand", jobs.c.run_id, **where(IN_HAND))
Index("thresher_runs_aborted", runs.c.source_id, **where(ABORTED))
Index("thresher_runs_held", runs.c.source_id, **where("held IS NOT NULL"))
