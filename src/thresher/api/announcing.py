"""Work done by hand has no scheduler behind it, so it delivers its own events."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from thresher import events
from thresher.api.alert_advice import advice
from thresher.home import Home
from thresher.model.run import Options
from thresher.model.summary import Summary
from thresher.runtime import local_run
from thresher.runtime.lifecycle.start import Seeds
from thresher.source.source import Source


@contextmanager
def announcing(home: Home) -> Iterator[list[str]]:
    """Yields a list that, by the end, has what went wrong with the webhooks and the sink."""
    problems: list[str] = []
    events.subscribe(home)
    yield problems
    problems += events.deliver(home, advise=partial(advice, search=False))


def execute(
    home: Home,
    source: Source,
    options: Options,
    caller: local_run.Caller,
    seeds: Seeds | None = None,
    resume: bool | None = None,
) -> Summary:
    with announcing(home) as problems:
        summary = local_run.execute(home, source, options, caller, seeds, resume)
        summary.repair = advice(home, summary.run) if summary.may_need_repair else None
    summary.notes += problems
    return summary
