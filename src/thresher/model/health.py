"""One word for how a source is doing."""

from collections.abc import Sequence

from thresher.model.summary import Summary

HEALTHY = ("never_run", "ok", "no_new_content")
_DEGRADED, _FAILING = 0.2, 0.5


def health(newest_first: Sequence[Summary]) -> str:
    """A retry says nothing of the whole, and a discovery cannot show that a fault is over."""
    ended = [run for run in newest_first if run.status != "running" and run.kind != "retry"]
    if not ended:
        return "never_run"
    found = _of([run for run in ended if run.kind != "discover"] or ended)
    if found in HEALTHY and ended[0].kind == "discover":
        latest = _of(ended)
        return found if latest == "no_new_content" else latest
    return found


def _of(ended: Sequence[Summary]) -> str:
    last = ended[0]
    # A replay says nothing of how the site answers.
    crawl = next((run for run in ended if run.kind != "replay"), last)
    pages = crawl.pages
    fetches = max(pages.done - pages.not_due - pages.disallowed, 1)
    fired = set() if last.published else {hold.check for hold in last.checks}
    if fired & {"rejected", "fill"} or (last.status == "failed" and last.records.rejected):
        return "schema_change"
    if crawl.blocked / fetches >= _FAILING or (pages.disallowed and pages.disallowed == pages.done):
        return "blocked"
    if last.status in ("failed", "aborted") or crawl.gave_up or pages.failed / fetches >= _FAILING:
        return "failing"
    if fired - {"quarantine"} or pages.failed / fetches >= _DEGRADED:
        return "degraded"
    return "ok" if len(ended) == 1 or _has_news(last) or _has_news(crawl) else "no_new_content"


def _has_news(run: Summary) -> bool:
    records = run.records
    changes = records.created + records.updated + records.removed
    return bool(changes or (run.changed_pages and not run.tables))


def is_outage(run: Summary) -> bool:
    """Whether the site as a whole failed or refused the run, and not just some of its pages."""
    lost = run.pages.failed + run.pages.pending * bool(run.gave_up)
    return run.status == "failed" or lost >= _FAILING * max(run.pages.done + run.pages.pending, 1)
