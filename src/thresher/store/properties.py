"""Named values that every machine which uses a database must agree on."""

from sqlalchemy import Connection, select

from thresher.store.database import insert_new, insert_or_replace
from thresher.store.schema.runtime_tables import facts

ANALYZED = "analyzed"  # the run that PostgreSQL was last told of, and its size then
BUCKET = "bucket"  # of the archive; none for a folder
CONSOLE_URL = "console url"  # of the last that started
FOLDER = "folder"  # of the archive, for the first to use PostgreSQL with no bucket
HAS_HAD_AN_ADMIN = "has had an admin"  # logged in to the console
HAS_WORKERS = "has workers"  # it has ever had one


def get(conn: Connection, name: str) -> str | None:
    """Return a property's value, or None if it has none."""
    found: str | None = conn.scalar(select(facts.c.value).where(facts.c.name == name))
    return found


def lock(conn: Connection, name: str) -> None:
    """Lock a property against others who lock it, until the transaction ends."""
    insert_new(conn, facts, [{"name": name, "value": None}])
    conn.execute(select(facts.c.name).where(facts.c.name == name).with_for_update())


def put(conn: Connection, name: str, value: str | None) -> None:
    """Set a property."""
    insert_or_replace(conn, facts, [{"name": name, "value": value}])


def put_if_absent(conn: Connection, name: str, value: str) -> str | None:
    """Set a property unless it exists, and return the value of whoever was first."""
    insert_new(conn, facts, [{"name": name, "value": value}])
    return get(conn, name)
