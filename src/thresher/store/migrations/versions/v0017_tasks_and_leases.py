"""One table of tasks, one of nodes and one of leases."""

from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text, text

revision = "0017"
down_revision = "0016"

_RUN_KINDS = "('full', 'crawl', 'discover')"
# The tables that held their own leases, each with the SQL that names a row's resource.
_LEASED = {
    "runs": "'run ' || CAST(thresher_runs.id AS TEXT)",
    "consumers": "'consumer ' || thresher_consumers.name",
    "shared_tables": "'shared ' || CAST(thresher_shared_tables.source_id AS TEXT)",
}


def upgrade() -> None:
    _create_new_tables()
    for table, resource in {
        **_LEASED,
        "workers": "'node ' || owner",
        "schedulers": "'node ' || owner",
        "shifts": "'assignment ' || owner",
    }.items():
        op.execute(
            "INSERT INTO thresher_leases (resource, owner, lease_until)"
            f" SELECT {resource}, owner, coalesce(lease_until, 0) FROM thresher_{table}"
        )
    op.execute(
        "INSERT INTO thresher_nodes (owner, role, started_at, version, kinds, allows_parsers)"
        " SELECT owner, 'worker', started_at, version, kinds, allows_parsers FROM thresher_workers"
        " UNION ALL SELECT owner, 'scheduler', 0, '', '', FALSE FROM thresher_schedulers"
    )
    op.execute(
        "INSERT INTO thresher_assignments (owner, run_id, role, saturated)"
        " SELECT owner, run_id, kinds, strained FROM thresher_shifts"
    )
    op.execute(
        "INSERT INTO thresher_periodic_tasks"
        " SELECT name, last_at, owner, error FROM thresher_chores"
    )
    # Users may have noted these ids, so they stay.
    op.execute(
        "INSERT INTO thresher_tasks (id, source_id, kind, state, by_hand, asked_at, last_asked_at,"
        " owner, run_id, asked_by, title, subjects, ended_at, outcome)"
        " SELECT id, source_id, kind, state, TRUE, asked_at, asked_at,"
        " owner, run, asked_by, title, subjects, ended_at, outcome FROM thresher_errands"
    )
    _continue_ids("thresher_tasks")
    # A request that a fleet's run was doing had the owner `run ID`.
    op.execute(
        "INSERT INTO thresher_tasks"
        " (source_id, kind, state, by_hand, asked_at, last_asked_at, subjects, owner, run_id)"
        " SELECT source_id, kind, CASE WHEN taken THEN 'running' ELSE 'waiting' END,"
        " by_hand, first_at, last_at, '[]',"
        " CASE WHEN substr(owner, 1, 4) <> 'run ' THEN owner END,"
        " CASE WHEN substr(owner, 1, 4) = 'run ' THEN CAST(substr(owner, 5) AS BIGINT) END"
        " FROM thresher_requests"
    )
    for table in ("requests", "errands", "workers", "schedulers", "shifts", "chores"):
        op.drop_table(f"thresher_{table}")
    op.drop_index("thresher_runs_owner", "thresher_runs")
    _partial_index("thresher_runs_unended", "thresher_runs", "source_id", "ended_at IS NULL")
    for table in _LEASED:
        op.drop_column(f"thresher_{table}", "owner")
        op.drop_column(f"thresher_{table}", "lease_until")
    op.drop_column("thresher_jobs", "format")  # it was always 1


