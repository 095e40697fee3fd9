"""A million jobs with their attempts, written by SQL in the shapes that real runs leave."""

import json
import time
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import insert, select, text

from thresher.api import scheduling
from thresher.home import Home
from thresher.ops.reports.throughput import roll_up
from thresher.store import leases, schema, sources
from thresher.store.schema.account_tables import private_sources

SHOPS, RUNS_EACH, SMALL_RUN = 40, 25, 200
HUGE_FLOW, SMALL_FLOWS, LIVE_RUN = 400_000, 50_000, 250_000
OTHER_HOSTS = 2_000
_DAY = 86_400

# Job `n` of a run. One in 2,003 dies, one in 499 is gone, and one in 5,003 awaits a retry.
_JOBS = """
INSERT INTO thresher_jobs (id, run_id, page, page_kind, context_id, kind, host, url, state,
    priority, due_at, admitted, parent_id, flow_id, depth, attempts, crashes, outcome,
    fell_back, ended_at)
SELECT {first} + n, {run}, {page}, CASE WHEN parent IS NULL THEN 'listing' ELSE 'product' END,
    {empty}, CASE WHEN ({first} + n) % 9973 = 0 THEN 'download' ELSE 'crawl' END,
    name || :port, 'https://' || name || '/catalog/items/product-' || ({first} + n) || '.html',
    CASE WHEN n < {done} THEN CASE WHEN dies THEN 'dead' ELSE 'success' END
        WHEN n < {done} + 32 THEN 'running' WHEN n < {done} + 320 THEN 'claimed'
        WHEN n % 5003 = 0 THEN 'failed' ELSE 'pending' END,
    0, CASE WHEN n >= {done} + 320 THEN {at} END, TRUE, {first} + parent,
    CASE WHEN parent IS NOT NULL THEN {first} + {flow} END, 1,
    CASE WHEN n < {done} OR (n >= {done} + 320 AND n % 5003 = 0) THEN 1 ELSE 0 END, 0,
    CASE WHEN n >= {done} THEN NULL WHEN dies THEN 'failed'
        WHEN ({first} + n) % 499 = 0 THEN 'gone' WHEN n % 3 = 0 THEN 'not_modified'
        ELSE 'fetched' END,
    FALSE, CASE WHEN n < {done} THEN {at} + n * {pace} END
FROM (SELECT n, {parent} AS parent, {host} AS name, ({first} + n) % 2003 = 0 AS dies
    FROM numbers WHERE n < {size}) AS shaped ORDER BY n
"""
_ATTEMPTS = """
INSERT INTO thresher_attempts (job_id, ended_at, seconds, outcome, status, errors, level, credits)
SELECT id, coalesce(ended_at, due_at), 0.08, coalesce(outcome, 'retry'),
    CASE WHEN state = 'success' THEN 200 ELSE 500 END,
    CASE WHEN state <> 'success' THEN '["HTTP 500"]' END, 'http', 0
FROM thresher_jobs WHERE id >= {first} AND attempts > 0 ORDER BY id
"""


@dataclass(frozen=True)
class Shape:
    """SQL for job `n`'s parent, flow and host, the first two as places within the run."""

    size: int
    parent: str
    flow: str
    host: str
    done: int | None = None


def _shop(number: int) -> Shape:
    parent = "CASE WHEN n = 0 THEN NULL WHEN n < 10 THEN 0 ELSE 1 + n % 9 END"
    return Shape(SMALL_RUN, parent, "0", f"'shop-{number}.example'")


_SITEMAPS = Shape(
    HUGE_FLOW,
    "CASE WHEN n = 0 THEN NULL WHEN n < 9 THEN 0 ELSE 1 + n / 50000 END",
    "0",
    "'giant.example'",
)
_INPUTS = Shape(
    3 * SMALL_FLOWS,
    f"CASE WHEN n >= {SMALL_FLOWS} THEN n % {SMALL_FLOWS} END",
    f"n % {SMALL_FLOWS}",
    f"'site-' || (n % {OTHER_HOSTS}) || '.example'",
)
_UNDER_WAY = Shape(
    LIVE_RUN,
    "CASE WHEN n < 10 THEN NULL WHEN n < 1000 THEN n % 10 ELSE 10 + n % 990 END",
    "n % 10",
    "'live-' || (n % 10) || '.example'",
    done=LIVE_RUN // 5,
)


