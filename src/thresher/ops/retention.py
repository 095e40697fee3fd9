"""How long gc keeps things."""

from typing import NamedTuple

from sqlalchemy import Connection

from thresher.home import Home
from thresher.settings import ARCHIVE_RETENTION, JOB_RETENTION, RetentionPeriod, settings
from thresher.store import properties

Span = str | float | None


class Retention(NamedTuple):
    """How many seconds gc keeps finished jobs, and captures that are no longer current."""

    jobs: float  # seconds; infinite for ever
    archive: float

    @classmethod
    def find(cls, jobs: Span = None, archive: Span = None) -> "Retention":
        """Return the periods given, else those of the environment or ./.env, else the defaults."""
        return cls(
            settings.keep_jobs.seconds if jobs is None else JOB_RETENTION("--keep-jobs", jobs),
            settings.keep_archive.seconds
            if archive is None
            else ARCHIVE_RETENTION("--keep-archive", archive),
        )

    @classmethod
    def of(cls, home: Home, jobs: Span = None, archive: Span = None) -> "Retention":
        """Like `find`, but an unset period is the last one seen by this database, if longer.

        So a gc in another folder, or on another machine, deletes nothing that was to be kept.
        """
        found = cls.find(jobs, archive)
        if not home.exists:
            return found
        with home.open() as database, database.write() as conn:
            if jobs is None:
                found = found._replace(jobs=_remembered(conn, "jobs", settings.keep_jobs))
            if archive is None:
                found = found._replace(archive=_remembered(conn, "archive", settings.keep_archive))
        return found


def _remembered(conn: Connection, what: str, period: RetentionPeriod) -> float:
    fact = f"keep {what}"
    if period.is_set:
        properties.put(conn, fact, str(period.seconds))
    return max(period.seconds, float(properties.get(conn, fact) or 0))
