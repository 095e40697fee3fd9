"""Which publication a rollback undoes, and the pages that the one before it stood on."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, Select, exists, func, insert, literal, select, update

from thresher.store.schema import extractions, publications, published_pages, versions


class ActivePublication(NamedTuple):
    id: int
    run_id: int


def _active(source_id: int) -> Select[int, int]:
    """Newest first, those that are neither a rollback nor undone. One undoes all from `undoes`."""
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
    row = conn.execute(_active(source_id).limit(1)).first()
    return ActivePublication(*row) if row else None


def active_since_run(conn: Connection, source_id: int, run_id: int) -> list[ActivePublication]:
    """The run's publication and those after it, newest first."""
    own = select(func.min(publications.c.id)).where(
        *_visible(source_id), publications.c.run_id == run_id
    )
    query = _active(source_id).where(publications.c.id >= (conn.scalar(own) or 2**62))
    return [ActivePublication(*row) for row in conn.execute(query)]


def has_changes(conn: Connection, publication: int) -> bool:
    begun = exists().where(versions.c.since == publication, versions.c.change.is_not(None))
    removed = exists().where(versions.c.until == publication, versions.c.removed.is_not(None))
    return bool(conn.scalar(select(begun | removed)))


def previous_publication(conn: Connection, source_id: int, publication: int) -> int:
    query = select(func.max(publications.c.id)).where(*_visible(source_id))
    return conn.scalar(query.where(publications.c.id < publication)) or 0


def _visible(source_id: int) -> tuple[Any, ...]:
    return publications.c.source_id == source_id, publications.c.published_at.is_not(None)


def was_pruned(conn: Connection, source_id: int, target: int) -> bool:
    """Whether gc has dropped a page that the records of that publication stood on."""
    lacks = ~exists().where(extractions.c.id == versions.c.extraction_id)
    ended = (
        versions.c.source_id == source_id,
        versions.c.since <= target,
        versions.c.until > target,
    )
    return bool(conn.scalar(select(exists().where(*ended, lacks))))


def restore_pages(conn: Connection, source_id: int, target: int, publication: int) -> None:
    page, standing = published_pages, published_pages.alias("standing")
    own = page.c.source_id == source_id
    newer = (own, page.c.until.is_(None), page.c.since > target)
    conn.execute(update(page).where(*newer).values(until=publication))
    key = ("source_id", "page", "page_kind", "context_id")
    later = (*(standing.c[name] == page.c[name] for name in key), standing.c.since > page.c.since)
    # A page may have stood on several extractions, of which only the last gave rows.
    has_later = exists().where(*later, standing.c.since <= target, standing.c.until > target)
    copied = (*key, "extraction_id", "is_look")
    ended = select(literal(publication), *(page.c[name] for name in copied)).where(
        own, page.c.since <= target, page.c.until > target, ~has_later
    )
    conn.execute(insert(page).from_select(["since", *copied], ended))
