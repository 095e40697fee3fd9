"""Put a run's draft to the checks."""

from collections import Counter

import msgspec
from sqlalchemy import Connection

from thresher.model.run import Run
from thresher.model.summary import Hold
from thresher.publish import checks
from thresher.publish.census import SAMPLES
from thresher.publish.checks import Baseline, Checker, Rejections
from thresher.publish.publication import Draft
from thresher.source.source import Source
from thresher.store import frontier, history, revisits, sources, tally, undoing

_BATCH = 2_000


class Vetting:
    def __init__(self, conn: Connection, source: Source, run: Run, draft: Draft) -> None:
        self._source, self._run, self._draft = source, run, draft
        self._publication = sources.by_id(conn, run.source_id).publication
        self._is_first = undoing.latest(conn, run.source_id) is None
        stored = history.baseline_of(conn, self._publication)
        self._baseline = msgspec.json.decode(stored or "{}", type=Baseline)
        self._rejections = self._count_rejections(conn)

    def holds(self, *, at_any_size: bool = False) -> list[Hold]:
        checker = Checker(self._source, self._run.options, self._baseline, at_any_size=at_any_size)
        return [] if self._is_first else checker.holds(self._rejections, self._draft.censuses)

    def widen(self, conn: Connection, at: float, *, has_sampled: bool) -> bool:
        """Give a scheduled crawl that looks redesigned more pages than were due, if it has any.

        A few pages are too few to judge by, and a mended source needs every page in its new form.
        """
        options = self._run.options
        if not (options.scheduled and options.only_due):
            return False
        if _is_redesign(self.holds()):
            asked = 0
            while more := self._ask_for_more(conn, _BATCH, at):
                asked += more
            return asked > 0
        is_doubtful = not has_sampled and _is_redesign(self.holds(at_any_size=True))
        sample = 2 * self._source.spec.checks.min_records
        return is_doubtful and self._ask_for_more(conn, sample, at) > 0

    def _ask_for_more(self, conn: Connection, most: int, at: float) -> int:
        jobs = revisits.longest_unchecked(conn, self._run, most)
        for job in jobs:
            trail = msgspec.structs.replace(job.trail, sampled=True)
            frontier.start_again(conn, self._run.id, job, trail, at)
        return len(jobs)

    def keep_as_baseline(self, conn: Connection, rows: tally.RowCounts) -> None:
        rejected = rows.rejected_share if self._run.options.covers_the_site else None
        after = checks.baseline_after(self._baseline, self._source, self._draft.censuses, rejected)
        history.annotate(conn, self._draft.id, baseline=msgspec.json.encode(after).decode())

    def _count_rejections(self, conn: Connection) -> Rejections:
        run = self._run
        rows = tally.rows_asked_for(conn, run.id)
        if self._is_first or rows.rejected_share <= (self._source.spec.checks.max_rejected or 0):
            return Rejections(rows.rejected, sum(rows), 0)
        causes: Counter[tuple[str | None, str]] = Counter()
        samples: dict[tuple[str | None, str], list[str]] = {}
        for url, field, reason in tally.rejections(conn, run.id):
            causes[field, reason] += 1
            urls = samples.setdefault((field, reason), [])
            urls += [url] if len(urls) < SAMPLES and url not in urls else []
        cause = max(causes, key=causes.__getitem__, default=(None, ""))
        before = tally.rows_before(conn, run, self._publication).rejected_share
        return Rejections(rows.rejected, sum(rows), before, *cause, tuple(samples.get(cause, ())))


def _is_redesign(holds: list[Hold]) -> bool:
    return any(hold.check in ("rejected", "fill", "collapse") for hold in holds)
