"""Dead letters: one filter for listing, grouping, counting, retrying and dismissing them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, func, select

from thresher.model.context import Context
from thresher.model.errors import plural
from thresher.model.ids import shown_key
from thresher.model.limits import LARGEST_ID
from thresher.model.suspects import Suspect
from thresher.model.table import Row
from thresher.queries import captures, jobs, times
from thresher.queries.filters import CountedPage
from thresher.queries.gaps import GapFinder
from thresher.queries.jobs import Attempt
from thresher.store import sources
from thresher.store.database import batches
from thresher.store.pages import dead_letters as store
from thresher.store.pages.dead_letters import StoredLetter
from thresher.store.schema import dead_letters
from thresher.store.sources import StoredSource

LetterState = Literal["open", "dismissed", "confirmed", "resolved"]

_BELIEVES = "the next full run believes the site, and removes the records that were kept in doubt"
_ACCEPTS = "the new values are accepted, and the next run or replay publishes them"


class LetterFilter(NamedTuple):
    """Which letters. A value of None does not narrow the choice."""

    source_ids: Collection[int]
    state: LetterState | None = "open"
    stage: str | None = None
    reason: str | None = None
    """The whole reason, which names a group: "price: missing" is not "old_price: missing"."""
    reason_part: str | None = None
    """Text within the reason, in any case, as `--reason` takes it."""

    def matches_reason(self, reason: str) -> bool:
        """Return True if a letter with this reason passes `reason_part`."""
        return self.reason_part is None or self.reason_part.casefold() in reason.casefold()

    def conditions(self) -> list[Any]:
        """Return the rest of the filter as SQL, which can fold the case of ASCII only."""
        given = {"state": self.state, "stage": self.stage, "reason": self.reason}
        equal = (
            dead_letters.c[name] == value for name, value in given.items() if value is not None
        )
        return [dead_letters.c.source_id.in_(self.source_ids), *equal]


@dataclass(frozen=True)
class LetterEvidence:
    """Why the new value of one field is suspect."""

    field: str
    sign: str
    reason: str


@dataclass(frozen=True)
class LetterSuspect:
    """The published value and the new one, of a record that is withheld."""

    evidence: list[LetterEvidence]
    """One for each suspect field. The values and the pages are those of the first."""
    before: str | None
    """None for a new record."""
    after: str
    old_capture: str | None
    new_capture: str | None


@dataclass(frozen=True)
class Letter:
    """A page or a row that failed, with the reason."""

    id: int
    stage: str
    url: str
    request: str | None
    """The method and what was sent, if the URL does not say it all."""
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
    mended_by: int | None
    """The run that has since read the page without this fault, and is not published."""


@dataclass(frozen=True)
class LetterGroup:
    """The letters that share a source, a stage and a reason."""

    source: str
    stage: str
    reason: str
    count: int
    last_at: datetime | None
    example: Letter


@dataclass(frozen=True)
class LetterDetail:
    """A letter with what could be read of its row, its job's attempts and its page."""

    letter: Letter
    row: Row | None
    details: list[str]
    attempts: list[Attempt]
    capture: str | None
    next_alike: int | None
    """The next open letter with the same reason."""
    screenshot: str | None
    """The capture that shows the page when a step failed, as a PNG."""


class Dismissal(NamedTuple):
    """What the dismissal of some letters does."""

    letters: int
    gaps: int  # the site is then believed
    suspects: int  # their new values are then accepted

    def in_words(self) -> Iterator[str]:
        """Yield a sentence on what was dismissed, and then one on each consequence."""
        yield f"Dismissed {plural(self.letters, 'dead letter')}."
        if self.gaps:
            yield f"For {plural(self.gaps, 'gap')}, {_BELIEVES}."
        if self.suspects:
            yield f"For {plural(self.suspects, 'suspect record')}, {_ACCEPTS}."


def ids(
    conn: Connection, wanted: LetterFilter, after: int = 0, limit: int | None = None
) -> list[int]:
    """Return the ids of the letters that pass the filter, oldest first."""
    own = dead_letters.c
    query = select(own.id, own.reason).where(*wanted.conditions(), own.id > after).order_by(own.id)
    rows = conn.execute(query.limit(None if wanted.reason_part else limit))
    return [id for id, reason in rows if wanted.matches_reason(reason)][:limit]


def stored(conn: Connection, wanted: LetterFilter) -> Iterator[StoredLetter]:
    """Yield the letters that pass the filter as they are stored, oldest first."""
    for some in batches(ids(conn, wanted)):
        yield from store.by_id(conn, some)


def count(conn: Connection, wanted: LetterFilter) -> int:
    """Count the letters that pass the filter."""
    reason = dead_letters.c.reason
    sizes = select(reason, func.count()).where(*wanted.conditions()).group_by(reason)
    return sum(size for text, size in conn.execute(sizes) if wanted.matches_reason(text))


