"""Put a run's gaps, and notes on what stopped it, into its summary."""

from collections import Counter

from sqlalchemy import Connection

from thresher.crawl.planner import TRAP
from thresher.model.coverage import Cause, Coverage, Gap
from thresher.model.run import Run
from thresher.model.summary import GapReport, Summary
from thresher.publish.coverage.gap_letters import needs_a_full_run, remedy
from thresher.publish.publication import Draft
from thresher.source.source import Source
from thresher.store.pages import dead_letters, run_counts
from thresher.store.published import doubts

_GAPS_SHOWN = 20


def gap_report(gap: Gap, rows: int) -> GapReport:
    """Describe a gap that keeps this many rows, as a summary shows it."""
    return GapReport(gap.cause.value, gap.url, gap.cause.rule.reason, gap.detail, rows, remedy(gap))


def add_to_summary(
    conn: Connection,
    source: Source,
    run: Run,
    coverage: Coverage,
    draft: Draft | None,
    summary: Summary,
) -> None:
    """Add the largest gaps to the summary, with their dead letters and notes."""
    kept = (
        doubts.with_row_counts(conn, run.source_id, draft.id) if draft and summary.in_doubt else []
    )
    rows = {(doubt.gap.cause, doubt.gap.page): doubt.rows for doubt in kept}
    # A failure that keeps nothing is only a dead letter.
    reported = [
        gap_report(gap, rows.get((gap.cause, gap.page), 0))
        for gap in coverage.gaps
        if gap.cause.rule.believed
        or gap.cause.rule.covers == "site"
        or (gap.cause, gap.page) in rows
    ]
    reported.sort(key=lambda report: -report.rows)
    largest = {report.cause: report for report in reversed(reported)}
    summary.gaps = [
        report
        for at, report in enumerate(reported)
        if at < _GAPS_SHOWN or largest[report.cause] is report
    ]
    with_letters = [gap for gap in coverage.gaps if gap.has_its_own_letter]
    summary.dead_letters += len(with_letters)
    summary.reasons |= Counter(gap.cause.rule.reason for gap in with_letters)
    summary.notes += [*_limit_notes(source, run, coverage, summary), *coverage.notes]
    if run.options.kind == "retry" and any(
        map(needs_a_full_run, dead_letters.of_pages(conn, run.source_id))
    ):
        summary.notes.append(
            "Only a full run can close the dead letter of a list, or of a lost link."
        )
    if url := run_counts.first_skipped(conn, run.id, TRAP) if TRAP in summary.skipped else None:
        summary.notes.append(
            f"Relative links lead to ever deeper copies of one page, so the run stopped at {url}. "
            "To skip the copies too, `deny` them."
        )


def _limit_notes(source: Source, run: Run, coverage: Coverage, summary: Summary) -> list[str]:
    """Return notes on whatever kept the run from reaching every page."""
    limits, pending, notes = source.spec.limits, summary.pages.pending, []
    first = {gap.cause: gap for gap in reversed(coverage.gaps)}
    if Cause.HOPS in first:
        notes.append(
            f"The limit of {limits.hops:,} links in a row stopped it. {remedy(first[Cause.HOPS])}"
        )
    if pending and run.options.kind == "replay":
        notes.append(f"{pending:,} linked pages are not in the archive. A run fetches them.")
    elif pending and run.options.limit and not summary.gave_up:
        notes.append(f"It stopped at --limit {run.options.limit}, and removes nothing.")
    elif pending and not summary.gave_up:
        notes.append(f"The limit of {limits.pages:,} pages stopped it. Raise `limits.pages`.")
    if new := first.get(Cause.NEW_FAILURE):
        notes.append(
            f"{new.url} is new and has never been read, so what is out of reach may be behind it. "
            "That is kept until the page is mended or its dead letter dismissed."
        )
    return notes
