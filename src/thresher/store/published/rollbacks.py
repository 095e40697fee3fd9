"""Find the publications that a rollback undoes, and restore the pages of the one before them."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, exists, func, insert, literal, select, update

from thresher.store.schema import extractions, publications, published_pages, versions


class ActivePublication(NamedTuple):
    """A visible publication that no rollback has undone."""

    id: int
    run_id: int


def _active(source_id: int) -> Select[int, int]:
    """Query the active publications, newest first. A rollback undoes all from `undoes` on."""
    undoer = publications.alias("undoer")
    is_undone = exists().where(
        undoer.c.source_id == source_id,
        undoer.c.published_at.is_not(None),
        undoer.c.undoes <= publications.c.id,
        undoer.c.id >= publications.c.id,
    )
    query = select(publications.c.id, publications.c.run_id).where(*_visible(source_id), ~is_undone)
    return query.order_by(publications.c.id.desc())


def latest_active(conn: Connection, source_id: int) -> ActivePublication | None:
    """Return the publication that a rollback would undo, or None."""
    row = conn.execute(_active(source_id).limit(1)).first()
    return ActivePublication(*row) if row else None


def active_since_run(conn: Connection, source_id: int, run_id: int) -> list[ActivePublication]:
    """Return the active publications from that run's own on, newest first."""
    own = select(func.min(publications.c.id)).where(
        *_visible(source_id), publications.c.run_id == run_id
    )
    query = _active(source_id).where(publications.c.id >= (conn.scalar(own) or 2**62))
    return [ActivePublication(*row) for row in conn.execute(query)]


def has_changes(conn: Connection, publication: int) -> bool:
    """Return True if the publication created, updated or removed any record."""
    begun = exists().where(versions.c.since == publication, versions.c.change.is_not(None))
    removed = exists().where(versions.c.until == publication, versions.c.removed.is_not(None))
    return bool(conn.scalar(select(begun | removed)))


def previous_publication(conn: Connection, source_id: int, publication: int) -> int:
    """Return the id of the visible publication before this one, or 0."""
    query = select(func.max(publications.c.id)).where(*_visible(source_id))
    return conn.scalar(query.where(publications.c.id < publication)) or 0


def _visible(source_id: int) -> tuple[Any, ...]:
    return publications.c.source_id == source_id, publications.c.published_at.is_not(None)


def was_pruned(conn: Connection, source_id: int, target: int) -> bool:
    """Return True if gc has deleted a page that the target publication's records stood on."""
    lacks = ~exists().where(extractions.c.id == versions.c.extraction_id)
    ended = (
        versions.c.source_id == source_id,
        versions.c.since <= target,
        versions.c.until > target,
    )
    return bool(conn.scalar(select(exists().where(*ended, lacks))))


def restore_pages(conn: Connection, source_id: int, target: int, publication: int) -> None:
    """Make a new publication stand on the pages that the target stood on."""
    page, other = published_pages, published_pages.alias("other")
    own = page.c.source_id == source_id
    newer = (own, page.c.until.is_(None), page.c.since > target)
    conn.execute(update(page).where(*newer).values(until=publication))
    key = ("source_id", "page", "page_kind", "context_id")
    later = (*(other.c[name] == page.c[name] for name in key), other.c.since > page.c.since)
    # A page may have stood on several extractions, of which only the last gave rows.
    has_later = exists().where(*later, other.c.since <= target, other.c.until > target)
    copied = (*key, "extraction_id", "is_look")
    ended = select(literal(publication), *(page.c[name] for name in copied)).where(
        own, page.c.since <= target, page.c.until > target, ~has_later
    )
    conn.execute(insert(page).from_select(["since", *copied], ended))
