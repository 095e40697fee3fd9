"""Report a run's suspect records in its summary, its holds and its dead letters."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import Connection

from thresher.model.extraction import DeadLetter
from thresher.model.ids import digest, shown_key
from thresher.model.run import Run
from thresher.model.summary import Hold, Summary, SuspectExample, SuspectReport
from thresher.model.suspects import Accepted, Evidence, Sign, Suspect
from thresher.model.table import Row
from thresher.publish.checks import Baseline
from thresher.publish.table_stats import MAX_EXAMPLES
from thresher.source.source import Source
from thresher.store import runs, sources
from thresher.store.database import now
from thresher.store.pages import dead_letters, visits
from thresher.store.pages.dead_letters import StoredLetter
from thresher.store.published import history, rollbacks
from thresher.store.published.history import Version

_REMEDY = (
    "If the new value is right, dismiss the dead letter, and the next run or replay publishes it. "
    "If not, mend the source: see `thresher repair`."
)
_REPORTS_SHOWN, _RUNS_SEARCHED = 10, 50


class Withheld(NamedTuple):
    """A suspect record, with the new values that are kept out of the table."""

    version: Version  # that is not published
    row: Row
    suspect: Suspect
    is_new: bool  # it has no dead letter yet


@dataclass
class TableSuspects:
    """The suspect records of one table."""

    records: list[Withheld] = field(default_factory=list)
    are_many: bool = False  # so the run is held, and the draft has their new values
    among: int = 0  # how many records they are counted among
    accepted: set[Evidence] = field(default_factory=set)  # in this run

    @property
    def counted_for_hold(self) -> list[Withheld]:
        """The new suspects, but for values that the site itself says it could not give."""
        new = (record for record in self.records if record.is_new)
        return [record for record in new if record.suspect.evidence[0].sign != Sign.ERRORS]

    @cached_property
    def reports(self) -> list[SuspectReport]:
        """One report for each piece of evidence, that on the most records first."""
        groups: dict[Evidence, list[Withheld]] = defaultdict(list)
        for record in sorted(self.records, key=lambda record: record.version.record_id):
            for evidence in record.suspect.evidence:
                groups[evidence].append(record)
        reports = []
        for evidence, own in sorted(groups.items(), key=lambda group: -len(group[1])):
            count = f"{len(own):,} of {max(self.among, len(own)):,}"
            message = f"{evidence.field}: {count} {evidence.in_words(len(own))}"
            shown = [other for other in own if other.suspect.evidence[0] == evidence][:MAX_EXAMPLES]
            quoted = (evidence.then, evidence.now)
            figures = (evidence.sign.value, message, len(own), list(map(_example, shown)))
            reports.append(SuspectReport(evidence.table, evidence.field, *figures, *quoted))
        return reports


def _example(withheld: Withheld) -> SuspectExample:
    version, suspect = withheld.version, withheld.suspect
    pages = (suspect.old_capture, suspect.new_capture)
    return SuspectExample(
        shown_key(version.key), version.url, suspect.before, suspect.after, *pages
    )


class SuspectDecisions(NamedTuple):
    """What people have said of suspect values, and what they are still to judge."""

    letters: Mapping[tuple[str | None, str | None], StoredLetter]  # by table and key
    accepted: Sequence[Accepted]
    known: Set[Evidence]  # against runs that were held since the last whole publication
    accepts_all: bool  # the run was held for its values, and is now published
    may_hold: bool


def load_decisions(
    conn: Connection, run: Run, overruled: Summary | None
) -> SuspectDecisions | None:
    """Load what people have decided of suspects. Return None before the first publication.

    `overruled` is the summary of a held run that is now being published.
    """
    if rollbacks.latest_active(conn, run.source_id) is None:
        return None
    publication = sources.by_id(conn, run.source_id).publication
    known = dead_letters.of_suspects(conn, run.source_id)
    return SuspectDecisions(
        {(letter.letter.table, letter.letter.key): letter for letter in known},
        Baseline.decode(history.baseline_of(conn, publication)).accepted,
        set(_evidence_of_held_runs(conn, run)),
        accepts_all=any(hold.doubts_values for hold in overruled.checks) if overruled else False,
        may_hold=overruled is None,
    )


def _evidence_of_held_runs(conn: Connection, run: Run) -> Iterator[Evidence]:
    """Yield the evidence against recent unpublished runs, if this run reads only some pages.

    Such a run must not slip through with what a whole one was held for.
    """
    if run.options.covers_the_site and not run.options.only_due:
        return
    for earlier in runs.newest_first(conn, run.source_id, _RUNS_SEARCHED, before=run.id):
        summary = earlier.summary
        if summary and summary.published and earlier.options.covers_the_site:
            return
        for report in summary.suspects if summary and not summary.published else ():
            yield Evidence(report.table, report.field, Sign(report.sign), report.then, report.now)


def add_to_summary(tables: Mapping[str, TableSuspects], summary: Summary) -> None:
    """Add the evidence to the summary, and count the letters unless the run is to be held."""
    for suspects in tables.values():
        summary.suspects += suspects.reports
    summary.suspects = sorted(summary.suspects, key=lambda report: -report.records)[:_REPORTS_SHOWN]
    if not any(suspects.are_many for suspects in tables.values()):
        summary.withheld = sum(len(suspects.records) for suspects in tables.values())
        summary.dead_letters += summary.withheld


def holds(tables: Mapping[str, TableSuspects], *, at_any_size: bool) -> Iterator[Hold]:
    """Yield a hold for each suspect field of a table that has many suspects."""
    for table, suspects in tables.items():
        is_held = suspects.are_many or (at_any_size and suspects.counted_for_hold)
        reports = suspects.reports if is_held else []
        largest = {report.field: report for report in reversed(reports)}
        for report in reports:
            if largest[report.field] is report:
                share = report.records / max(suspects.among, report.records)
                urls = list(dict.fromkeys(example.url for example in report.examples))
                yield Hold("suspect", report.message, table, report.field, 0, share, None, urls)


def file_letters(
    conn: Connection, source: Source, run: Run, tables: Mapping[str, TableSuspects]
) -> None:
    """Open or renew the letter of each record that a publication withholds, and close the rest."""
    withheld = {
        (table, record.version.key): record
        for table, own in tables.items()
        for record in own.records
    }
    jobs = visits.readers(
        conn, run.id, {record.version.extraction_id for record in withheld.values()}
    )
    at, raised = now(conn), {}
    for (table, key), entry in withheld.items():
        if job := jobs.get(entry.version.extraction_id):
            capture = entry.suspect.new_capture
            origin = (
                bytes.fromhex(capture) if capture else None,
                source.extractor_versions[job.page_kind],
            )
            subject = digest("suspect", table, key)
            raised[table, key] = dead_letters.row_for(
                run, job, _letter(table, entry), subject, origin, at
            )
    resolved = []
    for letter in dead_letters.of_suspects(conn, run.source_id):
        record = (letter.letter.table or "", letter.letter.key or "")
        row = raised.get(record)
        has_moved = row and (row["page"], row["page_kind"]) != (letter.page, letter.page_kind)
        # One that was dismissed, and is withheld all the same, has a further fault.
        is_anew = has_moved or (row and letter.state != "open")
        resolved += [letter.id] if is_anew or record not in withheld else []
    dead_letters.set_state(conn, resolved, "resolved")
    dead_letters.save(conn, list(raised.values()))


def _letter(table: str, withheld: Withheld) -> DeadLetter:
    suspect, (first, *others) = withheld.suspect, withheld.suspect.evidence
    return DeadLetter(
        "suspect",
        first.reason,
        first.field,
        suspect.after,
        table,
        withheld.version.key,
        row=withheld.row,
        details=(*(evidence.reason for evidence in others), _REMEDY),
        suspect=suspect,
    )
