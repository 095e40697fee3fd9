"""The dead-letter queue: look, retry, dismiss."""

from collections.abc import Collection, Iterator

import msgspec
from sqlalchemy import Connection

from thresher.api import lookup
from thresher.api.announcing import execute
from thresher.api.lookup import Folder, SourceName
from thresher.api.running import refuse_if_parked
from thresher.crawl.planner import CrawlPlan, Planner
from thresher.home import Home
from thresher.model.capture import Capture
from thresher.model.context import Context
from thresher.model.errors import ThresherError, UsageError
from thresher.model.ids import shown_key
from thresher.model.limits import LARGEST_ID
from thresher.model.run import Options
from thresher.model.summary import Summary
from thresher.model.suspects import Suspect
from thresher.model.table import Row
from thresher.queries import times
from thresher.queries.gaps import Doubting
from thresher.runtime.local_run import Caller
from thresher.store.pages import dead_letters as letters
from thresher.store.pages import staging
from thresher.store.pages.dead_letters import StoredLetter
from thresher.store.queue import frontier

BELIEVES = "the next full run believes the site, and removes the records that were kept in doubt"
ACCEPTS = "the new values are accepted, and the next run or replay publishes them"


def dead_letters(
    source: SourceName, *, reason: str | None = None, closed: bool = False, home: Folder = None
) -> Iterator[Row]:
    """The open letters, oldest first. `reason` keeps those whose reason holds that text."""
    with lookup.stored(source, home) as (database, found), database.read() as conn:
        for one in letters.of_source(conn, found.id, closed_too=closed):
            if _has_reason(one, reason):
                yield letter_as_row(one)


def retry(
    source: SourceName,
    ids: Collection[int] = (),
    *,
    reason: str | None = None,
    home: Folder = None,
    _caller: Caller | None = None,
) -> Summary | None:
    """Try the pages of these letters again, or of all open ones. None if there are none.

    If the source's rules have changed since, a page is read from the archive. Else it is fetched.
    """
    loaded = lookup.definition(source, home)
    chosen = choose(loaded, ids, reason, home)
    with lookup.stored(loaded, home) as (database, found), database.read() as conn:
        pages = staging.pages_among(conn, found.id, {one.page for one in chosen})
    to_fetch: dict[staging.KnownPage, bool] = {}
    for one in chosen:
        kind = (
            one.page_kind
            if one.page_kind in loaded.extractor_versions
            else loaded.kind_for(one.url)
        )
        if kind is None or one.page not in pages:
            continue  # no kind of page fits it any more
        page = pages[one.page]._replace(page_kind=kind, context=one.context)
        is_archived = page.capture and page.capture.record and one.letter.stage != "fetch"
        is_edited = one.version != loaded.extractor_versions[kind]
        to_fetch[page] = to_fetch.get(page, False) or not (is_archived and is_edited)
    if not to_fetch:
        return None
    if any(to_fetch.values()):
        refuse_if_parked(loaded)
        loaded.require_secrets()

    def seed(planner: Planner, plan: CrawlPlan) -> None:
        for page, fetch in to_fetch.items():
            plan.add(planner.job_for(page, None if fetch else "scrape"))

    return execute(Home.find(home), loaded, Options("retry"), _caller or Caller(), seed)


def dismiss(
    source: SourceName, ids: Collection[int] = (), *, reason: str | None = None, home: Folder = None
) -> int:
    """Close these letters, or all open ones. One opens again only if it fails in another way."""
    chosen = [one.id for one in choose(source, ids, reason, home) if one.state == "open"]
    with lookup.stored(source, home) as (database, _), database.write() as conn:
        letters.set_state(conn, chosen, "dismissed")
    return len(chosen)


def of_gaps(
    source: SourceName, ids: Collection[int] = (), *, reason: str | None = None, home: Folder = None
) -> int:
    """How many of these open letters hold a gap open, so that to dismiss them believes the site."""
    chosen = {one.id for one in choose(source, ids, reason, home) if one.state == "open"}
    with lookup.stored(source, home) as (database, found), database.read() as conn:
        return len(chosen & Doubting(conn, found).believed_if_dismissed())


def of_suspects(
    source: SourceName, ids: Collection[int] = (), *, reason: str | None = None, home: Folder = None
) -> int:
    """How many of these open letters withhold a record, so that to dismiss them accepts it."""
    chosen = choose(source, ids, reason, home)
    return sum(one.state == "open" and one.letter.stage == "suspect" for one in chosen)


