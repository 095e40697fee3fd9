"""The dead-letter queue. A page or row has one letter, whose id lasts for as long as it fails."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, case, exists, func, select, update

from thresher.model import jsontext
from thresher.model.extraction import DeadLetter
from thresher.model.ids import digest
from thresher.model.job import Job, Result
from thresher.model.request import Request
from thresher.model.run import Run
from thresher.store import rows
from thresher.store.database import batches, execute_many, stream, upsert
from thresher.store.schema import NO_LOOK, jobs, sources
from thresher.store.schema import dead_letters as letters

_OF_THE_RUN = ("coverage", "suspect")  # the stages whose letters a run's end opens and closes
_OPEN = letters.c.state == "open"
_UNRESOLVED = select(letters).where(
    letters.c.source_id == bindparam("source"),
    letters.c.page.in_(bindparam("pages", expanding=True)),
    letters.c.state != "resolved",
)


Origin = tuple[bytes | None, bytes | None]  # the ids of a capture and of the rules that read it


class StoredLetter(NamedTuple):
    """A dead letter with its page, its origin and how often it has been seen."""

    id: int
    source: str
    state: str
    url: str
    page: bytes
    page_kind: str
    context: str
    letter: DeadLetter
    capture_id: bytes | None
    version: bytes | None
    job_id: int
    run_id: int
    first_at: float
    last_at: float
    sightings: int = 0
    same_since: float = 0
    subject: bytes = b""
    mended_run: int | None = None
    request: Request | None = None  # if it is more than a URL, and gc has kept its job


@cache
def _upsert_letters(dialect: str) -> Any:
    add = upsert(dialect, letters)
    new = add.excluded
    key = ("source_id", "page", "page_kind", "subject")
    replaced = {c.name: new[c.name] for c in letters.c if c.name not in (*key, "id", "first_at")}
    same = (letters.c.reason == new.reason) & (letters.c.value == new.value)
    same &= letters.c.state != "resolved"
    more = case((letters.c.run_id == new.run_id, 0), else_=new.sightings)
    replaced |= {
        "state": case((same, letters.c.state), else_="open"),
        "sightings": case(
            (same, func.coalesce(letters.c.sightings, 0) + more), else_=new.sightings
        ),
        "same_since": case(
            (same, func.coalesce(letters.c.same_since, new.last_at)), else_=new.last_at
        ),
    }
    return add.on_conflict_do_update(index_elements=key, set_=replaced)


def save_results(conn: Connection, run: Run, results: Sequence[Result], at: float) -> None:
    """Open a letter for each failure, and mark as mended those that a page no longer shows.

    Mended ones close when the run is published, since until then the table lacks what they stand
    for.
    """
    # A job whose login has failed stays pending, for the run that resumes.
    final = [r for r in results if r.is_final or (r.outcome == "signed_out" and r.failure)]
    raised = {
        (row["page"], row["page_kind"], row["subject"]): row
        for result in final
        for row in _rows(run, result, at)
    }
    # Where a redirect leads is judged at the end of the run.
    read: dict[tuple[bytes, str], list[Result]] = {}
    for result in final:
        if result.reading and result.outcome != "redirected":
            read.setdefault((result.job.page, result.job.page_kind), []).append(result)
    found = {"source": run.source_id, "pages": [page for page, _ in read]}
    mended = [
        old.id
        for old in (conn.execute(_UNRESOLVED, found).all() if read else ())
        if (old.page, old.page_kind, old.subject) not in raised
        and any(_mends(result, old, run) for result in read.get((old.page, old.page_kind), ()))
    ]
    for some in batches(mended):
        conn.execute(update(letters).where(letters.c.id.in_(some)).values(mended_run=run.id))
    save(conn, list(raised.values()))


def save(conn: Connection, raised: Sequence[dict[str, Any]]) -> None:
    """Store rows made by `row_for`. A letter that is there already keeps its id."""
    execute_many(conn, _upsert_letters(conn.dialect.name), raised)


def _mends(result: Result, old: Any, run: Run) -> bool:
    """Return True if this result shows that an old letter's fault is gone."""
    job = result.job
    if old.stage in _OF_THE_RUN:  # that is judged at the end of the run
        return False
    if old.context != job.context and (old.run_id == run.id or not run.options.covers_the_site):
        return False
    if old.stage != "fetch":
        return result.outcome != "failed"  # a failed page says nothing of its rows
    # An older capture says nothing of a fetch that failed since.
    is_same_capture = result.capture is not None and result.capture.id == old.capture_id
    return job.kind != "scrape" or job.fetched_as is not None or is_same_capture


def _rows(run: Run, result: Result, at: float) -> Iterator[dict[str, Any]]:
    job, reading = result.job, result.reading
    capture = result.capture or result.archived
    origin = (capture.id if capture else None, reading.version if reading else None)
    seen: Counter[tuple[str, str]] = Counter()
    for letter in [result.failure] if result.failure else reading.dead if reading else ():
        about = (letter.table or "", letter.key or "") if letter.stage != "fetch" else ("", "fetch")
        seen[about] += 1
        subject = digest(*about, str(seen[about]), job.context_id)
        yield row_for(run, job, letter, subject, origin, at)


