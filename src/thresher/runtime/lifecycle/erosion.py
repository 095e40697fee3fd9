"""How large each table has been over the span of runs in which `max_removed` counts."""

from collections.abc import Iterator

from sqlalchemy import Connection

from thresher.model.run import Run
from thresher.model.summary import Summary
from thresher.publish.checks import Span
from thresher.publish.publication import Draft
from thresher.source.checks import CONFIRMING_RUNS, Checks
from thresher.store import clock, runs
from thresher.store.published import undoing
from thresher.store.runs import StoredRun

_BATCH = 50


def spans(conn: Connection, checks: Checks, run: Run, draft: Draft) -> dict[str, Span]:
    """For each table that the draft removes records from, if an earlier run is in the span."""
    losing = [name for name, census in draft.censuses.items() if census.removed]
    if not losing or checks.max_removed is None:
        return {}
    doubted = clock.doubted_seconds(conn) if run.options.scheduled else 0
    standing = _published_before(conn, run, run.started_at - doubted - checks.confirm_after)
    found = {}
    for table in losing if standing else ():
        name = table.lstrip("_")  # as a summary has it
        counts = [summary.tables.get(name, 0) for summary in standing]
        greatest = max(counts)
        found[table] = Span(greatest, draft.tables.get(name, 0), counts.index(greatest) + 2)
    return found


def _published_before(conn: Connection, run: Run, since: float) -> list[Summary]:
    """For each earlier run of the span, newest first, the run whose tables stood when it began."""
    standing: list[Summary] = []
    fewest = CONFIRMING_RUNS - 1 if run.options.covers_the_site else CONFIRMING_RUNS
    in_span, is_open = 0, True
    for stored, summary in _earlier(conn, run):
        if summary.published:
            standing += [summary] * (in_span - len(standing))
        if summary.decision == "published":
            # Smaller runs that began after it may have been published before it was.
            later = {one.run_id for one in undoing.since(conn, run.source_id, stored.id)}
            return [one if one.run in later else summary for one in standing]
        is_recent = in_span < fewest or stored.started_at >= since
        is_open = is_open and is_recent and summary.decision != "rolled_back"
        if is_open and stored.options.covers_the_site:
            in_span += 1
        if not is_open and len(standing) == in_span:
            break
    return standing


def _earlier(conn: Connection, run: Run) -> Iterator[tuple[StoredRun, Summary]]:
    """Newest first, the runs that came as far as a draft. One that failed says nothing of size."""
    before = run.id
    while batch := runs.newest_first(conn, run.source_id, _BATCH, before=before):
        for one in batch:
            if one.summary and one.summary.tables and not one.options.dry_run:
                yield one, one.summary
        before = batch[-1].id
