"""What the metrics count."""

from sqlalchemy import BigInteger, Index, PrimaryKeyConstraint, Text

from thresher.store.schema.base import id_column, required, table, where
from thresher.store.schema.of_frontier import jobs
from thresher.store.schema.of_sources import runs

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
