"""Schedules, and the runs that are asked for."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text

from thresher.store.schema.base import required, table

# What deciding needs of a source's file. Its row is the lock on the source's firings and requests.
timetables = table(
    "timetables",
    Column("source_id", BigInteger, primary_key=True, autoincrement=False),
    Column("timetable", Text),  # null until its file has been read
    Column("next_at", Double),
    Column("planned_on", Text),  # the newest run when `next_at` was worked out; null if outdated
    required("failures", Integer, default=0),  # runs in a row that died or could not start
    required("retry_at", Double, default=0),
    Column("error", Text),
)

firings = table(
    "firings",
    Column("source_id", BigInteger, primary_key=True),
    Column("cadence", Text, primary_key=True),  # every, full or discover
    required("rule", Text),
    Column("counted_to", Double),  # the next firing is reckoned from here
    Column("next_at", Double),
    Column("last_at", Double),
    required("owed", Boolean),  # its last firing was dropped by a pause
)

# The queue. A source has at most one request that waits, and one that is being run.
requests = table(
    "requests",
    Column("source_id", BigInteger, primary_key=True),
    Column("taken", Boolean, primary_key=True),
    required("kind", Text),  # full, crawl or discover
    required("by_hand", Boolean),
    required("first_at", Double),
    required("last_at", Double),
    Column("owner", Text),
)

# Those that are alive. What one of them owns is free once its lease is over.
schedulers = table(
    "schedulers",
    Column("owner", Text, primary_key=True),
    required("lease_until", Double),
)

chores = table(
    "chores",
    Column("name", Text, primary_key=True),
    Column("last_at", Double),
    Column("owner", Text),
    Column("error", Text),
)
