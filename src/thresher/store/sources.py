"""The sources that a database knows, and the revisions that their runs used."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, exists, select, update

from thresher.model import jsontext
from thresher.source.source import Source
from thresher.store.accounts import privacy
from thresher.store.database import insert_new, now
from thresher.store.schema import revisions, runs, sources


class StoredSource(NamedTuple):
    """A row of the sources table: a source, a shared table, or an account's saved pages."""

    id: int
    name: str
    path: str | None
    revision: bytes | None
    publication: int
    paused: bool | None = None
    quarantine: str | None = None
    quarantined_by_hand: bool | None = None
    failures: int | None = None
    health: str | None = None
    added: bool | None = None


def find(conn: Connection, name: str) -> StoredSource | None:
    """Return the source with that name, or None."""
    row = conn.execute(select(sources).where(sources.c.name == name)).first()
    return StoredSource(*row) if row else None


def by_id(conn: Connection, source_id: int) -> StoredSource:
    """Return the source with that id, which must exist."""
    return StoredSource(*conn.execute(select(sources).where(sources.c.id == source_id)).one())


def all_defined(conn: Connection) -> list[StoredSource]:
    """Return the sources that have a definition, by name. A shared table has none."""
    query = select(sources).where(sources.c.revision.is_not(None)).order_by(sources.c.name)
    return [StoredSource(*row) for row in conn.execute(query)]


def all_with_archive(conn: Connection) -> list[StoredSource]:
    """Return the defined sources, and the private ones that fetch saved pages."""
    private = select(sources).where(sources.c.id.in_(privacy.hidden_from(None)))
    return [*all_defined(conn), *(StoredSource(*row) for row in conn.execute(private))]


def change(conn: Connection, source_id: int, **values: object) -> None:
    """Set columns of a source's row."""
    conn.execute(update(sources).where(sources.c.id == source_id).values(**values))


def names(conn: Connection) -> list[str]:
    """Return the names of the defined sources, sorted."""
    return sorted(source.name for source in all_defined(conn))


def lock(conn: Connection, name: str) -> int:
    """Lock a source's row, creating it if need be, and return its id.

    Until the transaction ends, nobody else starts a run of it.
    """
    if find(conn, name) is None:
        insert_new(conn, sources, [{"name": name}])
    query = select(sources.c.id).where(sources.c.name == name).with_for_update(key_share=True)
    return int(conn.execute(query).scalar_one())


def save_revision(
    conn: Connection, source_id: int, source: Source, *, as_current: bool = True
) -> None:
    """Store a source's definition, and by default make it the current one."""
    revision = {"id": source.revision, "source_id": source_id, "created_at": now(conn)}
    revision |= {"text": source.text, "files": jsontext.dumps(source.files)}
    insert_new(conn, revisions, [revision])
    path = {"path": jsontext.storable(str(source.path))} if source.path else {}
    if as_current:
        change(conn, source_id, revision=source.revision, **path)


def revision(conn: Connection, revision_id: bytes) -> tuple[str, dict[str, str]]:
    """Return a revision's YAML, and the files that were stored with it."""
    row = conn.execute(select(revisions).where(revisions.c.id == revision_id)).one()
    return row.text, jsontext.loads(row.files)


def differs_from_added(conn: Connection, source: Source) -> bool:
    """Return True if the source was added for workers, and has been edited since."""
    stored = find(conn, source.name)
    if not (stored and stored.added and stored.revision):
        return False
    return revision(conn, stored.revision) != source.stored_copy


def delete_if_never_run(conn: Connection, source_id: int) -> None:
    """Delete a source's row if it has no run and no definition."""
    has_run = exists().where(runs.c.source_id == source_id)
    is_added = sources.c.revision.is_not(None)
    conn.execute(delete(sources).where(sources.c.id == source_id, ~has_run, ~is_added))
