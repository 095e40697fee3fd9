"""How long gc keeps things."""

import math
from typing import NamedTuple

from thresher.model.errors import UsageError
from thresher.source.environment import read_environment
from thresher.source.values import seconds

Span = str | float | None


class Retention(NamedTuple):
    jobs: float  # seconds; infinite for ever
    archive: float

    @classmethod
    def find(cls, jobs: Span = None, archive: Span = None) -> "Retention":
        """What is given, else what the environment or ./.env says, else the default."""
        return cls(_seconds(jobs, "JOBS", "14d"), _seconds(archive, "ARCHIVE", "90d"))


def _seconds(given: Span, what: str, default: str) -> float:
    name = f"--keep-{what.lower()}"
    if given is None:
        name = f"THRESHER_KEEP_{what}"
        given = read_environment(None).get(name) or default
    if str(given).strip().lower() in ("forever", "inf"):
        return math.inf
    # 90 is more likely days than seconds, and the mistake cannot be undone.
    if isinstance(given, str) and given.strip()[-1:].isdigit() and given.strip() != "0":
        raise UsageError(f'{name} is "{given}", with no unit. Write it like {default}, or forever.')
    try:
        return seconds(given)
    except ValueError as error:
        raise UsageError(f'{name} is "{given}": {error} Or write forever.') from error
