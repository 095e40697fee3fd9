"""One command for several sources. Each has its own outcome, and the worst is the exit code."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NoReturn

import typer

from thresher import api
from thresher.cli import output
from thresher.cli.progress import run_with_progress
from thresher.model.errors import Parked, SourceError, ThresherError, UsageError, plural
from thresher.model.summary import Summary

if TYPE_CHECKING:
    from thresher.runtime.local_run import Caller

AT_ONCE = 8


class Batch:
    """The sources that a command was given. A single one is done as if there were no batch."""

    def __init__(self, given: list[str], at_once: int = 1) -> None:
        self.sources = api.source_files.expand(given)
        api.source_files.refuse_one_name_twice(self.sources if self.sources[1:] else ())
        self.is_several = len(given) > 1 or self.sources != given
        self._at_once = min(at_once, len(self.sources))
        self._stop = threading.Event()
        self._turn = threading.Lock()  # held but for a run itself, so that no two reports mix
        self._said: set[str] = set()

    def each(self, work: Callable[[str], bool]) -> NoReturn:
        """Do the work, which says whether it succeeded, for each source. Then exit."""
        if not self.is_several:
            raise typer.Exit(not work(self.sources[0]))
        if self._at_once == 1:
            codes = [self._exit_code(work, source) for source in self.sources]
        else:
            with ThreadPoolExecutor(self._at_once) as threads:
                try:
                    codes = list(threads.map(lambda one: self._exit_code(work, one), self.sources))
                finally:
                    self._stop.set()
        failed = [source for source, code in zip(self.sources, codes, strict=True) if code]
        tally = f"{plural(len(codes), 'source')}: {codes.count(0):,} succeeded"
        tally += f", {codes.count(None):,} parked" * (None in codes)
        if failed:
            tally += f", and {len(failed):,} did not ({', '.join(failed)})"
        output.say(f"{tally}.", "bold red" if failed else "bold green")
        raise typer.Exit(max(code or 0 for code in codes))

    def run(
        self, work: Callable[["Caller"], Summary], name: str, given: str, as_json: bool, **how: Any
    ) -> Summary:
        """Do one source's run as `run_with_progress` does, while the others go on."""
        if self._at_once == 1:
            return run_with_progress(work, name, given, as_json, **how)
        self._turn.release()
        try:
            return run_with_progress(work, name, given, as_json, stop=self._stop, **how)
        finally:
            self._turn.acquire()

    def advises_on(self, summary: Summary) -> bool:
        """Return True if a run is to be followed by what to type next."""
        return not (self.is_several and summary.status == "ok" and summary.succeeded)

    def say_once(self, message: str, style: str) -> None:
        """Print a message unless it was printed, as one about a base is the same for all."""
        if message not in self._said:
            output.say(message, style)
        self._said.add(message)

    def _exit_code(self, work: Callable[[str], bool], source: str) -> int | None:
        """Return the exit code for one source, or None if it is parked."""
        with self._turn:
            try:
                return int(self._stop.is_set() or not work(source))
            except Parked as error:
                output.say(str(error), "yellow")
                return None
            except ThresherError as error:
                named = error.problems if isinstance(error, SourceError) else [f"{source}: {error}"]
                for line in named:
                    self.say_once(str(line), "red")
                return 2 if isinstance(error, UsageError) else 1
