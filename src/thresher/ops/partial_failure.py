"""Carry on with the other sources when work on one fails, and report every failure at the end."""

from collections.abc import Iterator
from contextlib import contextmanager

from thresher.model.errors import ThresherError
from thresher.model.table import Row
from thresher.runtime.calls import describe


class PartlyDone(ThresherError):
    """Raised with a line for each part that failed. `done` is the result of the rest."""

    def __init__(self, message: str, done: list[Row] | None = None) -> None:
        super().__init__(message)
        self.done = done or []


class ErrorCollector:
    """Collects the errors of several parts of one job."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    @contextmanager
    def of(self, name: str) -> Iterator[None]:
        """Catch any error in the block, and keep it under this name."""
        try:
            yield
        except Exception as error:
            self._lines.append(f"{name}: {describe(error)}")

    def raise_any(self, done: list[Row] | None = None) -> None:
        """Raise PartlyDone if any part has failed."""
        if self._lines:
            raise PartlyDone("\n".join(self._lines), done)