def row_for(
    run: Run, job: Job, letter: DeadLetter, subject: bytes, origin: Origin, at: float
) -> dict[str, Any]:
    """Return the row of an open letter. `subject` tells it from the page's other letters."""
    return {
        "source_id": run.source_id,
        "page": job.page,
        "page_kind": job.page_kind,
        "context": job.context,
        "subject": subject,
        "state": "open",
        "url": job.request.url,
        "stage": letter.stage,
        "reason": letter.reason,
        "value": letter.value or "",
        "letter": jsontext.dumps(letter),
        "capture_id": origin[0],
        "version": origin[1],
        "job_id": job.id,
        "run_id": run.id,
        "first_at": at,
        "last_at": at,
        "sightings": int(run.options.kind != "replay"),  # which does not ask the site
        "same_since": at,
        "mended_run": None,
    }


def set_state(conn: Connection, ids: Sequence[int], state: str) -> None:
    """Put these letters in this state."""
    for some in batches(ids):
        conn.execute(update(letters).where(letters.c.id.in_(some)).values(state=state))


def _on_a_page_of(run_id: int) -> Any:
    same_page = (jobs.c.page == letters.c.page, jobs.c.page_kind == letters.c.page_kind)
    return exists().where(jobs.c.run_id == run_id, *same_page, NO_LOOK)


def close_mended(conn: Connection, run: Run) -> None:
    """Close the letters whose pages this run, now published, read without their fault."""
    mended = (letters.c.source_id == run.source_id, letters.c.mended_run == run.id)
    conn.execute(update(letters).where(*mended).values(state="resolved", mended_run=None))


def close_unreachable(conn: Connection, run: Run) -> None:
    """Close the letters of pages that the site no longer links to."""
    lost = (letters.c.source_id == run.source_id, _OPEN, ~_on_a_page_of(run.id))
    conn.execute(update(letters).where(*lost).values(state="resolved"))


def close_outdated(conn: Connection, run: Run, kinds: Collection[str]) -> None:
    """Close the letters of pages that now redirect, or whose kind has been renamed."""
    same_page = (jobs.c.run_id == run.id, jobs.c.page == letters.c.page, NO_LOOK)
    moved = (
        (letters.c.run_id != run.id)
        & letters.c.stage.not_in(_OF_THE_RUN)
        & exists().where(*same_page, jobs.c.outcome == "redirected")
    )
    renamed = letters.c.page_kind.not_in(kinds) & exists().where(
        *same_page, jobs.c.outcome.is_not(None)
    )
    unresolved = (letters.c.source_id == run.source_id, letters.c.state != "resolved")
    conn.execute(update(letters).where(*unresolved, moved | renamed).values(state="resolved"))


def count_open(conn: Connection, source_id: int, run_id: int | None = None) -> int:
    """Count a source's open letters, or only those that still stand on a run's pages."""
    query = select(func.count()).where(letters.c.source_id == source_id, _OPEN)
    if run_id:
        query = query.where(_on_a_page_of(run_id), letters.c.mended_run.is_distinct_from(run_id))
    return int(conn.scalar(query) or 0)


def _select(conn: Connection, *conditions: Any) -> Iterator[StoredLetter]:
    own_job = (jobs.c.id == letters.c.job_id) & (jobs.c.page == letters.c.page)
    tables = letters.join(sources, sources.c.id == letters.c.source_id).outerjoin(jobs, own_job)
    query = select(letters, sources.c.name, jobs.c.request).select_from(tables)
    for row in stream(conn, query.where(*conditions).order_by(letters.c.id)):
        where = (row.id, row.name, row.state, row.url, row.page, row.page_kind, row.context)
        origin = (row.capture_id, row.version, row.job_id, row.run_id, row.first_at, row.last_at)
        streak = (row.sightings or 0, row.same_since or row.last_at, row.subject)
        letter = rows.to_dead_letter(row.letter)
        request = rows.to_request(row) if row.request else None
        yield StoredLetter(*where, letter, *origin, *streak, row.mended_run, request)


def of_source(conn: Connection, source_id: int) -> Iterator[StoredLetter]:
    """Return a source's open letters, oldest first."""
    return _select(conn, letters.c.source_id == source_id, _OPEN)


def of_pages(conn: Connection, source_id: int) -> Iterator[StoredLetter]:
    """Return the unresolved letters that are about a page as a whole."""
    about = (letters.c.state != "resolved", letters.c.stage.not_in(("validate", "suspect")))
    return _select(conn, letters.c.source_id == source_id, *about)


def of_suspects(conn: Connection, source_id: int) -> Iterator[StoredLetter]:
    """Return the unresolved letters of records whose new values are withheld."""
    about = (letters.c.state != "resolved", letters.c.stage == "suspect")
    return _select(conn, letters.c.source_id == source_id, *about)


def by_id(conn: Connection, ids: Collection[int]) -> list[StoredLetter]:
    """Return those of the letters that exist."""
    return [letter for some in batches(ids) for letter in _select(conn, letters.c.id.in_(some))]
