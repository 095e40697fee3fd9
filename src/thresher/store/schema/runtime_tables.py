"""Schedules, and the runs that are asked for."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text

from thresher.store.schema.base import id_column, required, table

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


errands = table(
    "errands",
    id_column(),
    required("source_id", BigInteger),
    required("kind", Text),  # retry, replay, publish or rollback
    required("title", Text),
    required("subjects", Text),  # the ids of its dead letters, or of its run
    required("asked_by", Text),
    required("asked_at", Double),
    required("owner", Text),
    required("lease_until", Double),
    required("state", Text),  # waiting, running, done, partial or failed
    Column("ended_at", Double),
    Column("run", BigInteger),
    Column("outcome", Text),
)


# The sources that were running when the chore came to them.
put_off = table("put_off", Column("source", Text, primary_key=True))
