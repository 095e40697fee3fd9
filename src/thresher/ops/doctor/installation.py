"""The installation that doctor checks, and what its checks have learned so far."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from sqlalchemy import URL, Connection

from thresher.archive.bucket_address import BucketAddress
from thresher.home import Home, database_url_of, home_folder
from thresher.ops.doctor.queries import ReadOnlyDatabase
from thresher.source.source import Source


class Skipped(Exception):
    """A check needs something that is not there, or that another has found broken."""


class Installation:
    """The state that the checks share.

    Unlike `Home.find`, it reads each setting apart, so that a wrong one spoils no other check.
    """

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        self.folder = home_folder(folder)
        self.database: ReadOnlyDatabase | None = None  # once it has answered
        self.skip_reason: str | None = "the database cannot be used"  # None if it can be read
        self.has_archive = False  # that can be read
        self.sources: list[Source] = []  # those that load, and are not paused
        self.unusable: dict[str, dict[str, list[str]]] = {}  # level -> why -> sources

    @property
    def url(self) -> URL:
        """The database's URL. Raises UsageError if it is written wrongly."""
        return database_url_of(self.folder)

    @property
    def home(self) -> Home:
        """A home that is good for its folder and archive only."""
        return Home(self.folder, Home.embedded(self.folder).database_url, BucketAddress.find())

    def connect(self) -> AbstractContextManager[Connection]:
        """Open a read-only connection. Raises Skipped if the database has not answered."""
        if self.database is None:
            raise Skipped(self.skip_reason)
        return self.database.read()

    def tables(self) -> AbstractContextManager[Connection]:
        """Like `connect`, but also raises Skipped unless the schema is this release's."""
        if self.skip_reason:
            raise Skipped(self.skip_reason)
        return self.connect()

    def close(self) -> None:
        """Close the database's connections."""
        if self.database:
            self.database.close()


def nearest_existing(path: Path) -> Path:
    """Return the path if it exists, and otherwise its nearest parent that does."""
    return next(candidate for candidate in (path, *path.parents) if os.path.lexists(candidate))


def list_some(names: list[str]) -> str:
    """Join the first five names, and count the rest."""
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
