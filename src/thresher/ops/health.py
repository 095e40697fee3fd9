"""One word for how a source is doing."""

from collections.abc import Sequence

from thresher.model.summary import Summary

_DEGRADED, _FAILING = 0.2, 0.5


def health(newest_first: Sequence[Summary]) -> str:
    """A retry says nothing of the whole, and a replay nothing of how the site answers."""
    ended = [run for run in newest_first if run.status != "running" and run.kind != "retry"]
    if not ended:
        return "never_run"
    last = ended[0]
    crawl = next((run for run in ended if run.kind != "replay"), last)
    if last.status == "failed" and last.records.rejected:
        return "schema_change"
    failed = crawl.pages.failed / max(crawl.pages.done, 1)
    if not last.succeeded or crawl.gave_up or failed >= _FAILING:
        return "failing"
    return "degraded" if failed >= _DEGRADED else "ok"
