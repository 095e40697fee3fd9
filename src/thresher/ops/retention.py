"""How long gc keeps things."""

import math
from typing import NamedTuple

from sqlalchemy import Connection

from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.source.environment import read_environment
from thresher.source.values import seconds
from thresher.store import facts

Span = str | float | None

_DEFAULTS = {"JOBS": "14d", "ARCHIVE": "90d"}


class Retention(NamedTuple):
    """How many seconds gc keeps finished jobs, and captures that are no longer current."""

    jobs: float  # seconds; infinite for ever
    archive: float

    @classmethod
    def find(cls, jobs: Span = None, archive: Span = None) -> "Retention":
        """Return the periods given, else those of the environment or ./.env, else the defaults."""
        return cls(_seconds(jobs, "JOBS"), _seconds(archive, "ARCHIVE"))

    @classmethod
    def of(cls, home: Home, jobs: Span = None, archive: Span = None) -> "Retention":
        """Like `find`, but an unset period is the last one seen by this database, if longer.

        So a gc in another folder, or on another machine, deletes nothing that was to be kept.
        """
        found = cls.find(jobs, archive)
        if not home.exists:
            return found
        with home.open() as database, database.write() as conn:
            return cls(
                _remembered(conn, "JOBS", found.jobs) if jobs is None else found.jobs,
                _remembered(conn, "ARCHIVE", found.archive) if archive is None else found.archive,
            )


def _remembered(conn: Connection, what: str, found: float) -> float:
    fact = f"keep {what.lower()}"
    if _setting(what):
        facts.record(conn, fact, str(found))
    return max(found, float(facts.find(conn, fact) or 0))


def _setting(what: str) -> str | None:
    return read_environment(None).get(f"THRESHER_KEEP_{what}")


def _seconds(given: Span, what: str) -> float:
    name, default = f"--keep-{what.lower()}", _DEFAULTS[what]
    if given is None:
        name, given = f"THRESHER_KEEP_{what}", _setting(what) or default
    if str(given).strip().lower() in ("forever", "inf"):
        return math.inf
    # 90 is more likely days than seconds, and the mistake cannot be undone.
    if isinstance(given, str) and given.strip()[-1:].isdigit() and given.strip() != "0":
        raise UsageError(f'{name} is "{given}", with no unit. Write it like {default}, or forever.')
    try:
        return seconds(given)
    except ValueError as error:
        raise UsageError(f'{name} is "{given}": {error} Or write forever.') from error
