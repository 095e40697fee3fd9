"""Find the publications that a rollback undoes, and restore the pages of the one before them."""

from typing import Any

from sqlalchemy import Connection, exists, func, insert, literal, select, update

from thresher.store.published.changes import Publication, visible_publications
from thresher.store.schema import extractions, publications, published_pages, versions


def _active(source_id: int) -> Any:
    """Query the publications not yet undone, newest first.

    A rollback undoes all from its `undoes` up to itself.
    """
    undoer = publications.alias("undoer")
    is_undone = exists().where(
        undoer.c.source_id == source_id,
        undoer.c.published_at.is_not(None),
        undoer.c.undoes <= publications.c.id,
        undoer.c.id >= publications.c.id,
    )
    return visible_publications(source_id).where(~is_undone).order_by(publications.c.id.desc())


def latest_active(conn: Connection, source_id: int) -> Publication | None:
    """Return the publication that a rollback would undo, or None."""
    row = conn.execute(_active(source_id).limit(1)).first()
    return Publication(*row) if row else None


def active_since_run(conn: Connection, source_id: int, run_id: int) -> list[Publication]:
    """Return the publications not yet undone, from that run's own on, newest first."""
    own = visible_publications(source_id).where(publications.c.run_id == run_id)
    first = conn.scalar(own.with_only_columns(func.min(publications.c.id)))
    query = _active(source_id).where(publications.c.id >= (first or 2**62))
    return [Publication(*row) for row in conn.execute(query)]


def has_changes(conn: Connection, publication: int) -> bool:
    """Return True if the publication created, updated or removed any record."""
    begun = exists().where(versions.c.since == publication, versions.c.change.is_not(None))
    removed = exists().where(versions.c.until == publication, versions.c.removed.is_not(None))
    return bool(conn.scalar(select(begun | removed)))


def previous_publication(conn: Connection, source_id: int, publication: int) -> int:
    """Return the id of the visible publication before this one, or 0."""
    query = visible_publications(source_id).with_only_columns(func.max(publications.c.id))
    return conn.scalar(query.where(publications.c.id < publication)) or 0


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