def list_letters(
    conn: Connection, wanted: LetterFilter, after: int, limit: int
) -> CountedPage[Letter]:
    """Return a page of the letters that pass the filter, oldest first."""
    found = ids(conn, wanted, after, limit + 1)
    onward = found[limit - 1] if found[limit:] else None
    return CountedPage(by_id(conn, found[:limit]), count(conn, wanted), onward)


def list_groups(
    conn: Connection, wanted: LetterFilter, offset: int, limit: int
) -> CountedPage[LetterGroup]:
    """Return a page of the groups of the letters that pass the filter, the largest first.

    Its total counts letters, not groups.
    """
    own = dead_letters.c
    size, first = func.count().label("size"), func.min(own.id).label("first")
    query = select(own.reason, size, first, func.max(own.last_at).label("last_at"))
    query = query.where(*wanted.conditions()).group_by(own.source_id, own.stage, own.reason)
    rows = conn.execute(query.order_by(size.desc(), first))
    groups = [row for row in rows if wanted.matches_reason(row.reason)]
    shown = groups[offset : offset + limit]
    examples = {letter.id: letter for letter in by_id(conn, [row.first for row in shown])}
    items = [
        LetterGroup(
            letter.source, letter.stage, row.reason, row.size, times.utc(row.last_at), letter
        )
        for row in shown
        if (letter := examples.get(row.first))
    ]
    onward = offset + limit if groups[offset + limit :] else None
    return CountedPage(items, sum(row.size for row in groups), onward)


def by_id(conn: Connection, ids: Collection[int]) -> list[Letter]:
    """Return those of the letters that exist."""
    return list(map(from_stored, store.by_id(conn, ids)))


def of_page(conn: Connection, source_id: int, page: bytes, most: int) -> list[Letter]:
    """Return some of a page's letters. Where there are too many, the open ones are kept."""
    own = dead_letters.c
    query = select(own.id).where(own.source_id == source_id, own.page == page)
    return by_id(conn, conn.scalars(query.order_by(own.state != "open", own.id).limit(most)).all())


def find_stored(conn: Connection, id: int) -> StoredLetter | None:
    """Return a letter as it is stored, or None if there is none with that id."""
    return next(iter(store.by_id(conn, [id])), None) if id <= LARGEST_ID else None


def get_letter(conn: Connection, id: int) -> LetterDetail | None:
    """Return a letter in full, or None if there is none, or it is of someone's saved pages."""
    found = find_stored(conn, id)
    source = sources.find(conn, found.source) if found else None
    return detail_of(conn, source.id, found) if found and source and source.revision else None


def detail_of(conn: Connection, source_id: int, found: StoredLetter) -> LetterDetail:
    """Return a stored letter in full."""
    capture = captures.archived(conn, found.capture_id)
    alike = LetterFilter([source_id], "open", found.letter.stage, found.letter.reason)
    return LetterDetail(
        from_stored(found),
        found.letter.row,
        list(found.letter.details),
        jobs.attempts_of(conn, found.job_id),
        capture.id.hex() if capture and not capture.is_screenshot else None,
        next(iter(ids(conn, alike, found.id, 1)), None),
        capture.id.hex() if capture and capture.is_screenshot else None,
    )


def withholding(conn: Connection, source_id: int, table: str, key: str) -> Letter | None:
    """Return the letter that keeps a record's new values out of its table, if one does."""
    for found in list(store.of_suspects(conn, source_id)):
        if (found.letter.table, found.letter.key) == (table, key):
            return from_stored(found)
    return None


def dismissal_of(
    conn: Connection, source: StoredSource, letters: Collection[StoredLetter]
) -> Dismissal:
    """Count these open letters, and the gaps and suspects that they stand for."""
    stages = {found.id: found.letter.stage for found in letters}
    gaps = stages.keys() & GapFinder(conn, source).believed_if_dismissed()
    return Dismissal(len(stages), len(gaps), sum(stage == "suspect" for stage in stages.values()))


def from_stored(found: StoredLetter) -> Letter:
    """Make the letter that users see from the stored one."""
    letter = found.letter
    return Letter(
        id=found.id,
        stage=letter.stage,
        url=found.url,
        request=found.request.summary() if found.request else None,
        reason=letter.reason,
        field=letter.field,
        value=letter.value,
        source=found.source,
        state=found.state,
        page=found.page_kind,
        input=Context.decode(found.context).variables or None,
        table=letter.table,
        key=shown_key(letter.key) if letter.key else None,
        row_number=letter.row_number,
        run=found.run_id,
        first_at=times.utc(found.first_at),
        last_at=times.utc(found.last_at),
        suspect=_suspect(letter.suspect) if letter.suspect else None,
        mended_by=found.mended_run if found.state == "open" else None,
    )


def _suspect(suspect: Suspect) -> LetterSuspect:
    evidence = [
        LetterEvidence(item.field, item.sign.value, item.reason) for item in suspect.evidence
    ]
    values = (suspect.before, suspect.after, suspect.old_capture, suspect.new_capture)
    return LetterSuspect(evidence, *values)
