"""When a doubt ends. A gap's dead letter remembers how long it has read the same."""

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

_OF_SEVERAL_PAGES = {
    cause.rule.reason
    for cause in Cause
    if cause.rule.covers in ("list", "source")
    or cause in (*LOST_LINKS, Cause.SHORT_PAGE, Cause.FRAME, Cause.STYLED)
}
_OF_THE_SOURCE = {cause.rule.reason for cause in Cause if cause.rule.covers == "source"}


def _is_accepted_for_good(letter: StoredLetter) -> bool:
    return letter.state == "dismissed" and letter.letter.reason in _OF_THE_SOURCE


def _subject(visit: Visit, cause: Cause, detail: str = "") -> bytes:
    if cause.rule.covers == "source":  # one page may show several of these
        return digest("coverage", cause, detail)
    return digest("coverage", cause, visit.job.context_id)


class Beliefs:
    def __init__(self, conn: Connection, source: Source, run: Run) -> None:
        self._run, self._span, self._now = run, source.spec.checks.confirm_after, now(conn)
        if run.options.scheduled:
            self._now -= clock.doubted_seconds(conn)
        self._letters: dict[bytes, list[StoredLetter]] = {}
        for one in dead_letters.of_pages(conn, run.source_id):
            self._letters.setdefault(one.page, []).append(one)

    def failure_of(self, visit: Visit) -> StoredLetter | None:
        found = self._letters.get(visit.job.page, ())
        own = (one for one in found if one.page_kind == visit.job.page_kind)
        return next((one for one in own if one.letter.stage != "coverage"), None)

    def gaps_of(self, visit: Visit) -> set[Cause]:
        """Those that earlier runs found in the page, or in the list that it begins."""
        subjects = {one.subject for one in self._letters.get(visit.job.page, ())}
        return {cause for cause in Cause if _subject(visit, cause) in subjects}

    def pages_with(self, causes: Collection[Cause]) -> list[bytes]:
        """Those in which earlier runs found such a gap."""
        reasons = {cause.rule.reason for cause in causes}
        pages = self._letters.items()
        return [page for page, found in pages if any(o.letter.reason in reasons for o in found)]

    def accepts(self, gap: Gap) -> bool:
        """Whether a gap in the source's rules was dismissed, on whichever page."""
        said = (gap.cause.rule.reason, gap.detail)
        found = filter(_is_accepted_for_good, chain.from_iterable(self._letters.values()))
        return any((one.letter.reason, one.letter.value) == said for one in found)

    def settled(self, visit: Visit, gap: Gap) -> RemovalEvidence | None:
        """Why the page is now taken at its word, if it is."""
        letter = self.failure_of(visit) if gap.is_failure else self._own(visit, gap)
        is_refusal = gap.is_failure and gap.cause != Cause.GONE  # it says nothing of the records
        if letter is None or is_refusal or not gap.cause.rule.believed:
            return None
        if letter.state != "open":
            return RemovalEvidence(letter.state)
        is_a_sighting = letter.run_id != self._run.id and self._run.options.kind != "replay"
        last = self._now if is_a_sighting else min(letter.last_at, self._now)
        has_lasted = last - letter.same_since >= self._span
        is_steady = letter.sightings + is_a_sighting >= CONFIRMING_RUNS and has_lasted
        return (
            RemovalEvidence.CONFIRMED
            if is_steady and gap.cause.rule.believed == "in time"
            else None
        )

    def _own(self, visit: Visit, gap: Gap) -> StoredLetter | None:
        same = (_subject(visit, gap.cause), visit.job.page_kind, gap.detail)
        found = self._letters.get(visit.job.page, ())
        return next(
            (o for o in found if (o.subject, o.page_kind, o.letter.value or "") == same), None
        )


def remedy(gap: Gap) -> str:
    """What would settle it."""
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
    """Open or renew the letter of each gap. A publication closes those of gaps that are over."""
    at, raised = now(conn), []
    for gap in dict.fromkeys((*coverage.gaps, *coverage.believed)):
        if gap.has_its_own_letter:
            visit = visits.by_id(conn, run.id, gap.job)
            capture = visit.extraction_id and visits.capture_of(conn, visit.extraction_id)
            origin = (
                capture.id if capture else None,
                source.extractor_versions[visit.job.page_kind],
            )
            reason, details = gap.cause.rule.reason, (remedy(gap),)
            letter = DeadLetter("coverage", reason, value=gap.detail or None, details=details)
            subject = _subject(visit, gap.cause, gap.detail)
            row = dead_letters.row_for(run, visit.job, letter, subject, origin, at)
            raised.append(row)
    dead_letters.save(conn, raised)
    standing = {(row["page"], row["subject"]) for row in raised}
    believed = {(gap.page, gap.cause.rule.reason) for gap in coverage.believed}
    confirmed, over = [], []
    for one in list(dead_letters.of_pages(conn, run.source_id)):
        if one.letter.stage != "coverage" or _is_accepted_for_good(one):
            continue
        if (one.page, one.subject) in standing:
            is_confirmed = one.state == "open" and (one.page, one.letter.reason) in believed
            confirmed += [one.id] if is_confirmed else []
        elif published and one.run_id <= run.id and _was_reviewed(conn, run, coverage, one):
            over.append(one.id)
    dead_letters.set_state(conn, confirmed, "confirmed")
    dead_letters.set_state(conn, over, "resolved")


def _was_reviewed(conn: Connection, run: Run, coverage: Coverage, letter: StoredLetter) -> bool:
    """A run of a few pages cannot judge a list, nor what a page no longer leads to."""
    if coverage.is_complete:
        return True
    is_read = any(one.extraction_id for one in visits.of_page(conn, run.id, letter.page))
    return is_read and not needs_a_full_run(letter)


def needs_a_full_run(letter: StoredLetter) -> bool:
    return letter.letter.reason in _OF_SEVERAL_PAGES