def withholding(conn: Connection, source_id: int, table: str, key: str) -> Row | None:
    """Return the letter that keeps a record's new values out of its table, if one does."""
    suspects = list(letters.of_suspects(conn, source_id))
    own = (one for one in suspects if (one.letter.table, one.letter.key) == (table, key))
    return next(map(letter_as_row, own), None)


def find(id: int, home: Folder = None) -> StoredLetter:
    place = Home.find(home)
    if place.exists and id <= LARGEST_ID:
        with place.open() as database, database.read() as conn:
            for one in letters.by_id(conn, [id]):
                return one
    raise UsageError(f"there is no dead letter {id}. List them: thresher dead list SOURCE")


def describe(id: int, home: Folder = None) -> Row:
    one, place = find(id, home), Home.find(home)
    with place.open() as database, database.read() as conn:
        attempts = frontier.attempts_of(conn, one.job_id)
        new, old = (staging.capture(conn, id) if id else None for id in _capture_ids(one))
    return letter_as_row(one) | {
        "row": one.letter.row,
        "details": list(one.letter.details),
        "attempts": [attempt | {"at": times.utc(attempt["at"])} for attempt in attempts],
        "capture": _in_archive(place, new),
        "old_capture": _in_archive(place, old),
    }


def _capture_ids(one: StoredLetter) -> tuple[bytes | None, bytes | None]:
    """Return its page's, and that of the page that gave a suspect's published value."""
    old = one.letter.suspect.old_capture if one.letter.suspect else None
    return one.capture_id, bytes.fromhex(old) if old else None


def _in_archive(place: Home, capture: Capture | None) -> Row | None:
    if not (capture and capture.body):
        return None
    return {
        "status": capture.status,
        "fetched_at": times.utc(capture.fetched_at),
        "file": place.archive.locate(capture.body.segment),
        "offset": capture.body.offset,
    }


def archived_page(id: int, home: Folder = None, *, old: bool = False) -> bytes:
    """With `old`, return the page that gave a suspect's published value."""
    one, place = find(id, home), Home.find(home)
    capture_id = _capture_ids(one)[old]
    with place.open() as database, database.read() as conn:
        capture = staging.capture(conn, capture_id) if capture_id else None
    if old and not capture_id:
        raise UsageError(
            f"dead letter {id} has no earlier page, as only a suspect with a published value has. "
            "For its own page, use --body."
        )
    if old and capture is None:
        raise ThresherError(f"gc has dropped the earlier page of dead letter {id}.")
    if capture is None and capture_id:
        raise ThresherError(f"gc has dropped the page of dead letter {id}, which is closed.")
    if capture is None:
        raise ThresherError(f"no response came for {one.url}, so no page is archived.")
    return place.archive.load(capture).body


def choose(
    source: SourceName, ids: Collection[int], reason: str | None, home: Folder
) -> list[StoredLetter]:
    with lookup.stored(source, home) as (database, found), database.read() as conn:
        if not ids:
            return [one for one in letters.of_source(conn, found.id) if _has_reason(one, reason)]
        valid = [id for id in ids if id <= LARGEST_ID]
        chosen = [one for one in letters.by_id(conn, valid) if one.source == found.name]
    if unknown := set(ids) - {one.id for one in chosen}:
        remedy = f"List them: thresher dead list {found.name}"
        raise UsageError(f"{found.name} has no dead letter {min(unknown)}. {remedy}")
    return [one for one in chosen if _has_reason(one, reason)]


def _has_reason(one: StoredLetter, reason: str | None) -> bool:
    return reason is None or reason.casefold() in one.letter.reason.casefold()


def letter_as_row(one: StoredLetter) -> Row:
    letter = one.letter
    return {
        "id": one.id,
        "stage": letter.stage,
        "url": one.url,
        "reason": letter.reason,
        "field": letter.field,
        "value": letter.value,
        "source": one.source,
        "state": one.state,
        "page": one.page_kind,
        "input": Context.decode(one.context).variables or None,
        "table": letter.table,
        "key": shown_key(letter.key) if letter.key else None,
        "row_number": letter.row_number,
        "run": one.run_id,
        "first_at": times.utc(one.first_at),
        "last_at": times.utc(one.last_at),
        "suspect": _suspect_as_row(letter.suspect) if letter.suspect else None,
    }


def _suspect_as_row(suspect: Suspect) -> Row:
    evidence = [
        {"field": one.field, "sign": one.sign.value, "reason": one.reason}
        for one in suspect.evidence
    ]
    return msgspec.structs.asdict(suspect) | {"evidence": evidence}
