"""The URLs that people have saved, how far their jobs have got, and their copies."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, literal, select, tuple_, union, update

from thresher.store import sources
from thresher.store.accounts import privacy
from thresher.store.database import insert_or_replace, now, upsert
from thresher.store.schema import (
    captures,
    dead_letters,
    extractions,
    jobs,
    page_changes,
    pages,
    published_pages,
)
from thresher.store.schema.account_tables import private_sources, saved


def _record_copies(conn: Connection, source_id: int, page: bytes, final_page: bytes) -> None:
    """Record the copies of the page at which its redirects end as copies of `page` too.

    They are stored as changes of the saved URL's own page, which gc keeps while the URL is saved.
    """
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


STATES = ("queued", "saved", "failed")


class SavedUrl(NamedTuple):
    """A URL that an account has saved."""

    id: int
    source_id: int
    page: bytes
    url: str
    asked_at: float
    state: str
    error: str | None
    job_id: int | None
    final_page: bytes | None


class PageJob(NamedTuple):
    """A page's job in one run."""

    id: int
    host: str
    outcome: str | None
    ended_at: float | None
    target_page: bytes | None


def _own(account: str) -> Any:
    source = select(private_sources.c.source_id).where(private_sources.c.account == account)
    return saved.c.source_id == source.scalar_subquery()


def _rows(conn: Connection, query: Any) -> list[SavedUrl]:
    return list(map(SavedUrl._make, conn.execute(query)))


def enqueue(conn: Connection, account: str, page: bytes, url: str) -> SavedUrl:
    """Queue a URL for an account, or queue again one that it has saved before."""
    source_id, at = sources.lock(conn, privacy.name_for(account)), now(conn)
    private = {"source_id": source_id, "account": account, "changed_at": at}
    insert_or_replace(conn, private_sources, [private])
    asked = {"url": url, "asked_at": at, "state": "queued", "error": None, "job_id": None}
    add = upsert(conn.dialect.name, saved).values(source_id=source_id, page=page, **asked)
    add = add.on_conflict_do_update(index_elements=["source_id", "page"], set_=asked)
    entry = _rows(conn, add.returning(*saved.c))[0]
    if entry.final_page:  # that page may have had other copies since, by way of another URL
        _record_copies(conn, source_id, page, entry.final_page)
    return entry


def find(conn: Connection, account: str, id: int) -> SavedUrl | None:
    """Return one of an account's saved URLs."""
    return next(iter(_rows(conn, select(saved).where(_own(account), saved.c.id == id))), None)


def of_page(conn: Connection, source_id: int, page: bytes) -> SavedUrl | None:
    """Return the saved URL that is this page, or else the last whose redirects end at it."""
    is_itself = (saved.c.page == page) & saved.c.final_page.is_not(None)
    query = select(saved).where(
        saved.c.source_id == source_id, is_itself | (saved.c.final_page == page)
    )
    query = query.order_by(is_itself.desc(), saved.c.asked_at.desc())
    return next(iter(_rows(conn, query.limit(1))), None)


def newest_first(
    conn: Connection, account: str, state: str | None, before: tuple[float, int] | None, most: int
) -> list[SavedUrl]:
    """List an account's saved URLs, from the one after `before` on."""
    query = select(saved).where(_own(account))
    if state:
        query = query.where(saved.c.state == state)
    if before:
        query = query.where(tuple_(saved.c.asked_at, saved.c.id) < before)
    return _rows(conn, query.order_by(saved.c.asked_at.desc(), saved.c.id.desc()).limit(most))


def counts(conn: Connection, account: str) -> dict[str, int]:
    """Count an account's saved URLs by state."""
    query = select(saved.c.state, func.count()).where(_own(account)).group_by(saved.c.state)
    return dict.fromkeys(STATES, 0) | {row[0]: row[1] for row in conn.execute(query)}


def remove(conn: Connection, entry: SavedUrl) -> None:
    """Delete a saved URL. Its captures go at a later gc."""
    _touch(conn, entry.source_id)
    conn.execute(delete(saved).where(saved.c.id == entry.id))


def queued(conn: Connection, source_id: int) -> list[SavedUrl]:
    """List the URLs that wait to be fetched by an account's source."""
    query = select(saved).where(saved.c.source_id == source_id, saved.c.state == "queued")
    return _rows(conn, query.order_by(saved.c.id))


def count_queued(conn: Connection, source_id: int) -> int:
    """Count the URLs that wait to be fetched by an account's source."""
    query = select(func.count()).where(saved.c.source_id == source_id, saved.c.state == "queued")
    return conn.execute(query).scalar_one()


def sources_with_queued(conn: Connection) -> list[int]:
    """List the accounts' sources that have URLs to fetch."""
    return list(conn.scalars(select(saved.c.source_id).where(saved.c.state == "queued").distinct()))


def change(conn: Connection, entry: SavedUrl, **values: object) -> None:
    """Set columns of a queued URL, unless it has been saved again since it was read."""
    if "state" in values:
        _touch(conn, entry.source_id)
    same = (saved.c.id == entry.id, saved.c.asked_at == entry.asked_at, saved.c.state == "queued")
    changed = update(saved).where(*same).values(values).returning(saved.c.final_page)
    if (final_page := conn.scalar(changed)) and "final_page" in values:
        _record_copies(conn, entry.source_id, entry.page, final_page)


def _touch(conn: Connection, source_id: int) -> None:
    own = update(private_sources).where(private_sources.c.source_id == source_id)
    conn.execute(own.values(changed_at=now(conn)))


def page_jobs(conn: Connection, run_id: int) -> dict[bytes, PageJob]:
    """Return the job of each page in a run."""
    query = select(jobs.c.page, *(jobs.c[name] for name in PageJob._fields))
    return {
        page: PageJob(*rest) for page, *rest in conn.execute(query.where(jobs.c.run_id == run_id))
    }


def failure_of(conn: Connection, source_id: int, page: bytes) -> str | None:
    """Return the reason of a page's latest dead letter."""
    letter = dead_letters.c
    query = select(letter.reason).where(letter.source_id == source_id, letter.page == page)
    found: str | None = conn.scalar(query.order_by(letter.last_at.desc()).limit(1))
    return found


def is_archived(conn: Connection, source_id: int, page: bytes) -> bool:
    """Return True if the archive has the page's latest capture."""
    query = select(captures.c.segment).join(pages, pages.c.capture_id == captures.c.id)
    return conn.scalar(query.where(pages.c.source_id == source_id, pages.c.id == page)) is not None


def unreferenced_rows(source_id: int) -> Sequence[tuple[Any, Any]]:
    """Return, for gc, a query and its key columns for each table's rows of pages no longer saved.

    There are none while a URL is queued, as any page may be where its redirects end.
    """
    own = select(saved.c.final_page).where(saved.c.source_id == source_id)
    is_idle = ~own.where(saved.c.state == "queued").exists()
    is_private = select(private_sources).where(private_sources.c.source_id == source_id).exists()
    has_a_copy = own.where(saved.c.final_page.is_not(None))
    kept = union(has_a_copy, has_a_copy.with_only_columns(saved.c.page))
    named = (dead_letters.c.page, page_changes.c.page, published_pages.c.page, pages.c.id)
    return [
        (
            select(*page.table.primary_key).where(
                is_private, is_idle, page.table.c.source_id == source_id, page.not_in(kept)
            ),
            page.table.primary_key,
        )
        for page in named
    ]
