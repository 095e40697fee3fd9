"""Check the database, its schema, and who else may use it."""

import os
import sqlite3
from pathlib import Path

from sqlalchemy import Connection

from thresher.model.doctor import Finding, Findings
from thresher.ops.doctor import queries
from thresher.ops.doctor.installation import Installation, Skipped, list_some, nearest_existing
from thresher.ops.doctor.queries import ReadOnlyDatabase
from thresher.store import checkpoints, driver_errors, migrations
from thresher.store.postgres import connections, grants

_OLDEST_POSTGRES, _OLDEST_SQLITE = 13, (3, 35)  # for pg_current_xact_id, and RETURNING
_LARGEST_TO_READ = 200_000_000
_FEW_CONNECTIONS = 10
_RESTORE = "Restore it from a backup: thresher restore"


def check_database(installation: Installation) -> Findings:
    """Connect to the database, and check its version, integrity and free connections."""
    database = ReadOnlyDatabase(installation.url)
    file = Path(database.url.database or "").absolute() if database.is_sqlite else None
    if file and not file.exists():
        installation.skip_reason = "there is no database yet"
        yield _cannot_write(file) or Finding("ok", f"none yet: the first run makes {file}")
        return
    try:
        with database.read() as conn:
            findings = list(_sqlite(conn, file) if file else _postgres(conn))
    finally:
        database.close()
    installation.database = database
    yield from findings


def _sqlite(conn: Connection, file: Path) -> Findings:
    name, size = f"SQLite {sqlite3.sqlite_version}", file.stat().st_size
    is_small = size <= _LARGEST_TO_READ
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        yield Finding("failed", f"{name} is too old", "Use a Python with SQLite 3.35 or later.")
    elif damage := queries.sqlite_damage(conn, read_it_all=is_small):
        yield Finding("failed", f"{file} is damaged: {damage}", _RESTORE)
    else:
        state = "intact" if is_small else "too large to check for damage"
        yield _cannot_write(file) or Finding("ok", f"{name}, {file}, {size / 1e6:,.1f} MB, {state}")
    if not checkpoints.are_safe_unguarded(sqlite3.sqlite_version_info):
        yield Finding(
            "ok",
            f"{name} can lose commits in a checkpoint, which thresher avoids. "
            "Another program that writes to the file needs SQLite 3.51.3 or later",
        )


def _cannot_write(file: Path) -> Finding | None:
    folder = nearest_existing(file.parent)
    is_writable = folder.is_dir() and os.access(folder, os.W_OK)
    if is_writable and os.access(nearest_existing(file), os.W_OK):
        return None
    remedy = "Make it and its folder writable, or set THRESHER_HOME to another folder."
    return Finding("failed", f"{file} cannot be written", remedy)


def _postgres(conn: Connection) -> Findings:
    server = queries.postgres_server(conn)
    name = f"PostgreSQL {server.version}, {driver_errors.database_name(conn.engine.url)}"
    if connections.is_pooled(conn):
        name += ", through a pooler"
    left = max(server.most_connections - server.connections, 0)
    room = f"{name}, {left} of {server.most_connections} connections left"
    if server.version < _OLDEST_POSTGRES:
        yield Finding("failed", f"{name} is too old", "Upgrade it to PostgreSQL 17.")
    elif server.is_read_only:
        yield Finding("failed", f"{name} is read-only", "Set THRESHER_DATABASE_URL to the primary.")
    elif left < _FEW_CONNECTIONS:
        yield Finding("warning", room, "Raise its max_connections, or run fewer workers.")
    else:
        yield Finding("ok", room)
    if server.encoding != "UTF8":
        remedy = "Use one made with: createdb --encoding UTF8 --template template0"
        yield Finding("warning", f"the database's encoding is {server.encoding}", remedy)
    for index in queries.invalid_indexes(conn):
        yield Finding("warning", f"the index {index} is invalid", f"Run: REINDEX INDEX {index}")


def check_schema(installation: Installation) -> Findings:
    """Check that the schema is this release's, with no table missing."""
    with installation.connect() as conn:
        found, wanted = migrations.revision_of(conn), migrations.REVISIONS[-1]
        missing, is_sqlite = queries.missing_tables(conn), conn.dialect.name == "sqlite"
    migrate = "Run: thresher db migrate"
    installation.skip_reason = "the schema is not this release's"
    if found is None:
        installation.skip_reason = "the database has no tables yet"
        yield Finding("warning", installation.skip_reason, migrate)
    elif migrations.is_unreleased(found):
        detail = f"revision {found} is from before release 0.1"
        yield Finding("failed", detail, migrations.UNRELEASED_REMEDY)
    elif found not in migrations.REVISIONS:
        detail = f"revision {found} is from a newer thresher; this one has {wanted}"
        yield Finding("failed", detail, "Upgrade thresher.")
    elif found != wanted:
        # Any command migrates SQLite, and none but `db migrate` a shared PostgreSQL.
        detail = f"revision {found} is older than this thresher's, {wanted}"
        yield Finding("warning" if is_sqlite else "failed", detail, migrate)
    elif missing:
        yield Finding("failed", f"tables are missing: {list_some(missing)}", _RESTORE)
    else:
        installation.skip_reason = None
        yield Finding("ok", f"revision {found}")


def check_grants(installation: Installation) -> Findings:
    """Report other PostgreSQL roles' grants on thresher's tables.

    It runs at an older revision too, since that is where default grants were left in place.
    """
    with installation.connect() as conn:
        if conn.dialect.name == "sqlite":
            raise Skipped("SQLite has no roles")
        if migrations.revision_of(conn) is None:
            raise Skipped(installation.skip_reason)
        every = grants.all_grants(conn)
    unasked = grants.unasked(every)
    on_tables = [grant for grant in every if not grant.is_on_a_view and grant not in unasked]
    if unasked:
        roles = list_some(sorted({grant.role for grant in unasked}))
        detail = f"default or wholesale grants let {roles} into thresher's tables or views"
        yield Finding("failed", detail, "Run: thresher db migrate")
    for role, sql in grants.revocations(on_tables).items():
        detail = f"{role} has grants on thresher's own tables, which hold API keys and sessions"
        yield Finding("warning", detail, f"Unless it needs them, run as their owner: {sql}")
    if not unasked and not on_tables:
        readers = list_some(sorted({grant.role for grant in every}))
        views = f", and views are granted to {readers}" if readers else " or views"
        yield Finding("ok", f"no other role has a grant on thresher's tables{views}")
