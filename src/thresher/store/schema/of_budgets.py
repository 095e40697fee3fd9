"""What is spent at paid levels."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Text

from thresher.store.schema.base import id_column, required, table

providers = table(
    "providers",
    Column("name", Text, primary_key=True),
    Column("daily_budget", BigInteger),  # as set by `thresher budget`
    required("throttled_until", Double, default=0),
    required("off_until", Double, default=0),
)

# One row for each paid call. It outlives a dry run, and so names its source in words.
spending = table(
    "spending",
    id_column(),
    required("provider", Text),
    required("day", Integer),  # UTC days since 1970
    required("source", Text),
    Column("run", BigInteger),
    required("url", Text),
    required("credits", BigInteger),  # those reserved, until it is settled
    required("settled", Boolean),
    Column("caller", Text),  # the worker, while the call lasts
    Index("thresher_spending_day", "day", "provider"),
    Index("thresher_spending_run", "run"),
)
