"""One word for how a source is doing."""

from collections.abc import Sequence

from thresher.model.summary import Summary

_DEGRADED, _FAILING = 0.2, 0.5


def health(newest_first: Sequence[Summary]) -> str:
    """By the last run that ended. A retry of failures alone says nothing of the whole."""
    ended = (run for run in newest_first if run.status != "running" and run.kind != "retry")
    last = next(ended, None)
    if last is None:
        return "never_run"
    if last.status == "failed" and last.records.rejected:
        return "schema_change"
    failed = last.pages.failed / max(last.pages.done, 1)
    if not last.succeeded or failed >= _FAILING:
        return "failing"
    return "degraded" if failed >= _DEGRADED else "ok"
