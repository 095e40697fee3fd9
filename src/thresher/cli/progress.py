"""A run's progress: one live line on a terminal, plain lines in a pipe."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, TypeVar

from thresher.cli import output
from thresher.cli.summary import report
from thresher.model.errors import plural
from thresher.model.summary import Summary

if TYPE_CHECKING:
    from thresher.runtime.local_run import Caller
    from thresher.runtime.progress import Progress

T = TypeVar("T")

_LINE_SECONDS = 10
_BAR_WIDTH = 20


def run_with_progress(
    work: Callable[["Caller"], T],
    name: str,
    given: str,
    as_json: bool,
    *,
    live: bool = True,
    stop: threading.Event | None = None,
    **previews: Any,
) -> T:
    """Do a run with its progress on show. If it is cut off, say how far it got.

    `previews` are the callbacks of a dry run's `Preview`. A run in a thread, beside others, is
    given `stop` to end it by.
    """
    from thresher.runtime.lifecycle.finish import Preview
    from thresher.runtime.local_run import Caller

    aborted: list[Summary] = []
    try:
        if stop:
            return work(Caller(_Lines(name).show, aborted.append, Preview(**previews), stop))
        with _display(name) if live else nullcontext(None) as show:
            return work(Caller(show, aborted.append, Preview(**previews), may_fork=True))
    except BrokenPipeError:
        aborted.clear()  # whoever read its output, such as `head`, has seen enough
        raise
    finally:
        for summary in aborted:
            report(summary, given, as_json)


@contextmanager
def _display(name: str) -> Iterator[Callable[["Progress"], None]]:
    if not sys.stderr.isatty():
        yield _Lines(name).show
        return
    from rich.live import Live
    from rich.text import Text

    speed = _Speed()
    # No refresh thread, and the streams left as they are: the fork server is forked from here.
    with Live(
        console=output.console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as live:

        def show(progress: "Progress") -> None:
            for note in progress.notes:
                live.console.print(output.printable(note), style="yellow")
            pages = progress.pages
            full = _BAR_WIDTH * pages.done // max(pages.done + pages.pending, 1)
            bar = (("━" * full, "green"), ("━" * (_BAR_WIDTH - full), "bright_black"))
            line = Text.assemble((name, "bold"), " ", *bar, " ", _counts(progress, speed))
            if limit := _limit(progress):
                line.append(f"\n{limit}", "dim")
            live.update(line, refresh=True)

        yield show


class _Speed:
    def __init__(self) -> None:
        self._first: tuple[float, int] | None = None

    def of(self, done: int) -> float | None:
        self._first = self._first or (time.monotonic(), done)
        seconds = time.monotonic() - self._first[0]
        return (done - self._first[1]) / seconds if seconds > 1 else None


class _Lines:
    def __init__(self, name: str) -> None:
        self._name, self._speed = name, _Speed()
        self._next_line = time.monotonic() + _LINE_SECONDS
        self._told: set[str | None] = {None}

    def show(self, progress: "Progress") -> None:
        for note in progress.notes:
            output.say(f"{self._name}: {note}")
        counts = _counts(progress, self._speed)
        is_news = progress.limit not in self._told and (progress.seconds_left or 0) >= 2
        if is_news or time.monotonic() >= self._next_line:
            output.say("; ".join(filter(None, (f"{self._name}: {counts}", _limit(progress)))))
            self._next_line = time.monotonic() + _LINE_SECONDS
            self._told.add(progress.limit)


def _counts(progress: "Progress", speed: _Speed) -> str:
    pages = progress.pages
    parts = [f"{plural(pages.done, 'page')} done", f"{pages.pending:,} pending"]
    parts += [f"{pages.failed:,} failed"] if pages.failed else []
    parts += [f"{rate:,.1f}/s"] if (rate := speed.of(pages.done)) else []
    return ", ".join(parts)


def _limit(progress: "Progress") -> str | None:
    if progress.limit is None:
        return None
    return f"{output.printable(progress.limit)}, {output.duration(progress.seconds_left or 0)} left"
