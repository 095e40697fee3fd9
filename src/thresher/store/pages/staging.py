"""Staging: the pages, captures, extractions and parts of a run, before readers can see them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam, case, func, insert, select, update

from thresher.model import jsontext
from thresher.model.capture import Capture, Response
from thresher.model.coverage import Cause
from thresher.model.ids import record_id
from thresher.model.job import REREADS, RecrawlSchedule, Result
from thresher.model.request import Request
from thresher.model.run import Run
from thresher.store import rows
from thresher.store.database import batches, execute_many, insert_new, stream, upsert
from thresher.store.schema import NO_LOOK, captures, dry_run_pages, extractions, jobs, pages, parts

_ADD_CAPTURES = insert(captures)
_ONE_PAGE = update(pages).where(
    pages.c.source_id == bindparam("the_source"), pages.c.id == bindparam("the_page")
)


class KnownPage(NamedTuple):
    """A stored page: how to ask for it again, and how that last ended."""

    id: bytes
    request: Request
    page_kind: str
    depth: int
    capture: Capture | None = None
    context: str = ""
    outcome: str = ""
    error: str | None = None


def save_captures(conn: Connection, run: Run, new: Sequence[Capture]) -> None:
    """Store the rows of captures whose bytes are synced to the archive."""
    shared = {"source_id": run.source_id, "run_id": run.id}
    execute_many(conn, _ADD_CAPTURES, [rows.capture_columns(added) | shared for added in new])


def save_extractions(conn: Connection, run: Run, results: Sequence[Result]) -> None:
    """Store the results' new readings, and their parts."""
    new_extractions, new_parts = [], []
    for result in results:
        reading, capture = result.reading, result.capture
        if reading is None or capture is None or result.parts is None:
            continue
        origin = {"capture_id": capture.id, "url": capture.url, "fetched_at": capture.fetched_at}
        origin |= {"run_id": run.id, "page_kind": result.job.page_kind}
        new_extractions.append(rows.reading_columns(reading) | origin)
        new_parts += [
            {
                "extraction_id": reading.id,
                "number": number,
                "table_name": part.table,
                "record_id": part.key and record_id(part.key),
                "key": part.key,
                "data": None if part.row is None else jsontext.dumps(part.row),
            }
            for number, part in enumerate(result.parts)
        ]
    insert_new(conn, extractions, new_extractions)
    insert_new(conn, parts, new_parts)


@cache
def _save_pages(dialect: str) -> Any:
    add = upsert(dialect, pages)
    new = add.excluded
    replaced = {
        name: new[name]
        for name in ("url", "page_kind", "depth", "outcome", "error", "context", "seen_run")
    }
    # A failure leaves the last good capture in place.
    replaced |= {
        name: func.coalesce(new[name], pages.c[name])
        for name in ("checked_at", "read_run", "capture_id", "sent")
    }
    for name in ("extraction_id", "lastmod"):
        replaced[name] = case((new.capture_id.is_(None), pages.c[name]), else_=new[name])
    replaced |= {name: new[name] for name in ("streak", *RecrawlSchedule.__struct_fields__)}
    return add.on_conflict_do_update(index_elements=list(pages.primary_key), set_=replaced)


def save_pages(
    conn: Connection, run: Run, results: Sequence[Result], sent: bytes, at: float
) -> None:
    """Update each result's page with its outcome, its capture and when it is next due.

    `sent` is the digest of the source's headers.
    """
    crawled, reread, unchanged = [], [], []
    for result in results:
        job, reading = result.job, result.reading
        key = {"the_source": run.source_id, "the_page": job.page}
        if result.is_untouched:
            unchanged.append(key | {"seen_run": run.id})
        elif job.kind == "scrape" and reading:
            read = {"extraction_id": reading.id, "page_kind": job.page_kind}
            reread.append(key | read | _recrawl_columns(result))
        elif job.meta.refused or (job.kind != "scrape" and (result.is_final or result.fetched_as)):
            crawled.append(_page(run, result, sent, at))
    execute_many(conn, _save_pages(conn.dialect.name), crawled)
    execute_many(conn, _ONE_PAGE, reread)
    execute_many(conn, _ONE_PAGE, unchanged)


def _recrawl_columns(result: Result) -> dict[str, Any]:
    known = result.job.known
    return msgspec.structs.asdict(result.recrawl or (known.recrawl if known else RecrawlSchedule()))


