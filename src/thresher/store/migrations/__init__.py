"""Bring a database to this release's schema. Alembic is imported only when there is work for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Column, Connection, MetaData, String, Table, create_engine, inspect, select
from sqlalchemy.pool import NullPool

from thresher.model.errors import ThresherError, TooOld
from thresher.store import schema
from thresher.store.database import Database
from thresher.store.postgres import grants
from thresher.store.schema.base import VERSION_TABLE as VERSION_TABLE

if TYPE_CHECKING:
    from alembic.config import Config

REVISIONS = ("0013", "0014", "0015", "0016", "0017", "0018")
UNRELEASED_REMEDY = "Run `thresher db migrate` with release 0.1, and then with this one."

_version = Table(VERSION_TABLE, MetaData(), Column("version_num", String(32), primary_key=True))
_POSTGRES_LOCK = "SELECT pg_advisory_xact_lock(hashtext('thresher_schema'))"


def prepare(database: Database, *, migrate: bool = False) -> None:
    """Create the tables or migrate them. PostgreSQL may be shared, so it needs `migrate`."""
    with database.read() as conn:
        if revision_of(conn) == REVISIONS[-1]:
            return
    with database.write() as conn:
        found = lock(conn)
        if found is None:
            schema.metadata.create_all(conn, checkfirst=False)
            _version.create(conn, checkfirst=True)
            conn.execute(_version.insert().values(version_num=REVISIONS[-1]))
            grants.revoke_unasked(conn)
        elif found != REVISIONS[-1]:
            require_known(found)
            if not (migrate or database.is_sqlite):
                raise ThresherError(
                    "this database is from an older thresher. Run: thresher db migrate"
                )
            upgrade(conn)


def is_unreleased(revision: str) -> bool:
    """Return True for a revision below that of release 0.1, which its `db down` could leave."""
    return revision < REVISIONS[0]


def require_known(revision: str) -> None:
    """Raise, with the remedy, unless this release can migrate a database at that revision."""
    if is_unreleased(revision):
        raise ThresherError(
            f"this database is at revision {revision}, from before release 0.1. {UNRELEASED_REMEDY}"
        )
    if revision not in REVISIONS:
        raise TooOld("this database is from a newer thresher. Upgrade thresher.")


def upgrade(conn: Connection, revision: str = "head") -> None:
    """Run the migrations up to a revision, in the caller's transaction."""
    from alembic import command

    command.upgrade(alembic_config(conn), revision)


def lock(conn: Connection) -> str | None:
    """Lock the schema against migration until the transaction ends, and return its revision."""
    if conn.dialect.name != "sqlite":
        conn.exec_driver_sql(_POSTGRES_LOCK)
    return revision_of(conn)


def revision_of(conn: Connection) -> str | None:
    """Return the database's revision, or None if it has no tables yet."""
    if not inspect(conn).has_table(VERSION_TABLE):
        return None
    found: str | None = conn.scalar(select(_version.c.version_num))
    return found


def titles() -> dict[str, str]:
    """Return the title of each revision, oldest first."""
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory.from_config(alembic_config(None))
    return {revision: scripts.get_revision(revision).doc for revision in REVISIONS}


@contextmanager
def empty_database(revision: str) -> Iterator[Connection]:
    """Open an empty database in memory, as the migrations up to that revision make it."""
    with create_engine("sqlite://", poolclass=NullPool).begin() as conn:
        upgrade(conn, revision)
        yield conn


def alembic_config(conn: Connection | None) -> "Config":
    """Configure Alembic to run this package's migrations on that connection."""
    from alembic.config import Config

    config = Config(attributes={"connection": conn})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config
