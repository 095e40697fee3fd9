"""Build a run's summary: its counts, whether it has anything to publish, and its status."""

from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime

from sqlalchemy import Connection

from thresher.model import marks
from thresher.model.coverage import Coverage
from thresher.model.reasons import is_block, is_login_failure
from thresher.model.run import Run
from thresher.model.summary import Summary
from thresher.source.source import Source
from thresher.store.pages import marked_rows, recrawl, run_counts
from thresher.store.queue import budgets, host_leases
from thresher.store.runs import StoredRun

_REASONS_SHOWN = 10


def summary_so_far(conn: Connection, name: str, run: Run | StoredRun) -> Summary:
    """Return a summary with what is known while a run is going: its options and its pages."""
    started = datetime.fromtimestamp(run.started_at, UTC).isoformat(timespec="seconds")
    return Summary(
        name,
        run.id,
        credits=budgets.spent_by(conn, run.id),
        pages=run_counts.pages(conn, run.id),
        kind=run.options.kind,
        trigger="schedule" if run.options.scheduled else "hand",
        only_due=run.options.only_due,
        dry_run=run.options.dry_run,
        resumed=isinstance(run, Run) and run.resumed,
        started_at=started.replace("+00:00", "Z"),
    )


def aborted_summary(conn: Connection, name: str, run: Run | StoredRun) -> Summary:
    """Return the summary that a run has stored, or else one that says it was aborted."""
    if isinstance(run, StoredRun) and run.summary:
        return run.summary
    summary = summary_so_far(conn, name, run)
    summary.status = "aborted"
    return summary


def add_counts(
    conn: Connection, source: Source, run: Run, summary: Summary
) -> dict[str, run_counts.RowCounts]:
    """Add a finished crawl's counts to its summary. Return the counts of rows by table."""
    rows = run_counts.rows(conn, run.id)
    reasons = run_counts.reasons(conn, run.id)
    summary.records.rejected = sum(table.rejected for table in rows.values())
    _add_dropped(conn, source, run, summary, rows)
    summary.dead_letters = reasons.total()
    summary.reasons = dict(sorted(reasons.items(), key=lambda r: (-r[1], r[0]))[:_REASONS_SHOWN])
    summary.skipped = run_counts.skipped(conn, run.id)
    summary.gave_up = host_leases.given_up(conn, run.id)
    with_records = [name for name, kind in source.spec.pages.items() if kind.record]
    summary.pages_without_rows = run_counts.pages_without_rows(conn, run.id, with_records, "ok")
    summary.pages_past_end = run_counts.pages_past_end(conn, run.id, with_records)
    selecting = [
        name
        for name, kind in source.spec.pages.items()
        if any(record.each and not record.each.json_ for record in kind.record)
    ]
    summary.seems_broken = not any(table.valid for table in rows.values()) and bool(
        summary.records.rejected or run_counts.pages_without_rows(conn, run.id, selecting, "ok")
    )
    summary.blocked = sum(count for reason, count in reasons.items() if is_block(reason))
    summary.changed_pages = recrawl.count_changes(conn, run)
    summary.backed_off = recrawl.count_backed_off(conn, run)
    return rows


def _add_dropped(
    conn: Connection, source: Source, run: Run, summary: Summary, others: Collection[str]
) -> None:
    """Count the rows that transforms dropped. `others` are the tables that have further rows."""
    hooked = [source.table_of(record) for record in source.records if record.transform]
    names = [*map(marks.dropped, source.tables)]
    dropped = marked_rows.count(conn, run.id, names) if hooked else Counter[str]()
    summary.dropped = dropped.total()
    summary.notes += [
        f"{table}: its `transform` dropped every row. To keep a row, it must `return row`."
        for table in dict.fromkeys(hooked)
        if dropped[marks.dropped(table)] and table not in others and run.options.covers_the_site
    ]


def reason_not_to_publish(
    conn: Connection, source: Source, run: Run, summary: Summary, valid: int
) -> str | None:
    """Return why a run has nothing to publish, if so. `valid` is its number of valid rows."""
    if run.options.kind in ("url", "retry"):
        return None
    if summary.pages.read == summary.backed_off:
        return "No page could be read"
    expects_rows = source.records and source.spec.mode == "snapshot" and run.options.covers_the_site
    if (
        expects_rows
        and not valid
        and not (summary.dropped and not summary.records.rejected)
        and not run_counts.pages_without_rows(conn, run.id, list(source.spec.pages), "empty")
    ):
        return "No page gave a valid record"
    return None


def set_status(summary: Summary, coverage: Coverage, refused: bool) -> None:
    """Set the run's final status. `refused` says that it had nothing to publish."""
    is_shut_out = any(map(is_login_failure, summary.gave_up.values()))
    if refused and (is_shut_out or not summary.gave_up):
        summary.status = "failed"
    else:
        summary.status = "partial" if summary.gave_up else coverage.status(summary.dead_letters)
