"""The copies that a saved URL has had, wherever its redirects led each time.

They are recorded as changes of the saved URL's own page, which gc keeps while the URL is saved.
"""

from typing import Any

from sqlalchemy import Connection, insert, literal, select, union, update

from thresher.store.schema import captures, extractions, page_changes, pages
from thresher.store.schema.account_tables import saved


def record(conn: Connection, source_id: int, page: bytes, final_page: bytes) -> None:
    """Record the copies of the page at which its redirects end as copies of `page` too."""
    current = select(pages.c.extraction_id).where(
        pages.c.source_id == source_id, pages.c.id == final_page
    )
    ids = union(current, *_recorded(source_id, final_page))
    of_the_page = (literal(source_id), literal(page, page_changes.c.page.type))
    new = select(*of_the_page, extractions.c.run_id, extractions.c.fetched_at, extractions.c.id)
    new = new.where(
        extractions.c.id.in_(ids),
        extractions.c.id.not_in(union(*_recorded(source_id, page))),
        extractions.c.status < 300,
    )
    columns = ["source_id", "page", "run_id", "at", "extraction_id"]
    conn.execute(insert(page_changes).from_select(columns, new))


def restore_displaced(conn: Connection, source_id: int) -> None:
    """Make each saved URL's last copy its page's again, where a redirect has displaced it."""
    displaced = (
        select(saved.c.page, saved.c.final_page)
        .join(pages, (pages.c.source_id == source_id) & (pages.c.id == saved.c.final_page))
        .join(captures, captures.c.id == pages.c.capture_id)
        .where(saved.c.source_id == source_id, saved.c.state != "queued")
        .where(captures.c.status.between(300, 399))
    )
    for page, final_page in conn.execute(displaced).all():
        copies = select(extractions.c.id, extractions.c.capture_id).where(
            extractions.c.id.in_(union(*_recorded(source_id, page))), extractions.c.status < 300
        )
        if last := conn.execute(copies.order_by(extractions.c.run_id.desc()).limit(1)).first():
            own = update(pages).where(pages.c.source_id == source_id, pages.c.id == final_page)
            conn.execute(own.values(extraction_id=last.id, capture_id=last.capture_id))


def _recorded(source_id: int, page: bytes) -> list[Any]:
    own = (page_changes.c.source_id == source_id, page_changes.c.page == page)
    return [
        select(column).where(*own, column.is_not(None))
        for column in (page_changes.c.old_extraction_id, page_changes.c.extraction_id)
    ]
