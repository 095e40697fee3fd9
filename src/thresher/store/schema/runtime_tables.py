"""Schedules, tasks, and the nodes, assignments and leases by which processes share work."""

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Text

from thresher.store.schema.base import id_column, required, table, where

# What scheduling needs of a source's file. Its row is the lock on the source's firings and tasks.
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

# The queue. A task is `waiting` or `running`; only the console's are kept once they have ended.
tasks = table(
    "tasks",
    id_column(),
    required("source_id", BigInteger),
    required("kind", Text),
    required("state", Text),
    required("by_hand", Boolean),
    required("asked_at", Double),
    required("last_asked_at", Double),  # later, if further requests were merged into it
    Column("owner", Text),  # the node that runs it; or the console that accepted it
    Column("run_id", BigInteger),  # its run: while it has not ended, one that workers are doing
    Column("asked_by", Text),
    Column("title", Text),
    Column("subjects", Text),  # the ids of its dead letters, or of its run, job or flow
    Column("ended_at", Double),
    Column("outcome", Text),
    Index("thresher_tasks_source", "source_id"),
    sqlite_autoincrement=True,
)

periodic_tasks = table(
    "periodic_tasks",
    Column("name", Text, primary_key=True),
    Column("last_at", Double),
    Column("owner", Text),  # the node that is running it
    Column("error", Text),
)

# Workers, schedulers and consoles. What a node owns is free once its own lease has lapsed.
nodes = table(
    "nodes",
    Column("owner", Text, primary_key=True),
    required("role", Text),
    required("started_at", Double),
    required("version", Text),
    required("kinds", Text),  # of job that a worker takes, with commas
    required("allows_parsers", Boolean),
)

# One worker process's share in one run. It commits only while it has this row and its lease.
assignments = table(
    "assignments",
    Column("owner", Text, primary_key=True),
    required("run_id", BigInteger),
    required("role", Text),
    required("saturated", Boolean),  # its process can take on no more
)

leases = table(
    "leases",
    Column("resource", Text, primary_key=True),
    Column("owner", Text),
    required("lease_until", Double),
    Index("thresher_leases_owned", "resource", **where("owner IS NOT NULL")),
)

facts = table("facts", Column("name", Text, primary_key=True), Column("value", Text))

# The sources that were running when the periodic gc came to them.
put_off = table("put_off", Column("source", Text, primary_key=True))
