"""Step a database down to an earlier revision. It may be at any, so tables are named by hand."""

from collections.abc import Iterator
from typing import get_args

from alembic import command
from sqlalchemy import Connection, Text, cast, column, func, inspect, select, table

from thresher.store import leases, migrations, schema
from thresher.store.database import now
from thresher.store.runs import HAS_OWNER, LEASE_UNTIL, OWNER
from thresher.store.runtime import nodes

_PREFIX = "thresher_"
# What means nothing once all has stopped, is worked out again, or may start from zero.
_NO_LOSS = {
    "dead_letters.mended_run",
    "dead_letters.same_since",
    "dead_letters.sightings",
    "extractions.flaw",
    "jobs.gap",
    "jobs.gap_detail",
    "jobs.look",
    "pages.sent",
    "published_pages.is_look",
    "trust",
    *("affinities", "cookies.session", "logins.session", "proxies"),
    # The way down moves these into older tables.
    *("assignments", "leases", "nodes", "periodic_tasks", "tasks"),
}
# Anything else that is lost goes by its own name.
_WORDS = {
    "doubts": "causes of doubt about stale rows",
    "keys.made_by": "makers of API keys",
    "versions.evidence": "reasons why records were removed",
}


def lock_leases(conn: Connection) -> None:
    """Keep any node or run from starting until the transaction ends."""
    command.upgrade(migrations.alembic_config(conn), "head")  # whose leases this release can read
    if conn.dialect.name != "sqlite":
        conn.exec_driver_sql("SET LOCAL lock_timeout = '30s'")
        conn.exec_driver_sql(f"LOCK TABLE {_PREFIX}leases IN EXCLUSIVE MODE")


def live_processes(conn: Connection) -> dict[str, int]:
    """Count the nodes and the runs that are alive, by noun."""
    at, owned = now(conn), select(OWNER, LEASE_UNTIL).select_from(schema.runs).where(HAS_OWNER)
    counts = {
        **{role: len(nodes.alive(conn, role)) for role in get_args(nodes.NodeRole)},
        "run": sum(leases.is_live(owner, until, at) for owner, until in conn.execute(owned)),
    }
    return {noun: count for noun, count in counts.items() if count}


def losses(conn: Connection, current: str, target: str) -> dict[str, int]:
    """Count the rows that hold each thing for which the target revision has no place."""
    found = {
        _WORDS.get(name, _PREFIX + name): _count(conn, *name.split("."))
        for name in _dropped(_columns_by_table(current), _columns_by_table(target))
        if name not in _NO_LOSS
    }
    return {what: count for what, count in found.items() if count}


def run(conn: Connection, target: str) -> None:
    """Undo the migrations after `target`, in the caller's transaction."""
    command.downgrade(migrations.alembic_config(conn), target)


def _columns_by_table(revision: str) -> dict[str, list[str]]:
    with migrations.empty_database(revision) as conn:
        found = inspect(conn)
        return {
            name.removeprefix(_PREFIX): [field["name"] for field in found.get_columns(name)]
            for name in found.get_table_names()
        }


def _dropped(old: dict[str, list[str]], new: dict[str, list[str]]) -> Iterator[str]:
    for name, columns in old.items():
        if name not in new:
            yield name
        else:
            yield from (f"{name}.{field}" for field in columns if field not in new[name])


def _count(conn: Connection, name: str, field: str | None = None) -> int:
    query = select(func.count()).select_from(table(_PREFIX + name))
    if field:
        # A flag that is off, or a count of none, says no more than a missing one.
        query = query.where(cast(column(field), Text).not_in(("0", "false")))
    return conn.execute(query).scalar_one()
