"""Sum up a source's recent runs in one word, such as `ok` or `blocked`."""

from collections.abc import Sequence

from thresher.model.summary import MENDABLE, MISREAD, Summary

HEALTHY = ("never_run", "ok", "no_new_content")
# The kinds of run that read only part of a site.
PARTIAL_KINDS = ("limit", "url", "discover")
_FEWEST_FETCHES = 20
_MANY_WITHHELD = 25
_DEGRADED, _FAILING = 0.2, 0.5


def health(newest_first: Sequence[Summary]) -> str:
    """Return a source's health, from its recent runs.

    A retry says nothing of the whole, and a run of part of a site cannot show that a fault is over.
    """
    ended = [run for run in newest_first if run.status != "running" and run.kind != "retry"]
    if not ended:
        return "never_run"
    found = _health_of([run for run in ended if run.kind not in PARTIAL_KINDS] or ended)
    if found in HEALTHY and ended[0].kind in PARTIAL_KINDS:
        latest = _health_of(ended)
        return found if latest == "no_new_content" else latest
    return found


def _health_of(ended: Sequence[Summary]) -> str:
    last = ended[0]
    # A replay says nothing of how the site answers.
    crawl = next((run for run in ended if run.kind != "replay"), last)
    pages = crawl.pages
    fetches = max(pages.done - pages.not_due - pages.disallowed, 1)
    if pages.fetched or pages.not_modified:  # one bad page among the few that were due is no outage
        fetches = max(fetches, min(pages.done - pages.disallowed, _FEWEST_FETCHES))
    # A page that is backing off is as stale as one that has just failed.
    lost = max(pages.failed / fetches, (pages.failed + crawl.backed_off) / max(pages.done, 1))
    fired = set() if last.published else {hold.check for hold in last.checks}
    if fired & {"rejected", "fill"} or (last.status == "failed" and last.records.rejected):
        return "schema_change"
    rows = max(sum(last.tables.values()), 1)
    doubted = last.in_doubt / rows
    if doubted >= _DEGRADED and last.has_gap(*MISREAD):
        return "schema_change"
    if crawl.blocked / fetches >= _FAILING or (pages.disallowed and pages.disallowed == pages.done):
        return "blocked"
    if last.status in ("failed", "aborted") or crawl.gave_up or lost >= _FAILING:
        return "failing"
    if fired - {"quarantine"} or lost >= _DEGRADED or last.seems_broken:
        return "degraded"
    # Where a listing's old links are followed, no row is in doubt, and no new one is found.
    if doubted >= _DEGRADED or last.has_gap(*MENDABLE):
        return "degraded"
    if last.withheld >= min(_MANY_WITHHELD, _DEGRADED * rows):
        return "degraded"
    return "ok" if len(ended) == 1 or _has_news(last) or _has_news(crawl) else "no_new_content"


def _has_news(run: Summary) -> bool:
    records = run.records
    changes = records.created + records.updated + records.removed + run.withheld
    return bool(changes or (run.changed_pages and not run.tables))


def is_outage(run: Summary, *, has_failed_start: bool) -> bool:
    """Return True if the site as a whole failed or refused the run, and not just some pages."""
    pages = run.pages
    lost = pages.failed + pages.pending * bool(run.gave_up)
    is_shut = (has_failed_start or run.gave_up) and not (pages.fetched or pages.not_modified)
    return bool(
        run.status == "failed" or is_shut or lost >= _FAILING * max(pages.done + pages.pending, 1)
    )
