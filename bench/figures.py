"""What a benchmark gives: figures beside their targets, or a failure."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path


class Failed(Exception):
    """The work was not done right, so its speed means nothing."""


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    least: float | None = None
    under: float | None = None

    @property
    def cells(self) -> tuple[str, str, str, str]:
        number = f"{self.value:,.0f}" if abs(self.value) >= 100 else f"{self.value:.3g}"
        shown = f"{number} {self.unit}".strip()
        if self.least is not None:
            target, reached = f"at least {self.least:g}", self.value >= self.least
        elif self.under is not None:
            target, reached = f"under {self.under:g}", self.value < self.under
        else:
            return self.name, shown, "", ""
        return self.name, shown, target, "reached" if reached else "MISSED"


def print_table(title: str, figures: list[Figure]) -> None:
    print(f"\n{title}")
    for figure in figures:
        print("  {:<66} {:>18}  {:<14} {}".format(*figure.cells).rstrip())
    print(end="", flush=True)


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


def rows_in(file: Path) -> Iterable[dict]:
    require(file.exists(), f"{file.name} was not written")
    with file.open() as lines:
        yield from map(json.loads, lines)


def require_records(file: Path, key: str, expected: Mapping, count: int | None = None) -> None:
    """Each row is the expected one for its key, once; and there are `count`, by default all."""
    seen = set()
    for row in rows_in(file):
        require(row[key] not in seen, f"{file.name} has {row[key]} twice")
        require(row == expected.get(row[key]), f"{file.name} has a wrong record: {row}")
        seen.add(row[key])
    count = len(expected) if count is None else count
    require(len(seen) == count, f"{file.name} has {len(seen):,} records, and not {count:,}")
