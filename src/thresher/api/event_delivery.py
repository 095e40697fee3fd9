"""Deliver the events of work that is done by hand, which may have no scheduler to do so."""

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
def delivering_events(home: Home) -> Iterator[list[str]]:
    """Deliver the events that a block causes. Yield a list that then holds each failure."""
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
    """Do a local run, propose a repair if it needs one, and deliver its events."""
    with delivering_events(home) as problems:
        summary = local_run.execute(home, source, options, caller, seeds, resume)
        summary.repair = advice(home, summary.run) if summary.may_need_repair else None
    summary.notes += problems
    return summary
