"""What is examined, and what the checks have learned of it so far."""

import os
import shlex
from contextlib import AbstractContextManager
from pathlib import Path

from sqlalchemy import URL, Connection

from thresher.archive.address import Address
from thresher.home import Home
from thresher.source.source import Source
from thresher.store.database import database_url
from thresher.store.reporting.checkup import ReadOnly


class Skipped(Exception):
    """A check needs something that is not there, or that another has found broken."""


class Installation:
    """Unlike `Home.find`, it reads each setting apart, so that a wrong one spoils no other."""

    def __init__(self, folder: str | os.PathLike[str] | None) -> None:
        written = folder or os.environ.get("THRESHER_HOME") or ".thresher"
        self.folder = Path(written).expanduser().absolute()
        self.database: ReadOnly | None = None  # once it has answered
        self.obstacle: str | None = "the database cannot be used"  # to reading its tables
        self.has_archive = False  # that can be read
        self.sources: list[Source] = []  # those that load, and are not paused
        self.unusable: dict[str, dict[str, list[str]]] = {}  # level -> why -> sources

    @property
    def url(self) -> URL:
        written = os.environ.get("THRESHER_DATABASE_URL")
        return database_url(written) if written else Home.embedded(self.folder).database_url

    @property
    def home(self) -> Home:
        """For its folder and archive only."""
        return Home(self.folder, Home.embedded(self.folder).database_url, Address.find())

    def connect(self) -> AbstractContextManager[Connection]:
        if self.database is None:
            raise Skipped(self.obstacle)
        return self.database.read()

    def tables(self) -> AbstractContextManager[Connection]:
        if self.obstacle:
            raise Skipped(self.obstacle)
        return self.connect()

    def close(self) -> None:
        if self.database:
            self.database.close()


def nearest(path: Path) -> Path:
    """The path, or the first above it that exists."""
    return next(one for one in (path, *path.parents) if os.path.lexists(one))


def command(*words: object) -> str:
    return shlex.join(["thresher", *map(str, words)])


def some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")
