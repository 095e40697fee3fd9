"""Gather what the checks need of earlier runs, and decide whether a run is held."""

from collections import Counter
from collections.abc import Iterable, Iterator

import msgspec
from sqlalchemy import Connection

from thresher.model.run import Run
from thresher.model.summary import Hold, Summary
from thresher.model.suspects import Accepted
from thresher.publish import checks, suspects
from thresher.publish.checks import Baseline, Checker, Rejections, SizeHistory
from thresher.publish.publication import Draft
from thresher.publish.table_stats import MAX_EXAMPLES
from thresher.source.checks import CONFIRMING_RUNS, Checks
from thresher.source.source import Source
from thresher.store import clock, runs, sources
from thresher.store.pages import recrawl, run_counts
from thresher.store.published import history, rollbacks
from thresher.store.queue import frontier
from thresher.store.runs import StoredRun

_RUNS_READ_AT_ONCE = 50
_JOBS_QUEUED_AT_ONCE = 2_000


class RunChecks:
    """The checks of one run's draft."""

    def __init__(self, conn: Connection, source: Source, run: Run, draft: Draft) -> None:
        self._source, self._run, self._draft = source, run, draft
        self._publication = sources.by_id(conn, run.source_id).publication
        self._is_first = rollbacks.latest_active(conn, run.source_id) is None
        self._baseline = Baseline.decode(history.baseline_of(conn, self._publication))
        self._knows_the_site = runs.last_complete(conn, run.source_id) > 0
        news = (
            {} if self._is_first else run_counts.rows_of_new_readings(conn, run, self._publication)
        )
        self._rejections = {
            name: self._load_rejections(conn, name, rows) for name, rows in news.items()
        }
        self._sizes = _size_histories(conn, source.spec.checks, run, draft)
        # A small run must not slip through with what a whole one is held for.
        is_small = not run.options.covers_the_site
        self._holds_at_any_size = is_small and runs.is_held_for_a_redesign(conn, run.source_id)

    def holds(self, *, at_any_size: bool = False) -> list[Hold]:
        """Return the reasons to hold the run. A source's first publication has none."""
        if self._is_first:
            return []
        at_any_size = at_any_size or self._holds_at_any_size
        checker = Checker(
            self._source,
            self._run.options,
            self._baseline,
            knows_the_site=self._knows_the_site,
            at_any_size=at_any_size,
        )
        found = checker.holds(self._rejections, self._draft.stats, self._sizes)
        reported = {
            (hold.table, hold.field) for hold in found if hold.check in ("fill", "collapse")
        }
        of_values = suspects.holds(self._draft.suspects, at_any_size=at_any_size)
        return found + [hold for hold in of_values if (hold.table, hold.field) not in reported]

    def request_more_pages(self, conn: Connection, at: float) -> bool:
        """Queue more pages if a scheduled crawl looks redesigned. Return True if any were.

        A few pages are too few to judge by, and a mended source needs every page in its new form.
        """
        options = self._run.options
        if not (options.scheduled and options.only_due):
            return False
        if _is_redesign(self.holds()):
            asked = 0
            while more := self._requeue_oldest(conn, _JOBS_QUEUED_AT_ONCE, at):
                asked += more
            return asked > 0
        is_doubtful = _is_redesign(self.holds(at_any_size=True))
        sample = 2 * self._source.spec.checks.min_records
        return (
            is_doubtful
            and runs.begin_sampling(conn, self._run.id)
            and self._requeue_oldest(conn, sample, at) > 0
        )

    def _requeue_oldest(self, conn: Connection, most: int, at: float) -> int:
        jobs = recrawl.longest_unchecked(conn, self._run, most)
        for job in jobs:
            meta = msgspec.structs.replace(job.meta, sampled=True)
            frontier.requeue(conn, self._run.id, job, meta, at)
        return len(jobs)

    def save_baseline(self, conn: Connection, rows: dict[str, run_counts.RowCounts]) -> None:
        """Store with the draft the figures that later runs are checked against."""
        whole = rows if self._run.options.covers_the_site else {}
        rejected = {table: counts.rejected_share for table, counts in whole.items()}
        accepted_evidence = sorted(
            evidence for own in self._draft.suspects.values() for evidence in own.accepted
        )
        accepted = [Accepted(evidence, self._run.started_at) for evidence in accepted_evidence]
        tables = self._draft.stats
        after = checks.baseline_after(self._baseline, self._source, tables, rejected, accepted)
        history.annotate(conn, self._draft.id, baseline=msgspec.json.encode(after).decode())

    def _load_rejections(
        self, conn: Connection, table: str, rows: run_counts.RowCounts
    ) -> Rejections:
        run = self._run
        if rows.rejected_share <= (self._source.spec.checks.max_rejected or 0):
            return Rejections(rows.rejected, sum(rows), 0)
        causes: Counter[tuple[str | None, str]] = Counter()
        samples: dict[tuple[str | None, str], list[str]] = {}
        for url, field, reason in run_counts.rejections(conn, run.id, table):
            causes[field, reason] += 1
            urls = samples.setdefault((field, reason), [])
            urls += [url] if len(urls) < MAX_EXAMPLES and url not in urls else []
        cause = max(causes, key=causes.__getitem__, default=(None, "a rejected parent"))
        earlier = run_counts.rows_before(conn, run, self._publication).get(table)
        before = earlier.rejected_share if earlier else 0
        return Rejections(rows.rejected, sum(rows), before, *cause, tuple(samples.get(cause, ())))


