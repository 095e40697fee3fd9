"""Keep a source's held runs, quarantine and health up to date after each run."""

from dataclasses import replace

from sqlalchemy import Connection

from thresher.model import events
from thresher.model.health import HEALTHY, PARTIAL_KINDS, health, is_outage
from thresher.model.run import Run
from thresher.model.summary import Hold, Summary
from thresher.runtime.lifecycle.summaries import aborted_summary
from thresher.source.source import Source
from thresher.store import runs, sources
from thresher.store.outbox import producer
from thresher.store.pages import held_runs, recrawl, run_counts
from thresher.store.runs import StoredRun
from thresher.store.runtime import schedules

_FAILURES_TO_QUARANTINE = 5
_RUNS_FOR_HEALTH = 10


def holds(conn: Connection, run: Run, summary: Summary) -> list[Hold]:
    """Return the reasons to hold a run that lie outside it: a quarantine, or an earlier hold."""
    reason = sources.by_id(conn, run.source_id).quarantine
    found = [Hold("quarantine", f"the source is in quarantine: {reason}")] if reason else []
    # A few new pages are too few for any check, but are of the same redesigned site.
    if run.options.kind == "discover" and (summary.records.created or summary.records.updated):
        last = runs.last_complete(conn, run.source_id)
        found += [
            replace(hold, message=f"run {held_run.id} is held, as {hold.message}")
            for held_run in runs.held(conn, run.source_id)
            for hold in held_run.checks
            if held_run.options.covers_the_site and held_run.id > last and hold.shows_a_redesign
        ]
    return found


def set_quarantine(
    conn: Connection, source_id: int, reason: str | None, *, by_hand: bool = False
) -> None:
    """Put a source in quarantine, or lift that with None.

    A quarantine that a person set is changed only `by_hand`.
    """
    stored = sources.by_id(conn, source_id)
    if (stored.quarantined_by_hand and not by_hand) or not (reason or stored.quarantine):
        return
    state = {"quarantine": reason, "quarantined_by_hand": by_hand and bool(reason), "failures": 0}
    sources.change(conn, source_id, **state)
    if bool(reason) != bool(stored.quarantine):
        data = {"quarantined": bool(reason), "reason": reason}
        producer.emit(conn, source_id, None, events.QUARANTINE_CHANGED, data)


def after_run(conn: Connection, source: Source, run: Run, summary: Summary) -> None:
    """Supersede earlier held runs, count failures, and quarantine the source if it must be.

    It may add notes to the summary, so call it before that is stored.
    """
    earlier = [other for other in runs.held(conn, run.source_id) if other.id != run.id]
    causes = {hold.cause for other in earlier for hold in other.checks}
    for other in earlier if summary.held or summary.published else ():
        is_repeated = run.options.kind == other.options.kind == "discover"
        if other.id < run.id and (run.options.covers_the_site or is_repeated):
            _supersede(conn, source, other, run, summary)
    fired = {hold.check for hold in summary.checks} if summary.held else set()
    if fired:
        recrawl.make_due(conn, run.source_id, run.id)
    if "created" in fired:
        _quarantine(conn, run, summary, f"run {run.id} would create too many records")
    if run.options.kind in ("full", "discover") and not summary.decision:
        _count_failure(conn, run, summary)
    if summary.held and {hold.cause for hold in summary.checks} - causes:
        producer.emit(conn, run.source_id, run.id, events.RUN_HELD, summary)


def _supersede(
    conn: Connection, source: Source, old: StoredRun, run: Run, summary: Summary
) -> None:
    """End an earlier run's hold, unless it has appended records that this run lacks."""
    assert old.summary
    appends = source.spec.mode == "append" and not source.spec.watermark
    if lost := appends and held_runs.records_only_in(conn, run.source_id, old.id, run.id):
        summary.notes.append(
            f"Run {old.id} stays held, as {lost:,} of its records are not in this run. "
            f"To keep them: thresher publish {old.id}"
        )
        return
    old.summary.held, old.summary.decision = False, "superseded"
    runs.amend(conn, old.id, old.summary)
    if summary.published:
        held_runs.revert_failed_pages(conn, run.source_id, run.id)


def is_only_quarantined(run: StoredRun) -> bool:
    """Return True if a run is held only because its source was in quarantine."""
    return all(hold.check == "quarantine" for hold in run.checks)


def _count_failure(conn: Connection, run: Run, summary: Summary) -> None:
    """Count the full runs that have failed in a row, and quarantine the source after five."""
    is_down = is_outage(summary, has_failed_start=run_counts.has_failed_start(conn, run.id))
    if is_down:
        recrawl.clear_backoff(conn, run)
    if run.options.kind == "full":
        failures = (sources.by_id(conn, run.source_id).failures or 0) + 1 if is_down else 0
        sources.change(conn, run.source_id, failures=failures)
        if failures >= _FAILURES_TO_QUARANTINE:
            _quarantine(conn, run, summary, f"{failures} runs in a row failed or were blocked")


def _quarantine(conn: Connection, run: Run, summary: Summary, reason: str) -> None:
    if not sources.by_id(conn, run.source_id).quarantine:
        set_quarantine(conn, run.source_id, reason)
        summary.notes.append(f"The source is now in quarantine: {reason}.")


def health_of(conn: Connection, source: sources.StoredSource) -> str:
    """Return a source's health, from its schedule and its recent runs."""
    if schedules.state(conn, source.id).failures >= 2:
        return "failing"  # its runs cannot start, so none shows it
    recent = runs.newest_first(conn, source.id, _RUNS_FOR_HEALTH, but=(*PARTIAL_KINDS, "retry"))
    by_id = {run.id: run for run in (*runs.newest_first(conn, source.id, 2), *recent)}
    over = [
        run for run in by_id.values() if (run.ended or not run.owner) and not run.options.dry_run
    ]
    return health([aborted_summary(conn, source.name, run) for run in sorted(over, reverse=True)])


def announce_health(conn: Connection, source_id: int, run_id: int | None = None) -> None:
    """Store a source's health, and send an event if it has changed."""
    stored = sources.by_id(conn, source_id)
    before, after = stored.health or "never_run", health_of(conn, stored)
    sources.change(conn, source_id, health=after)
    # A quiet day is no news.
    if before != after and not (before in HEALTHY and after in HEALTHY):
        data = {"before": before, "after": after}
        producer.emit(conn, source_id, run_id, events.HEALTH_CHANGED, data)
