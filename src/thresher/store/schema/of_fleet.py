"""The workers of a fleet."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Text

from thresher.store.schema.base import required, table

workers = table(
    "workers",
    Column("owner", Text, primary_key=True),
    required("kinds", Text),  # of job, with commas
    required("allows_parsers", Boolean),
    required("version", Text),
    required("started_at", Double),
    required("lease_until", Double),  # one that stops properly takes its row away
)

# One process's work on one run. Without a live row it can commit nothing.
shifts = table(
    "shifts",
    Column("owner", Text, primary_key=True),
    required("run_id", BigInteger),
    required("kinds", Text),
    required("strained", Boolean),  # it can take on no more
    required("lease_until", Double),
)

facts = table("facts", Column("name", Text, primary_key=True), Column("value", Text))