def _is_redesign(holds: Iterable[Hold]) -> bool:
    return any(hold.shows_a_redesign for hold in holds)


def _size_histories(
    conn: Connection, checks: Checks, run: Run, draft: Draft
) -> dict[str, SizeHistory]:
    """Return the recent sizes of each table that loses records, for `max_removed`."""
    losing = [name for name, stats in draft.stats.items() if stats.removed]
    if not losing or checks.max_removed is None:
        return {}
    doubted = clock.doubted_seconds(conn) if run.options.scheduled else 0
    published = _published_before(conn, run, run.started_at - doubted - checks.confirm_after)
    found = {}
    for table in losing if published else ():
        name = table.lstrip("_")  # as a summary has it
        counts = [summary.tables.get(name, 0) for summary in published]
        greatest = max(counts)
        found[table] = SizeHistory(greatest, draft.tables.get(name, 0), counts.index(greatest) + 2)
    return found


def _published_before(conn: Connection, run: Run, since: float) -> list[Summary]:
    """Return the summary whose tables stood as each run since `since` began, newest first."""
    published: list[Summary] = []
    fewest = CONFIRMING_RUNS - 1 if run.options.covers_the_site else CONFIRMING_RUNS
    in_span, is_open = 0, True
    for stored, summary in _earlier_runs(conn, run):
        if summary.published:
            published += [summary] * (in_span - len(published))
        if summary.decision == "published":
            # Smaller runs that began after it may have been published before it was.
            later = {
                publication.run_id
                for publication in rollbacks.active_since_run(conn, run.source_id, stored.id)
            }
            return [current if current.run in later else summary for current in published]
        is_recent = in_span < fewest or stored.started_at >= since
        is_open = is_open and is_recent and summary.decision != "rolled_back"
        if is_open and stored.options.covers_the_site:
            in_span += 1
        if not is_open and len(published) == in_span:
            break
    return published


def _earlier_runs(conn: Connection, run: Run) -> Iterator[tuple[StoredRun, Summary]]:
    """Yield the earlier runs that wrote a draft, and so know the tables' sizes, newest first."""
    before = run.id
    while batch := runs.newest_first(conn, run.source_id, _RUNS_READ_AT_ONCE, before=before):
        for stored in batch:
            if stored.summary and stored.summary.tables and not stored.options.dry_run:
                yield stored, stored.summary
        before = batch[-1].id
