"""The index's file. Any process reads it; only the one that holds its lock makes and fills it."""

import fcntl
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from thresher.archive.disk import explain_errors
from thresher.model.errors import ThresherError
from thresher.model.filesystem import make_private_file

# A file of another version is made again. Raise it when the schema, or what is indexed, changes.
_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE pages (
    id INTEGER PRIMARY KEY,
    account TEXT NOT NULL,  -- empty for a crawled page
    page BLOB NOT NULL,
    source TEXT NOT NULL,  -- of those that have the page, the one with its newest text
    url TEXT NOT NULL,
    place TEXT NOT NULL,
    digest BLOB NOT NULL,
    fetched_at REAL NOT NULL,
    state TEXT NOT NULL,  -- due, indexed, textless or unreadable
    due_at REAL,
    tries INTEGER NOT NULL DEFAULT 0,
    title TEXT,
    problem TEXT,
    UNIQUE (account, page)
);
CREATE INDEX pages_of_source ON pages (source, page);
CREATE INDEX pages_listed ON pages (state, place, account, fetched_at);
CREATE INDEX pages_due ON pages (account DESC, id) WHERE due_at IS NOT NULL;
CREATE VIRTUAL TABLE texts USING fts5 (
    title, body, tags,
    tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M* Co So'"
);
PRAGMA user_version = {_VERSION};
COMMIT;
"""
# These are the machine's fault. The file may be intact, so it is kept.
_ENVIRONMENT_ERRORS = (
    *(sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_READONLY),
    *(sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM),
)


class IndexDamaged(ThresherError):
    """The index was damaged and has been deleted. The next indexer rebuilds it."""


class IndexFile:
    """The search index of one home."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "search.db"

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Yield a read transaction. If there is no file yet, it is of an empty index."""
        with self._translating_errors(), closing(self._open() or _create(":memory:")) as index:
            index.execute("BEGIN")
            yield index

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection, making the file if need be. Hold `write_lock`; commit with `with`."""
        with self._translating_errors():
            if (index := self._open()) is None:
                self.discard()
                make_private_file(self.path)
                index = _create(self.path)
            with closing(index):
                index.execute("PRAGMA synchronous = NORMAL")
                index.execute("PRAGMA checkpoint_fullfsync = ON")  # for macOS
                yield index

    @contextmanager
    def write_lock(self) -> Iterator[bool]:
        """Try to become the one writer. Yield True if this process now is."""
        path = self.path.with_suffix(".lock")
        with explain_errors(path):
            file = path.open("a")
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                yield False
            else:
                yield True

    def is_being_written(self) -> bool:
        """Return True if some process holds the write lock."""
        with self.write_lock() as is_free:
            return not is_free

    def discard(self) -> None:
        """Delete the index."""
        with explain_errors(self.path):
            for ending in ("-wal", "-shm", ""):
                Path(f"{self.path}{ending}").unlink(missing_ok=True)

    def _open(self) -> sqlite3.Connection | None:
        try:
            index = sqlite3.connect(f"{self.path.as_uri()}?mode=rw", uri=True, timeout=30)
        except sqlite3.OperationalError:
            if self.path.exists() and not os.access(self.path, os.R_OK):  # it may be new by now
                raise
            return None
        index.row_factory = sqlite3.Row
        try:
            if index.execute("PRAGMA user_version").fetchone()[0] == _VERSION:
                return index
        except sqlite3.Error:
            index.close()
            raise
        index.close()
        return None

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            message = f"cannot use the search index {self.path}: {error}."
            if "no such module" in str(error):
                raise ThresherError(f"{message} Use a Python whose SQLite has FTS5.") from error
            if "syntax error" in str(error):
                raise
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _ENVIRONMENT_ERRORS:
                raise ThresherError(
                    f"{message} Check that it can be written, and the disk."
                ) from error
            self.discard()
            raise IndexDamaged(f"{message} It is being made again from the archive.") from error


def _create(path: Path | str) -> sqlite3.Connection:
    index = sqlite3.connect(path, timeout=30)
    index.row_factory = sqlite3.Row
    index.execute("PRAGMA journal_mode = WAL")
    index.executescript(_SCHEMA)
    return index
