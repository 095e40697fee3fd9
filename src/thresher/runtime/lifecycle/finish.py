"""Finish a run whose jobs are done: review it, check it, and publish it or hold it."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection

from thresher.archive.captures import Archive
from thresher.model import events
from thresher.model.coverage import Coverage
from thresher.model.run import Run
from thresher.model.summary import Summary
from thresher.publish import publication, sharing, suspects
from thresher.publish.coverage import gap_letters, reports, source_gaps
from thresher.publish.coverage.review import review
from thresher.publish.publication import Draft, DraftWriter, OnChange
from thresher.runtime.lifecycle import advice, source_state, summaries
from thresher.runtime.lifecycle.holds import RunChecks
from thresher.source.source import Source
from thresher.store import runs, sources
from thresher.store.database import Database
from thresher.store.outbox import producer
from thresher.store.pages import dead_letters
from thresher.store.published import history
from thresher.store.sources import StoredSource


@dataclass(frozen=True)
class Preview:
    """Callbacks that are shown what a run would publish, before it does."""

    on_change: OnChange | None = None
    on_draft: Callable[[Database, StoredSource], None] | None = None


def finish_run(
    database: Database,
    archive: Archive,
    source: Source,
    run: Run,
    preview: Preview,
    *,
    overruled: Summary | None = None,
) -> Summary | None:
    """End a run and return its summary, or return None if it has been given more to do.

    After None, call it again once the new jobs are done. `overruled` is the summary of a held run
    that a person is publishing, so that its checks do not hold it again.
    """
    coverage = review(database, archive, source, run, has_workers=not overruled)
    if coverage is None:
        return None
    with database.read() as conn:
        summary = summaries.summary_so_far(conn, source.name, run)
        rows = summaries.add_counts(conn, source, run, summary)
        valid = sum(counts.valid for counts in rows.values())
        refusal = summaries.reason_not_to_publish(conn, source, run, summary, valid)
    draft = run_checks = None
    if not refusal:
        draft = _write_draft(database, archive, source, run, summary, coverage, preview, overruled)
        with database.read() as conn:
            run_checks = RunChecks(conn, source, run, draft)
            source_gaps.add_key_gaps(conn, source, run, draft, coverage)
        summary.checks = run_checks.holds()
    with database.read() as conn:
        reports.add_to_summary(conn, source, run, coverage, draft, summary)
        summary.notes += advice.notes(conn, archive, source, run, draft)
    if refusal:
        summary.notes.append(f"{refusal}, so nothing is published and the last table stands.")
    with database.write() as conn:
        at = runs.renew_lease(conn, run)
        summary.seconds = round(max(at - run.started_at, 0), 3)
        if run.options.dry_run:
            summaries.set_status(summary, coverage, bool(refusal))
            erase_dry_run(conn, run)
            return summary
        if run_checks and not overruled and run_checks.request_more_pages(conn, at):
            history.undo_unfinished(conn, run.source_id)
            return None
        if overruled:
            summary.seconds, summary.checks = overruled.seconds, overruled.checks
            summary.resumed, summary.decision = overruled.resumed, "published"
            summary.suspects = summary.suspects or overruled.suspects
            source_state.set_quarantine(conn, run.source_id, None)
        elif draft:
            summary.checks += source_state.holds(conn, run, summary)
            summary.held = bool(summary.checks)
        if summary.held:
            summary.withheld = 0
            history.undo_unfinished(conn, run.source_id)
        elif draft and run_checks:
            run_checks.save_baseline(conn, rows)
            summary.notes += publication.make_visible(conn, source, run, draft)
            suspects.file_letters(conn, source, run, draft.suspects)
            summary.published = True
        _close(conn, source, run, summary, coverage, refused=bool(refusal))
    if summary.published:
        summary.notes += sharing.refresh(database, run.source_id)
    return summary


def _write_draft(
    database: Database,
    archive: Archive,
    source: Source,
    run: Run,
    summary: Summary,
    coverage: Coverage,
    preview: Preview,
    overruled: Summary | None,
) -> Draft:
    with database.read() as conn:
        decisions = suspects.load_decisions(conn, run, overruled)
    writer = DraftWriter(database, archive, source, run, decisions)
    draft = writer.write(coverage, preview.on_change)
    suspects.add_to_summary(draft.suspects, summary)
    for name in ("created", "updated", "unchanged", "duplicate", "removed"):
        setattr(summary.records, name, draft.counts[name])
    summary.kept, summary.conflicts = draft.counts["kept"], draft.counts["conflicts"]
    summary.tables, summary.in_doubt = draft.tables, draft.counts["in_doubt"]
    if preview.on_draft:
        preview.on_draft(database, StoredSource(run.source_id, source.name, None, None, draft.id))
    return draft


def _close(
    conn: Connection,
    source: Source,
    run: Run,
    summary: Summary,
    coverage: Coverage,
    *,
    refused: bool,
) -> None:
    """File the run's dead letters, update its source's state, and store its summary."""
    is_whole = summary.published and coverage.is_complete
    if summary.published:
        dead_letters.close_mended(conn, run)
        dead_letters.close_outdated(conn, run, list(source.extractor_versions))
    if is_whole and source.spec.mode == "snapshot":
        dead_letters.close_unreachable(conn, run)
    gap_letters.file_letters(conn, source, run, coverage, published=summary.published)
    summary.dead_letters = dead_letters.count_open(conn, run.source_id, run.id)
    summaries.set_status(summary, coverage, refused)
    source_state.after_run(conn, source, run, summary)
    runs.end(conn, run.id, summary, complete=is_whole and run.options.kind == "full")
    producer.emit(conn, run.source_id, run.id, events.RUN_ENDED, summary)
    source_state.announce_health(conn, run.source_id, run.id)


def erase_dry_run(conn: Connection, run: Run) -> None:
    """Delete all that a dry run stored, and its source too if that has never really run."""
    history.undo_unfinished(conn, run.source_id)
    runs.erase(conn, run.id)
    sources.delete_if_never_run(conn, run.source_id)
