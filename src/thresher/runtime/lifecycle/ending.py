"""End a run whose work is done: count it, judge it, and publish it or not."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection

from thresher.archive.captures import Archive
from thresher.model import events
from thresher.model.coverage import Coverage
from thresher.model.reasons import LOGIN_FAILED, is_block
from thresher.model.run import Run
from thresher.model.summary import Summary
from thresher.publish import publication, sharing
from thresher.publish.coverage import beliefs, reporting
from thresher.publish.coverage.review import review
from thresher.publish.publication import Draft, DraftWriter, OnChange
from thresher.runtime.lifecycle import advice, source_state, suspects
from thresher.runtime.lifecycle.beginning import summary_so_far
from thresher.runtime.lifecycle.checking import Checking
from thresher.source.source import Source
from thresher.store import runs, sources
from thresher.store.database import Database
from thresher.store.outbox import journal
from thresher.store.pages import dead_letters, recrawl, run_counts
from thresher.store.published import history
from thresher.store.queue import host_leases
from thresher.store.sources import StoredSource

_REASONS_SHOWN = 10


@dataclass(frozen=True)
class Preview:
    """Ways to see what a run would publish, before it does."""

    on_change: OnChange | None = None
    on_draft: Callable[[Database, StoredSource], None] | None = None


def end(
    database: Database,
    archive: Archive,
    source: Source,
    run: Run,
    preview: Preview,
    *,
    overruled: Summary | None = None,
) -> Summary | None:
    """None if the run has more to do first. `overruled` is a held run's summary."""
    coverage = review(database, archive, source, run, has_workers=not overruled)
    if coverage is None:
        return None
    with database.read() as conn:
        summary = summary_so_far(conn, source.name, run)
        rows = _count(conn, source, run, summary)
        refusal = _refusal(conn, source, run, summary, sum(one.valid for one in rows.values()))
    draft = checking = None
    if not refusal:
        draft = _write_draft(database, archive, source, run, summary, coverage, preview, overruled)
        with database.read() as conn:
            checking = Checking(conn, source, run, draft)
            reporting.add_key_gaps(conn, source, run, draft, coverage)
        summary.checks = checking.holds()
    with database.read() as conn:
        reporting.describe(conn, source, run, coverage, draft, summary)
        summary.notes += advice.notes(conn, archive, source, run)
    if refusal:
        summary.notes.append(f"{refusal}, so nothing is published and the last table stands.")
    with database.write() as conn:
        at = runs.hold(conn, run)
        summary.seconds = round(max(at - run.started_at, 0), 3)
        if run.options.dry_run:
            _judge(summary, coverage, bool(refusal))
            erase_dry_run(conn, run)
            return summary
        if checking and not overruled and checking.widen(conn, at):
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
        elif draft and checking:
            checking.keep_as_baseline(conn, rows)
            summary.notes += publication.make_visible(conn, source, run, draft)
            suspects.file_letters(conn, source, run, draft)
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
        decisions = suspects.decisions(conn, run, overruled)
    writer = DraftWriter(database, archive, source, run, decisions)
    draft = writer.write(coverage, preview.on_change)
    suspects.describe(draft, summary)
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
    is_whole = summary.published and coverage.is_complete
    if summary.published:
        dead_letters.close_mended(conn, run)
        dead_letters.close_outdated(conn, run, list(source.extractor_versions))
    if is_whole and source.spec.mode == "snapshot":
        dead_letters.close_unreachable(conn, run)
    beliefs.file_letters(conn, source, run, coverage, published=summary.published)
    summary.dead_letters = dead_letters.count_open(conn, run.source_id, run.id)
    _judge(summary, coverage, refused)
    source_state.after_run(conn, source, run, summary)
    runs.end(conn, run.id, summary, complete=is_whole and run.options.kind == "full")
    journal.announce(conn, run.source_id, run.id, events.RUN_ENDED, summary)
    source_state.announce_health(conn, run.source_id, run.id)


def erase_dry_run(conn: Connection, run: Run) -> None:
    history.undo_unfinished(conn, run.source_id)
    runs.erase(conn, run.id)
    sources.forget_if_never_run(conn, run.source_id)


def _record_kinds(source: Source) -> list[str]:
    return [name for name, kind in source.spec.pages.items() if kind.record]


def _count(
    conn: Connection, source: Source, run: Run, summary: Summary
) -> dict[str, run_counts.RowCounts]:
    rows = run_counts.rows(conn, run.id)
    reasons = run_counts.reasons(conn, run.id)
    summary.records.rejected = sum(table.rejected for table in rows.values())
    summary.dead_letters = reasons.total()
    summary.reasons = dict(sorted(reasons.items(), key=lambda r: (-r[1], r[0]))[:_REASONS_SHOWN])
    summary.skipped = run_counts.skipped(conn, run.id)
    summary.gave_up = host_leases.given_up(conn, run.id)
    summary.pages_without_rows = run_counts.pages_without_rows(
        conn, run.id, _record_kinds(source), "ok"
    )
    selecting = [
        name
        for name, kind in source.spec.pages.items()
        if any(one.each and not one.each.json_ for one in kind.record)
    ]
    summary.seems_broken = not any(table.valid for table in rows.values()) and bool(
        summary.records.rejected or run_counts.pages_without_rows(conn, run.id, selecting, "ok")
    )
    summary.blocked = sum(count for reason, count in reasons.items() if is_block(reason))
    summary.changed_pages = recrawl.count_changes(conn, run)
    summary.backed_off = recrawl.count_backed_off(conn, run)
    return rows


def _refusal(
    conn: Connection, source: Source, run: Run, summary: Summary, valid: int
) -> str | None:
    if run.options.kind in ("url", "retry"):
        return None
    if summary.pages.read == summary.backed_off:
        return "No page could be read"
    expects_rows = source.records and source.spec.mode == "snapshot" and run.options.covers_the_site
    if (
        expects_rows
        and not valid
        and not run_counts.pages_without_rows(conn, run.id, list(source.spec.pages), "empty")
    ):
        return "No page gave a valid record"
    return None


def _judge(summary: Summary, coverage: Coverage, refused: bool) -> None:
    is_shut_out = any(reason.startswith(LOGIN_FAILED) for reason in summary.gave_up.values())
    if refused and (is_shut_out or not summary.gave_up):
        summary.status = "failed"
    else:
        summary.status = "partial" if summary.gave_up else coverage.status(summary.dead_letters)
