"""Quality reports, snapshots and roll-ups."""

from sqlalchemy import BigInteger, Boolean, Double, Index, Integer, PrimaryKeyConstraint, Text

from thresher.store.schema.base import id_column, required, table
from thresher.store.schema.of_pages import captures, extractions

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
