"""The dead letters of gaps. They remember how long a gap has lasted, and so when a doubt ends."""

from collections.abc import Collection
from itertools import chain

from sqlalchemy import Connection

from thresher.model.coverage import LOST_LINKS, Cause, Coverage, Gap, RemovalEvidence
from thresher.model.extraction import DeadLetter
from thresher.model.ids import digest
from thresher.model.run import Run
from thresher.source.checks import CONFIRMING_RUNS
from thresher.source.source import Source
from thresher.store import clock
from thresher.store.database import now
from thresher.store.pages import dead_letters, visits
from thresher.store.pages.dead_letters import StoredLetter
from thresher.store.pages.visits import Visit
from thresher.store.published import extractions

_NEED_A_FULL_RUN = {
    *(cause for cause in Cause if cause.rule.covers in ("list", "source")),
    *LOST_LINKS,
    Cause.SHORT_PAGE,
    Cause.FRAME,
    Cause.STYLED,
}


def _cause(letter: StoredLetter) -> Cause | None:
    return Cause.from_reason(letter.letter.reason)


def _is_dismissed_source_gap(letter: StoredLetter) -> bool:
    cause = _cause(letter)
    return letter.state == "dismissed" and cause is not None and cause.rule.covers == "source"


def _reports(letter: StoredLetter, gap: Gap) -> bool:
    return _cause(letter) == gap.cause and letter.letter.value == gap.detail


def _subject(visit: Visit, cause: Cause, detail: str = "") -> bytes:
    """Return the id by which the letter of a gap is found again in later runs."""
    if cause.rule.covers == "source":  # one page may show several of these
        return digest("coverage", cause, detail)
    return digest("coverage", cause, visit.job.context_id)


class GapLetters:
    """The letters that earlier runs left on a source's pages."""

    def __init__(self, conn: Connection, source: Source, run: Run) -> None:
        self._run, self._span, self._now = run, source.spec.checks.confirm_after, now(conn)
        if run.options.scheduled:
            self._now -= clock.doubted_seconds(conn)
        self._letters: dict[bytes, list[StoredLetter]] = {}
        for letter in dead_letters.of_pages(conn, run.source_id):
            self._letters.setdefault(letter.page, []).append(letter)

    def failure_of(self, visit: Visit) -> StoredLetter | None:
        """Return the letter of the page's own failure, as opposed to that of a gap."""
        found = self._letters.get(visit.job.page, ())
        own = (letter for letter in found if letter.page_kind == visit.job.page_kind)
        return next((letter for letter in own if letter.letter.stage != "coverage"), None)

    def earlier_causes(self, visit: Visit) -> set[Cause]:
        """Return the causes of earlier runs' gaps in the page, or in the list that it begins."""
        subjects = {letter.subject for letter in self._letters.get(visit.job.page, ())}
        return {cause for cause in Cause if _subject(visit, cause) in subjects}

    def pages_with(self, causes: Collection[Cause]) -> list[bytes]:
        """Return the pages in which earlier runs found a gap with one of these causes."""
        pages = self._letters.items()
        return [page for page, found in pages if any(_cause(letter) in causes for letter in found)]

    def is_accepted(self, gap: Gap) -> bool:
        """Return True if this gap in the source's rules was dismissed, on whichever page."""
        found = filter(_is_dismissed_source_gap, chain.from_iterable(self._letters.values()))
        return any(_reports(letter, gap) for letter in found)

    def has_letter(self, gap: Gap) -> bool:
        """Return True if the gap's page has a letter with the same cause and detail."""
        return any(_reports(letter, gap) for letter in self._letters.get(gap.page, ()))

    def why_believed(self, visit: Visit, gap: Gap) -> RemovalEvidence | None:
        """Return why the site is believed in spite of a gap, or None while the doubt lasts."""
        letter = self.failure_of(visit) if gap.is_failure else self._letter_of(visit, gap)
        is_refusal = gap.is_failure and gap.cause != Cause.GONE  # it says nothing of the records
        if letter is None or is_refusal or not gap.cause.rule.believed:
            return None
        if letter.state != "open":
            return RemovalEvidence(letter.state)
        is_a_sighting = letter.run_id != self._run.id and self._run.options.kind != "replay"
        last = self._now if is_a_sighting else min(letter.last_at, self._now)
        has_lasted = last - letter.same_since >= self._span
        is_steady = letter.sightings + is_a_sighting >= CONFIRMING_RUNS and has_lasted
        is_confirmed = is_steady and gap.cause.rule.believed == "in time"
        return RemovalEvidence.CONFIRMED if is_confirmed else None

    def _letter_of(self, visit: Visit, gap: Gap) -> StoredLetter | None:
        same = (_subject(visit, gap.cause), visit.job.page_kind, gap.detail)
        for letter in self._letters.get(visit.job.page, ()):
            if (letter.subject, letter.page_kind, letter.letter.value or "") == same:
                return letter
        return None


def remedy(gap: Gap) -> str:
    """Return the sentences that tell a user how to end a gap."""
    rule = gap.cause.rule
    if rule.believed is None:
        return f"{rule.remedy}."
    in_time = (
        f", or once it has read the same in {CONFIRMING_RUNS} runs over `checks.confirm_after`"
    )
    later = in_time if rule.believed == "in time" else ""
    return f"{rule.remedy}. The site is believed if you dismiss the dead letter{later}."


def file_letters(
    conn: Connection, source: Source, run: Run, coverage: Coverage, *, published: bool
) -> None:
    """Open or renew the letter of each gap. If the run is published, close those that are over."""
    at, raised = now(conn), []
    for gap in dict.fromkeys((*coverage.gaps, *coverage.believed)):
        if gap.has_its_own_letter:
            visit = visits.by_id(conn, run.id, gap.job)
            capture = extractions.capture_of(conn, visit.extraction_id)
            origin = (
                capture.id if capture else None,
                source.extractor_versions[visit.job.page_kind],
            )
            reason, details = gap.cause.rule.reason, (remedy(gap),)
            letter = DeadLetter("coverage", reason, value=gap.detail or None, details=details)
            subject = _subject(visit, gap.cause, gap.detail)
            raised.append(dead_letters.row_for(run, visit.job, letter, subject, origin, at))
    dead_letters.save(conn, raised)
    current = {(row["page"], row["subject"]) for row in raised}
    believed = {(gap.page, gap.cause) for gap in coverage.believed}
    confirmed, resolved = [], []
    for stored in list(dead_letters.of_pages(conn, run.source_id)):
        if stored.letter.stage != "coverage" or _is_dismissed_source_gap(stored):
            continue
        if (stored.page, stored.subject) in current:
            is_confirmed = stored.state == "open" and (stored.page, _cause(stored)) in believed
            confirmed += [stored.id] if is_confirmed else []
        elif published and stored.run_id <= run.id and _was_reviewed(conn, run, coverage, stored):
            resolved.append(stored.id)
    dead_letters.set_state(conn, confirmed, "confirmed")
    dead_letters.set_state(conn, resolved, "resolved")


def _was_reviewed(conn: Connection, run: Run, coverage: Coverage, letter: StoredLetter) -> bool:
    """Return True if the run would have found the letter's gap, were it still there."""
    if coverage.is_complete:
        return True
    is_read = any(visit.extraction_id for visit in visits.of_page(conn, run.id, letter.page))
    return is_read and not needs_a_full_run(letter)


def needs_a_full_run(letter: StoredLetter) -> bool:
    """Return True if the letter is about several pages, so that a smaller run cannot close it."""
    return _cause(letter) in _NEED_A_FULL_RUN
