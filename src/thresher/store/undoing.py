"""Which publication a rollback undoes, and the pages that the one before it stood on."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, func, insert, literal, select, update

from thresher.store.schema import extractions, publications, published_pages, versions


class Standing(NamedTuple):
    id: int
    run_id: int


def latest(conn: Connection, source_id: int) -> Standing | None:
    """The newest publication that is neither a rollback nor undone by one."""
    undone = select(publications.c.undoes).where(
        *_visible(source_id), publications.c.undoes.is_not(None)
    )
    query = select(publications.c.id, publications.c.run_id).where(
        *_visible(source_id), publications.c.undoes.is_(None), publications.c.id.not_in(undone)
    )
    row = conn.execute(query.order_by(publications.c.id.desc()).limit(1)).first()
    return Standing(*row) if row else None


def before(conn: Connection, source_id: int, publication: int) -> int:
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
    ended = select(literal(publication), *(page.c[name] for name in (*key, "extraction_id"))).where(
        own, page.c.since <= target, page.c.until > target, ~has_later
    )
    conn.execute(insert(page).from_select(["since", *key, "extraction_id"], ended))
