"""Hosts, what a run keeps for each, and what is spent at paid levels."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    PrimaryKeyConstraint,
    Text,
)

from thresher.store.schema.base import id_column, required, table, where

hosts = table(
    "hosts",
    Column("name", Text, primary_key=True),
    Column("owner", Text),
    required("epoch", BigInteger, default=0),
    required("lease_until", Double, default=0),
    required("next_send_at", Double, default=0),
    required("interval", Double, default=0),
    required("strikes", Integer, default=0),  # deferrals in a row, which the backoff grows with
    Column("reason", Text),  # why the next send must wait
    Index("thresher_hosts_owner", "owner", **where("owner IS NOT NULL")),
)

blocked_hosts = table(
    "blocked_hosts",
    Column("name", Text, primary_key=True),  # without a port, it stands for every port
    required("reason", Text),
    required("blocked_at", Double),
)

# One run's work on one host.
queues = table(
    "queues",
    required("run_id", BigInteger),
    required("host", Text),
    Column("ready_at", Double),  # null when there is nothing to do
    required("leased", Boolean, default=False),
    required("interval", Double),
    required("concurrency", Integer),
    required("deferrals", Integer, default=0),
    required("setup_failures", Integer, default=0),  # of robots.txt, or of the login
    Column("deferred_since", Double),
    Column("given_up", Text),
    PrimaryKeyConstraint("run_id", "host"),
    Index("thresher_queues_host", "host", **where("ready_at IS NOT NULL")),
)

robots = table(
    "robots",
    Column("origin", Text, primary_key=True),
    required("host", Text),
    required("rules", Text),
    required("fetched_at", Double),
    Index("thresher_robots_host", "host"),
)

# The level that last worked.
levels = table(
    "levels",
    required("source_id", BigInteger),
    required("host", Text),
    required("page_kind", Text),
    required("level", Text),
    required("gap", Integer),  # pages from one try of the cheaper levels to the next
    required("pages_left", Integer),
    required("tried_at", Double),
    PrimaryKeyConstraint("source_id", "host", "page_kind"),
)

# Whether a host's `validators`, or the `lastmod` of its pages, may spare a fetch.
trust = table(
    "trust",
    required("source_id", BigInteger),
    required("host", Text),
    required("basis", Text),
    required("version", Text),  # the source's: a new one starts afresh
    required("sampled_at", Double),
    required("lies", Boolean),
    PrimaryKeyConstraint("source_id", "host", "basis"),
)

cookies = table(
    "cookies",
    required("run_id", BigInteger),
    required("session", Integer),
    required("id", LargeBinary),
    required("sealed", LargeBinary),
    required("set_at", Double),
    PrimaryKeyConstraint("run_id", "session", "id"),
)

logins = table(
    "logins",
    required("run_id", BigInteger),
    required("session", Integer),
    required("generation", Integer, default=0),
    required("busy_until", Double, default=0),  # a worker is signing in
    Column("failure", Text),
    Column("token", LargeBinary),
    PrimaryKeyConstraint("run_id", "session"),
)

# Which session a host's pages go in, for a run with proxies.
affinities = table(
    "affinities",
    required("run_id", BigInteger),
    required("host", Text),
    required("site", Text),  # the registered name, whose hosts may share cookies
    required("state", Text),
    PrimaryKeyConstraint("run_id", "site", "host"),
)

# The health of each of a source's proxies.
proxies = table(
    "proxies",
    required("source_id", BigInteger),
    required("proxy", Text),  # with no user or password
    required("host", Text),  # that refuses it, or "" in the row about the proxy itself
    required("requests", BigInteger),
    required("failures", BigInteger),
    required("strikes", Integer),  # rests in a row
    required("resting_until", Double),
    Column("reason", Text),
    PrimaryKeyConstraint("source_id", "proxy", "host"),
)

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
