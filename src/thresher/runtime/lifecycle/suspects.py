"""A run's suspect records, as its summary, its holds and its dead letters tell of them."""

from collections.abc import Iterator

from sqlalchemy import Connection

from thresher.model.extraction import DeadLetter
from thresher.model.ids import digest
from thresher.model.run import Run
from thresher.model.summary import Hold, Summary
from thresher.model.suspects import Evidence, Sign
from thresher.publish.checks import Baseline
from thresher.publish.publication import Draft
from thresher.publish.suspects import Withheld
from thresher.publish.withholding import Decisions
from thresher.source.source import Source
from thresher.store import runs, sources
from thresher.store.database import now
from thresher.store.pages import dead_letters, visits
from thresher.store.published import history, undoing

REMEDY = (
    "If the new value is right, dismiss the dead letter, and the next run or replay publishes it. "
    "If not, mend the source: see `thresher repair`."
)
_REPORTS_SHOWN, _RUNS_SEARCHED = 10, 50


def decisions(conn: Connection, run: Run, overruled: Summary | None) -> Decisions | None:
    """Return None for a source's first publication. `overruled` is a held run's summary."""
    if undoing.latest(conn, run.source_id) is None:
        return None
    publication = sources.by_id(conn, run.source_id).publication
    known = dead_letters.of_suspects(conn, run.source_id)
    return Decisions(
        {(one.letter.table, one.letter.key): one for one in known},
        Baseline.decode(history.baseline_of(conn, publication)).accepted,
        set(_held_against(conn, run)),
        accepts_all=any(hold.doubts_values for hold in overruled.checks) if overruled else False,
        may_hold=overruled is None,
    )


def _held_against(conn: Connection, run: Run) -> Iterator[Evidence]:
    """A run of a few pages must not slip through with what a whole one was held for."""
    if run.options.covers_the_site and not run.options.only_due:
        return
    for earlier in runs.newest_first(conn, run.source_id, _RUNS_SEARCHED, before=run.id):
        summary = earlier.summary
        if summary and summary.published and earlier.options.covers_the_site:
            return
        for one in summary.suspects if summary and not summary.published else ():
            yield Evidence(one.table, one.field, Sign(one.sign), one.then, one.now)


def describe(draft: Draft, summary: Summary) -> None:
    """Add the evidence to the summary, and count the letters unless the run is to be held."""
    for suspects in draft.suspects.values():
        summary.suspects += suspects.reports
    summary.suspects = sorted(summary.suspects, key=lambda one: -one.records)[:_REPORTS_SHOWN]
    if not any(suspects.are_many for suspects in draft.suspects.values()):
        summary.withheld = sum(len(suspects.records) for suspects in draft.suspects.values())
        summary.dead_letters += summary.withheld


def holds(draft: Draft, *, at_any_size: bool) -> Iterator[Hold]:
    """Yield one for each suspect field of a table that has many suspects."""
    for table, suspects in draft.suspects.items():
        is_held = suspects.are_many or (at_any_size and suspects.alarming)
        reports = suspects.reports if is_held else []
        largest = {one.field: one for one in reversed(reports)}
        for one in (one for one in reports if largest[one.field] is one):
            share = one.records / max(suspects.among, one.records)
            urls = list(dict.fromkeys(example.url for example in one.examples))
            yield Hold("suspect", one.message, table, one.field, 0, share, None, urls)


def file_letters(conn: Connection, source: Source, run: Run, draft: Draft) -> None:
    """Open or renew the letter of each record that a publication withholds, and close the rest."""
    withheld = {
        (table, one.version.key): one
        for table, own in draft.suspects.items()
        for one in own.records
    }
    jobs = visits.readers(conn, run.id, {one.version.extraction_id for one in withheld.values()})
    at, raised = now(conn), {}
    for (table, key), one in withheld.items():
        if job := jobs.get(one.version.extraction_id):
            capture = one.suspect.new_capture
            origin = (
                bytes.fromhex(capture) if capture else None,
                source.extractor_versions[job.page_kind],
            )
            subject = digest("suspect", table, key)
            raised[table, key] = dead_letters.row_for(
                run, job, _letter(table, one), subject, origin, at
            )
    over = []
    for letter in dead_letters.of_suspects(conn, run.source_id):
        record = (letter.letter.table or "", letter.letter.key or "")
        row = raised.get(record)
        has_moved = row and (row["page"], row["page_kind"]) != (letter.page, letter.page_kind)
        # One that was dismissed, and is withheld all the same, has a further fault.
        is_anew = has_moved or (row and letter.state != "open")
        over += [letter.id] if is_anew or record not in withheld else []
    dead_letters.set_state(conn, over, "resolved")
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
        details=(*(evidence.reason for evidence in others), REMEDY),
        suspect=suspect,
    )