def downgrade() -> None:
    """Nothing is at work while this runs, so nodes are dropped and no task has a live owner."""
    _create_old_tables()
    op.add_column("thresher_jobs", Column("format", Integer, nullable=False, server_default="1"))
    for table, resource in _LEASED.items():
        op.add_column(f"thresher_{table}", Column("owner", Text))
        until: dict[str, Any] = (
            {} if table == "runs" else {"nullable": False, "server_default": "0"}
        )
        op.add_column(f"thresher_{table}", Column("lease_until", Double, **until))
        lease = f"FROM thresher_leases WHERE resource = {resource}"
        op.execute(
            f"UPDATE thresher_{table} SET owner = (SELECT owner {lease}),"
            f" lease_until = coalesce((SELECT lease_until {lease}), 0)"
        )
    op.drop_index("thresher_runs_unended", "thresher_runs")
    _partial_index("thresher_runs_owner", "thresher_runs", "owner", "owner IS NOT NULL")
    op.execute(
        "INSERT INTO thresher_shifts (owner, run_id, kinds, strained, lease_until)"
        " SELECT owner, run_id, role, saturated, 0 FROM thresher_assignments"
    )
    op.execute(
        "INSERT INTO thresher_chores"
        " SELECT name, last_at, owner, error FROM thresher_periodic_tasks"
    )
    op.execute(
        "INSERT INTO thresher_requests (source_id, taken, kind, by_hand, first_at, last_at, owner)"
        " SELECT source_id, state = 'running', kind, by_hand, asked_at, last_asked_at,"
        " coalesce('run ' || CAST(run_id AS TEXT), owner)"
        f" FROM thresher_tasks WHERE kind IN {_RUN_KINDS}"
    )
    op.execute(
        "INSERT INTO thresher_errands (id, source_id, kind, title, subjects, asked_by, asked_at,"
        " owner, lease_until, state, ended_at, run, outcome)"
        " SELECT id, source_id, kind, title, subjects, asked_by, asked_at,"
        " coalesce(owner, ''), asked_at, state, ended_at, run_id, outcome"
        f" FROM thresher_tasks WHERE kind NOT IN {_RUN_KINDS} AND kind <> 'save'"
    )
    _continue_ids("thresher_errands")
    for table in ("tasks", "periodic_tasks", "nodes", "assignments", "leases"):
        op.drop_table(f"thresher_{table}")


def _create_new_tables() -> None:
    op.create_table(
        "thresher_tasks",
        _id(),
        *_required(source_id=BigInteger, kind=Text, state=Text, by_hand=Boolean),
        *_required(asked_at=Double, last_asked_at=Double),
        *_optional(owner=Text, run_id=BigInteger, asked_by=Text, title=Text, subjects=Text),
        *_optional(ended_at=Double, outcome=Text),
        sqlite_autoincrement=True,
    )
    op.create_index("thresher_tasks_source", "thresher_tasks", ["source_id"])
    _create("periodic_tasks", "name", *_optional(last_at=Double, owner=Text, error=Text))
    about = _required(role=Text, started_at=Double, version=Text, kinds=Text)
    _create("nodes", "owner", *about, *_required(allows_parsers=Boolean))
    _create("assignments", "owner", *_required(run_id=BigInteger, role=Text, saturated=Boolean))
    _create("leases", "resource", *_optional(owner=Text), *_required(lease_until=Double))
    _partial_index("thresher_leases_owned", "thresher_leases", "resource", "owner IS NOT NULL")


def _create_old_tables() -> None:
    op.create_table(
        "thresher_requests",
        Column("source_id", BigInteger, primary_key=True),
        Column("taken", Boolean, primary_key=True),
        *_required(kind=Text, by_hand=Boolean, first_at=Double, last_at=Double),
        *_optional(owner=Text),
    )
    op.create_table(
        "thresher_errands",
        _id(),
        *_required(source_id=BigInteger, kind=Text, title=Text, subjects=Text, asked_by=Text),
        *_required(asked_at=Double, owner=Text, lease_until=Double, state=Text),
        *_optional(ended_at=Double, run=BigInteger, outcome=Text),
    )
    about = _required(kinds=Text, allows_parsers=Boolean, version=Text, started_at=Double)
    _create("workers", "owner", *about, *_required(lease_until=Double))
    _create("schedulers", "owner", *_required(lease_until=Double))
    shift = _required(run_id=BigInteger, kinds=Text, strained=Boolean, lease_until=Double)
    _create("shifts", "owner", *shift)
    _create("chores", "name", *_optional(last_at=Double, owner=Text, error=Text))


def _create(table: str, key: str, *columns: Column[Any]) -> None:
    op.create_table(f"thresher_{table}", Column(key, Text, primary_key=True), *columns)


def _id() -> Column[Any]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _required(**types: Any) -> list[Column[Any]]:
    return [Column(name, type_, nullable=False) for name, type_ in types.items()]


def _optional(**types: Any) -> list[Column[Any]]:
    return [Column(name, type_) for name, type_ in types.items()]


def _partial_index(name: str, table: str, column: str, condition: str) -> None:
    where = text(condition)
    op.create_index(name, table, [column], sqlite_where=where, postgresql_where=where)


def _continue_ids(table: str) -> None:
    """Move PostgreSQL's sequence past the ids that were copied in. SQLite does so by itself."""
    if op.get_bind().dialect.name != "sqlite":
        op.execute(f"SELECT setval(pg_get_serial_sequence('{table}', 'id'), max(id)) FROM {table}")
