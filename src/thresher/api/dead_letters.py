"""The dead-letter queue: look, retry, dismiss."""

from collections.abc import Collection, Iterator
from dataclasses import asdict

from sqlalchemy import Connection

from thresher.api import lookup
from thresher.api.lookup import Folder, SourceName
from thresher.api.running import PageAgain, run_again
from thresher.archive.captures import Archive
from thresher.home import Home
from thresher.model.capture import Capture
from thresher.model.errors import ThresherError, UsageError
from thresher.model.limits import LARGEST_ID
from thresher.model.reasons import is_login_failure
from thresher.model.summary import Summary
from thresher.model.table import Row
from thresher.queries import captures, times
from thresher.queries import dead_letters as queries
from thresher.queries.dead_letters import Dismissal, LetterFilter
from thresher.runtime.local_run import Caller
from thresher.store.pages import dead_letters as letters
from thresher.store.pages import staging
from thresher.store.pages.dead_letters import StoredLetter
from thresher.store.sources import StoredSource


def dead_letters(
    source: SourceName, *, reason: str | None = None, closed: bool = False, home: Folder = None
) -> Iterator[Row]:
    """Yield the open letters, oldest first. `reason` keeps those whose reason holds that text."""
    with lookup.reading(source, home) as (conn, stored):
        wanted = LetterFilter([stored.id], None if closed else "open", reason_part=reason)
        yield from (asdict(queries.from_stored(found)) for found in queries.stored(conn, wanted))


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
    with lookup.reading(loaded, home) as (conn, stored):
        chosen = _choose(conn, stored, ids, reason)
        pages = staging.pages_among(conn, stored.id, {found.page for found in chosen})
    to_fetch: dict[staging.KnownPage, bool] = {}
    for found in chosen:
        is_kind_kept = found.page_kind in loaded.extractor_versions
        kind = found.page_kind if is_kind_kept else loaded.kind_for(found.url)
        if kind is None or found.page not in pages:
            continue  # no kind of page fits it any more
        page = pages[found.page]._replace(page_kind=kind, context=found.context)
        is_archived = page.capture and page.capture.record and found.letter.stage != "fetch"
        is_edited = found.version != loaded.extractor_versions[kind]
        to_fetch[page] = to_fetch.get(page, False) or not (is_archived and is_edited)
    again: list[PageAgain] = [
        (page, None if fetch else "scrape") for page, fetch in to_fetch.items()
    ]
    if not again and any(is_login_failure(found.letter.reason) for found in chosen):
        raise UsageError("the login failed before any page was fetched. Run the source again.")
    return run_again(Home.find(home), loaded, again, _caller) if again else None


def dismiss(
    source: SourceName, ids: Collection[int] = (), *, reason: str | None = None, home: Folder = None
) -> int:
    """Close these letters, or all open ones. One opens again only if it fails in another way."""
    return dismiss_letters(source, ids, reason=reason, home=home).letters


def dismiss_letters(
    source: SourceName,
    ids: Collection[int] = (),
    *,
    reason: str | None = None,
    dry_run: bool = False,
    home: Folder = None,
) -> Dismissal:
    """Dismiss letters, and return what follows from that. With `dry_run`, only return it."""
    with lookup.stored(source, home) as (database, stored):
        with database.read() as conn:
            chosen = [row for row in _choose(conn, stored, ids, reason) if row.state == "open"]
            dismissal = queries.dismissal_of(conn, stored, chosen)
        if not dry_run:
            with database.write() as conn:
                letters.set_state(conn, [found.id for found in chosen], "dismissed")
    return dismissal


def source_of(id: int, home: Folder = None) -> str:
    """Return the name of a letter's source."""
    if found := lookup.query(home, lambda conn: queries.find_stored(conn, id), None):
        return found.source
    raise UsageError(f"there is no dead letter {id}. List them: thresher dead list SOURCE")


def describe(source: SourceName, id: int, home: Folder = None) -> Row:
    """Return one of a source's letters in full, with where its pages are in the archive."""
    archive = Home.find(home).archive
    with lookup.reading(source, home) as (conn, stored):
        [found] = _choose(conn, stored, [id], None)
        detail = asdict(queries.detail_of(conn, stored.id, found))
        new, old = (captures.archived(conn, capture_id) for capture_id in _capture_ids(found))
    return {
        **detail["letter"],
        **{name: detail[name] for name in ("row", "details", "attempts")},
        "capture": _locate(archive, new) if detail["capture"] else None,
        "screenshot": _locate(archive, new) if detail["screenshot"] else None,
        "old_capture": _locate(archive, old),
    }


def archived_page(source: SourceName, id: int, home: Folder = None, *, old: bool = False) -> bytes:
    """Return the body of a letter's page, or with `old` the one that gave the published value."""
    with lookup.reading(source, home) as (conn, stored):
        [found] = _choose(conn, stored, [id], None)
        capture_id = _capture_ids(found)[old]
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
        raise ThresherError(f"no response came for {found.url}, so no page is archived.")
    if capture.is_screenshot:
        raise UsageError(f"dead letter {id} has a screenshot, and no page. Use --screenshot FILE.")
    return Home.find(home).archive.load(capture).body


def screenshot(source: SourceName, id: int, home: Folder = None) -> bytes:
    """Return the PNG that shows a page as it was when one of its steps, or the login's, failed."""
    with lookup.reading(source, home) as (conn, stored):
        [found] = _choose(conn, stored, [id], None)
        capture = captures.archived(conn, found.capture_id)
    if not (capture and capture.is_screenshot):
        raise UsageError(
            f"dead letter {id} has no screenshot. Only an open letter of a failed step has one, "
            "and for a page that says noarchive only with `fetch.noarchive: ignore`."
        )
    return Home.find(home).archive.load(capture).body


def _choose(
    conn: Connection, source: StoredSource, ids: Collection[int], reason: str | None
) -> list[StoredLetter]:
    """Return the source's letters with these ids, in any state, or else all its open ones."""
    wanted = LetterFilter([source.id], reason_part=reason)
    if not ids:
        return list(queries.stored(conn, wanted))
    valid = [id for id in ids if id <= LARGEST_ID]
    chosen = [found for found in letters.by_id(conn, valid) if found.source == source.name]
    if unknown := set(ids) - {found.id for found in chosen}:
        remedy = f"List them: thresher dead list {source.name}"
        raise UsageError(f"{source.name} has no dead letter {min(unknown)}. {remedy}")
    return [found for found in chosen if wanted.matches_reason(found.letter.reason)]


def _capture_ids(found: StoredLetter) -> tuple[bytes | None, bytes | None]:
    """Return the id of its page's capture, and of the one that gave a suspect's published value."""
    old = found.letter.suspect.old_capture if found.letter.suspect else None
    return found.capture_id, bytes.fromhex(old) if old else None


def _locate(archive: Archive, capture: Capture | None) -> Row | None:
    if not (capture and capture.body):
        return None
    return {
        "status": capture.status,
        "fetched_at": times.utc(capture.fetched_at),
        "file": archive.locate(capture.body.segment),
        "offset": capture.body.offset,
    }