def seed(folder: Path) -> None:
    """Into the home that the environment names, which must be new."""
    names = [*(f"shop-{number}" for number in range(SHOPS)), "giant", "inputs", "live"]
    for name in names:
        spec = {"start": f"https://{name}.example/", "schedule": "6h", "pages": {"product": {}}}
        (folder / f"{name}.yaml").write_text(json.dumps(spec))
    scheduling.add(*(folder / f"{name}.yaml" for name in names))
    small = [(f"shop-{n}", _shop(n)) for _ in range(RUNS_EACH) for n in range(SHOPS)]
    ended = [*small[:300], ("giant", _SITEMAPS), *small[300:600], ("inputs", _INPUTS), *small[600:]]
    with Home.find().open() as database:
        with database.write() as conn:
            _count_to(conn, HUGE_FLOW)
            first, step = 1, 7 * _DAY / (len(ended) + 10)
            for number, (name, shape) in enumerate(ended):
                _add_run(conn, name, shape, first, time.time() - 7 * _DAY + number * step)
                first += shape.size
            conn.execute(text(_ATTEMPTS.format(first=1)))
        roll_up(database)
        _tidy(database, "VACUUM ANALYZE")
        with database.write() as conn:
            _add_run(conn, "live", _UNDER_WAY, first, time.time() - 600)
            conn.execute(text(_ATTEMPTS.format(first=first)))
            _add_hosts(conn, first)
            conn.execute(text("DROP TABLE numbers"))
            # Once anyone has saved a page, every list has to leave out what is theirs.
            saved = {"source_id": sources.lock(conn, "saved:0"), "account": "-", "changed_at": 0}
            conn.execute(insert(private_sources), saved)
        _tidy(database, "ANALYZE")


def _count_to(conn, count: int) -> None:
    upwards = f"SELECT 0 UNION ALL SELECT n + 1 FROM up WHERE n + 1 < {count}"
    conn.execute(text("CREATE TABLE numbers (n INTEGER PRIMARY KEY)"))
    conn.execute(text(f"INSERT INTO numbers WITH RECURSIVE up(n) AS ({upwards}) SELECT n FROM up"))


def _add_run(conn, name: str, shape: Shape, first: int, at: float) -> None:
    source = sources.find(conn, name)
    run = {"source_id": source.id, "revision": source.revision, "options": "{}", "jobs_from": first}
    run |= {"started_at": at, "fresh_since": at}
    if shape.done:
        run |= {"status": "running"}
    else:
        run |= {"status": "ok", "ended_at": at + 500, "jobs_to": first + shape.size - 1}
    id = conn.execute(insert(schema.runs).returning(schema.runs.c.id), run).scalar_one()
    if shape.done:
        leases.grant(conn, leases.Lease(f"run {id}", "fleet 0 0"), 30 * _DAY)
    is_sqlite = conn.dialect.name == "sqlite"
    page, empty = ("randomblob(16)", "x''") if is_sqlite else ("decode(md5(n::text), 'hex')", "''")
    own = vars(shape) | {"done": shape.done or shape.size, "pace": 500 / (shape.done or shape.size)}
    jobs = _JOBS.format(**own, first=first, run=id, at=at, page=page, empty=empty)
    conn.execute(text(jobs), {"port": ":443"})


def _add_hosts(conn, live_from: int) -> None:
    jobs = schema.jobs
    found = conn.execute(select(jobs.c.run_id, jobs.c.host).where(jobs.c.flow_id.is_(None)))
    pairs = sorted(set(map(tuple, found)))
    live = conn.scalar(select(jobs.c.run_id).where(jobs.c.id == live_from))
    paced = {"interval": 1, "concurrency": 2}
    queues = [
        {"run_id": r, "host": h, "ready_at": 0 if r == live else None} | paced for r, h in pairs
    ]
    conn.execute(insert(schema.queues), queues)
    names = sorted({host for _, host in pairs})
    conn.execute(insert(schema.hosts), [{"name": name, "interval": 1} for name in names])
    read = {"rules": "User-agent: *\nDisallow: /cart\n" * 40, "fetched_at": time.time()}
    files = [{"origin": f"https://{name.removesuffix(':443')}", "host": name} for name in names]
    conn.execute(insert(schema.robots), [file | read for file in files])


def _tidy(database, command: str) -> None:
    """What autovacuum would have done by now. Nothing does it for SQLite."""
    if not database.is_sqlite:
        with database.read() as conn:
            conn.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(command)
