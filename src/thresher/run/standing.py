"""How a source stands after each run: its held runs, its quarantine and its health."""

from sqlalchemy import Connection

from thresher.model import events
from thresher.model.health import HEALTHY, health, is_outage
from thresher.model.run import Run
from thresher.model.summary import Hold, Summary
from thresher.run.beginning import aborted
from thresher.store import journal, revisits, runs, sources

_FAILURES_TO_QUARANTINE = 5
_RUNS_FOR_HEALTH = 10


def quarantine_holds(conn: Connection, source_id: int) -> list[Hold]:
    reason = sources.by_id(conn, source_id).quarantine
    return [Hold("quarantine", f"the source is in quarantine: {reason}")] if reason else []


def set_quarantine(
    conn: Connection, source_id: int, reason: str | None, *, by_hand: bool = False
) -> None:
    """None lifts it. Only a hand changes one that a hand set."""
    stored = sources.by_id(conn, source_id)
    if (stored.quarantined_by_hand and not by_hand) or not (reason or stored.quarantine):
        return
    state = {"quarantine": reason, "quarantined_by_hand": by_hand and bool(reason), "failures": 0}
    sources.change(conn, source_id, **state)
    if bool(reason) != bool(stored.quarantine):
        data = {"quarantined": bool(reason), "reason": reason}
        journal.announce(conn, source_id, None, events.QUARANTINE_CHANGED, data)


def after_run(conn: Connection, run: Run, summary: Summary) -> None:
    """It may add to the summary's notes, so it comes before that is stored."""
    earlier = [one for one in runs.held(conn, run.source_id) if one.id != run.id]
    causes = {hold.cause for one in earlier if one.summary for hold in one.summary.checks}
    for one in earlier if summary.held or summary.published else ():
        is_repeated = run.options.kind == one.options.kind == "discover"
        if one.summary and one.id < run.id and (run.options.covers_the_site or is_repeated):
            one.summary.held, one.summary.decision = False, "superseded"
            runs.amend(conn, one.id, one.summary)
    fired = {hold.check for hold in summary.checks} if summary.held else set()
    if fired - {"quarantine"}:
        revisits.distrust(conn, run)
    if "created" in fired:
        _quarantine(conn, run, summary, f"run {run.id} would create too many records")
    if run.options.kind in ("full", "discover") and not summary.decision:
        _count_failure(conn, run, summary)
    if summary.held and {hold.cause for hold in summary.checks} - causes:
        journal.announce(conn, run.source_id, run.id, events.RUN_HELD, summary)


def _count_failure(conn: Connection, run: Run, summary: Summary) -> None:
    is_down = is_outage(summary)
    if is_down:
        revisits.excuse_failures(conn, run)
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
    recent = runs.newest_first(conn, source.id, _RUNS_FOR_HEALTH, but=("discover", "retry"))
    by_id = {run.id: run for run in (*runs.newest_first(conn, source.id, 2), *recent)}
    over = [
        run for run in by_id.values() if (run.ended or not run.owner) and not run.options.rehearsal
    ]
    return health([aborted(conn, source.name, run) for run in sorted(over, reverse=True)])


def announce_health(conn: Connection, source_id: int, run_id: int | None = None) -> None:
    stored = sources.by_id(conn, source_id)
    before, after = stored.health or "never_run", health_of(conn, stored)
    sources.change(conn, source_id, health=after)
    # A quiet day is no news.
    if before != after and not (before in HEALTHY and after in HEALTHY):
        data = {"before": before, "after": after}
        journal.announce(conn, source_id, run_id, events.HEALTH_CHANGED, data)
