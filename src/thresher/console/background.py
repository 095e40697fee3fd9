"""Beside the server: fetch saved URLs and feed the search index. The heavy work is in processes."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from thresher.console.context import Served
from thresher.runtime.calls import Repeater, describe, stop_all
from thresher.runtime.saved_urls import Saver
from thresher.search.supervisor import IndexerSupervisor

_SAVING_SECONDS, _INDEXING_SECONDS = 0.25, 0.5
_LINGER_SECONDS, _STOP_SECONDS = 60, 2


@contextmanager
def running(served: Served, logger: logging.Logger) -> Iterator[None]:
    """Run both duties in threads, on either database."""
    saver = Saver(served.home, served.database, served.allowed_hosts)
    indexer = IndexerSupervisor(served.home, served.database, linger=_LINGER_SECONDS)

    def duty(name: str, step: Callable[[], str | None], seconds: float) -> Repeater:
        said = None

        def tell(problem: str | None) -> None:
            nonlocal said
            if problem and problem != said:
                logger.warning("%s: %s", name, problem)
            said = problem

        def hear(error: Exception | None) -> None:
            if error:
                tell(describe(error))

        return Repeater(lambda: tell(step()), seconds, hear)

    duties = [
        duty("saved pages", saver.step, _SAVING_SECONDS),
        duty("search index", indexer.step, _INDEXING_SECONDS),
    ]
    for one in duties:
        one.start()
    try:
        yield
    finally:
        for one in duties:
            one.stop(wait=1)
        stop_all([*saver.children, *indexer.children], _STOP_SECONDS)