def _page(run: Run, result: Result, sent: bytes, at: float) -> dict[str, Any]:
    job, failure, capture = result.job, result.failure, result.capture
    error = failure.reason if failure and failure.stage == "fetch" else None
    if error and job.known and job.known.capture and result.gap != Cause.GONE:
        capture = None  # a challenge page must not displace the real one
    return {
        "source_id": run.source_id,
        "id": job.page,
        "page_kind": job.page_kind,
        "context": job.context or None,
        "depth": job.depth,
        "outcome": result.fetched_as or result.outcome,
        "error": error,
        "streak": _streak(run, result),
        "seen_run": run.id,
        "read_run": run.id if capture and not failure else None,
        "checked_at": at if capture and result.status else None,
        "sent": sent if capture and result.status else None,
        # A page that was not asked for keeps the lastmod that it was last fetched under.
        "lastmod": job.meta.lastmod if result.status else job.known and job.known.lastmod,
        "capture_id": capture and capture.id,
        "extraction_id": capture and result.reading and result.reading.id,
        **rows.request_columns(job.request),
        **_recrawl_columns(result),
    }


def _streak(run: Run, result: Result) -> int:
    """Return how many times in a row the page has now failed."""
    known = result.job.known
    if result.outcome != "failed":
        return 0
    is_counted = known and known.streak and known.seen_run == run.id  # under another kind
    attempts = max(result.job.paid_failures, not result.excused and not is_counted)
    return (known.streak if known else 0) + attempts


def _known_pages(source_id: int) -> Any:
    listed = select(pages.c.id, pages.c.url, pages.c.request, pages.c.page_kind, pages.c.depth)
    return (
        listed.add_columns(pages.c.context, pages.c.outcome, pages.c.error, *rows.CAPTURE_COLUMNS)
        .outerjoin(captures, captures.c.id == pages.c.capture_id)
        .where(pages.c.source_id == source_id)
    )


def _known(row: Any) -> KnownPage:
    return KnownPage(
        row.id,
        rows.to_request(row),
        row.page_kind,
        row.depth,
        rows.to_capture(row),
        row.context or "",
        row.outcome,
        row.error,
    )


def known_pages(conn: Connection, source_id: int, *conditions: Any) -> Iterator[KnownPage]:
    """Yield a source's pages that meet these conditions, in the order of their ids."""
    return map(
        _known, stream(conn, _known_pages(source_id).where(*conditions).order_by(pages.c.id))
    )


def pages_among(conn: Connection, source_id: int, ids: Collection[bytes]) -> dict[bytes, KnownPage]:
    """Return those of the pages that are stored, by id."""
    queries = [_known_pages(source_id).where(pages.c.id.in_(some)) for some in batches(ids)]
    return {row.id: _known(row) for query in queries for row in conn.execute(query)}


def valid_parts(conn: Connection, run_id: int, table: str) -> Iterator[Any]:
    """Yield a run's valid rows of a table, by record, with each record's winning part first."""
    query = (
        select(parts.c.record_id, parts.c.key, parts.c.data, parts.c.extraction_id)
        .add_columns(extractions.c.url, extractions.c.fetched_at)
        .select_from(jobs)
        .join(extractions, extractions.c.id == jobs.c.extraction_id)
        .join(parts, parts.c.extraction_id == jobs.c.extraction_id)
        .where(jobs.c.run_id == run_id, parts.c.table_name == table, parts.c.data.is_not(None))
        .where(NO_LOOK | (jobs.c.look >= REREADS[0]))
    )
    by_bytes = (
        extractions.c.url if conn.dialect.name == "sqlite" else extractions.c.url.collate("C")
    )
    return stream(conn, query.order_by(parts.c.record_id, by_bytes, parts.c.number))


def capture(conn: Connection, capture_id: bytes) -> Capture | None:
    """Return a capture by its id, or None if it has been deleted."""
    row = conn.execute(select(*rows.CAPTURE_COLUMNS).where(captures.c.id == capture_id)).first()
    return rows.to_capture(row) if row else None


def save_dry_run_pages(conn: Connection, run_id: int, responses: Mapping[bytes, Response]) -> None:
    """Store a dry run's responses, by capture id, until the run is erased.

    A dry run archives nothing, and its checks need to read the pages again.
    """
    rows = [
        {"capture_id": id, "run_id": run_id, "response": msgspec.msgpack.encode(response)}
        for id, response in responses.items()
    ]
    execute_many(conn, insert(dry_run_pages), rows)


def dry_run_page(conn: Connection, capture_id: bytes) -> Response | None:
    """Return a response that a dry run stored, or None."""
    stored = conn.scalar(
        select(dry_run_pages.c.response).where(dry_run_pages.c.capture_id == capture_id)
    )
    return msgspec.msgpack.decode(stored, type=Response) if stored else None
