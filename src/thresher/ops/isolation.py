"""One source's error does not keep the others from their upkeep."""

from collections.abc import Iterator
from contextlib import contextmanager

from thresher.model.errors import ThresherError
from thresher.model.table import Row
from thresher.runtime.calls import describe


class PartlyDone(ThresherError):
    """It names each part that failed. `done` is the result of the rest."""

    def __init__(self, message: str, done: list[Row] | None = None) -> None:
        super().__init__(message)
        self.done = done or []


class Errors:
    def __init__(self) -> None:
        self._lines: list[str] = []

    @contextmanager
    def of(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._lines.append(f"{name}: {describe(error)}")

    def raise_any(self, done: list[Row] | None = None) -> None:
        if self._lines:
            raise PartlyDone("\n".join(self._lines), done)
