"""Dead letters a group or a page at a time. What is done with them is in `api.dead`."""

from dataclasses import dataclass, replace
from datetime import datetime

import msgspec
from sqlalchemy import Connection

from thresher.api import dead_letters
from thresher.model.table import Row
from thresher.queries import times
from thresher.store import sources
from thresher.store.pages import dead_letters as letters
from thresher.store.pages import staging
from thresher.store.pages.dead_letters import StoredLetter
from thresher.store.queue import frontier
from thresher.store.reporting import letter_lists
from thresher.store.reporting.letter_lists import Which


@dataclass(frozen=True)
class LetterEvidence:
    field: str
    sign: str
    reason: str


@dataclass(frozen=True)
class LetterSuspect:
    evidence: list[LetterEvidence]
    """One for each suspect field. The values and the pages are those of the first."""
    before: str | None
    """None for a new record."""
    after: str
    old_capture: str | None
    new_capture: str | None


@dataclass(frozen=True)
class Letter:
    """As `thresher dead list --json` gives it."""

    id: int
    stage: str
    url: str
    reason: str
    field: str | None
    value: str | None
    source: str
    state: str
    page: str
    input: Row | None
    table: str | None
    key: object
    row_number: int | None
    run: int
    first_at: datetime
    last_at: datetime
    suspect: LetterSuspect | None


@dataclass(frozen=True)
class Letters:
    items: list[Letter]
    total: int
    next: int | None


@dataclass(frozen=True)
class LetterGroup:
    source: str
    stage: str
    reason: str
    count: int
    last_at: datetime | None
    example: Letter


@dataclass(frozen=True)
class LetterGroups:
    items: list[LetterGroup]
    total: int
    """Of letters."""
    next: int | None


@dataclass(frozen=True)
class LetterAttempt:
    at: datetime | None
    outcome: str
    status: int | None
    level: str | None
    credits: int
    errors: list[str]


@dataclass(frozen=True)
class LetterInFull:
    letter: Letter
    row: Row | None
    """The fields that could be read."""
    details: list[str]
    attempts: list[LetterAttempt]
    capture: str | None
    next_alike: int | None
    """The next open letter with the same reason."""


def groups(conn: Connection, which: Which, offset: int, limit: int) -> LetterGroups:
    found = letter_lists.groups(conn, which, offset, limit + 1)
    first = {one.id: _shown(one) for one in letters.by_id(conn, [g.first_id for g in found])}
    items = [
        LetterGroup(
            example.source, one.stage, one.reason, one.size, times.utc(one.last_at), example
        )
        for one in found[:limit]
        if (example := first.get(one.first_id))
    ]
    onward = offset + limit if found[limit:] else None
    return LetterGroups(items, letter_lists.count(conn, which), onward)


def page(conn: Connection, which: Which, after: int, limit: int) -> Letters:
    ids = letter_lists.ids(conn, which, after, limit + 1)
    items = [_shown(one) for one in letters.by_id(conn, ids[:limit])]
    return Letters(items, letter_lists.count(conn, which), ids[limit - 1] if ids[limit:] else None)


def in_full(conn: Connection, id: int) -> LetterInFull | None:
    """Not one of someone's saved pages."""
    one = next(iter(letters.by_id(conn, [id])), None)
    source = sources.find(conn, one.source) if one else None
    if not (one and source and source.revision):
        return None
    attempts = [
        LetterAttempt(times.utc(attempt.pop("at")), **attempt)
        for attempt in frontier.attempts_of(conn, one.job_id)
    ]
    capture = staging.capture(conn, one.capture_id) if one.capture_id else None
    alike = Which([source.id], "open", one.letter.stage, one.letter.reason)
    return LetterInFull(
        _shown(one),
        one.letter.row,
        list(one.letter.details),
        attempts,
        capture.id.hex() if capture and capture.body else None,
        next(iter(letter_lists.ids(conn, alike, id, 1)), None),
    )


def _shown(one: StoredLetter) -> Letter:
    return from_row(dead_letters.letter_as_row(one))


def from_row(row: Row) -> Letter:
    suspect = msgspec.convert(row["suspect"], LetterSuspect) if row["suspect"] else None
    return replace(Letter(**row), suspect=suspect)
