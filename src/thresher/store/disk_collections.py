"""More than memory holds, by key, in a temporary file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from thresher.model.errors import ThresherError

T = TypeVar("T")


class DiskDict(Generic[T]):
    """A key may have several values, each under its own number."""

    def __init__(self, connection: sqlite3.Connection, type_: Any) -> None:
        self._sql, self._decode = connection.execute, msgspec.msgpack.Decoder(type_).decode
        self._sql("CREATE TABLE notes (key, number, value, PRIMARY KEY (key, number))")

    def put(self, key: str, value: T, number: int = 0, *, replace: bool = True) -> None:
        statement = f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO notes VALUES (?, ?, ?)"
        self._sql(statement, (key, number, msgspec.msgpack.encode(value)))

    def get(self, key: str) -> T | None:
        return next(self.under(key), None)

    def under(self, key: str) -> Iterator[T]:
        found = self._sql("SELECT value FROM notes WHERE key = ? ORDER BY number", (key,))
        return (self._decode(value) for (value,) in found)

    def values(self) -> Iterator[T]:
        """In the order of their keys."""
        found = self._sql("SELECT value FROM notes ORDER BY key, number")
        return (self._decode(value) for (value,) in found)

    def by_number(self) -> Iterator[T]:
        found = self._sql("SELECT value FROM notes ORDER BY number")
        return (self._decode(value) for (value,) in found)


@contextmanager
def disk_dict(type_: Any) -> Iterator[DiskDict[Any]]:
    try:
        with closing(sqlite3.connect("")) as connection:
            yield DiskDict(connection, type_)
    except sqlite3.OperationalError as error:
        raise temporary_file_error(error) from error


def temporary_file_error(cause: object) -> ThresherError:
    return ThresherError(f"cannot use a temporary file: {cause}. Set TMPDIR to a folder with room.")


class DuplicateGroup(NamedTuple):
    size: int
    members: list[tuple[str, str]]  # the key and URL of the first few


class DuplicateCounter:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute
        self._sql("CREATE TABLE seen (mark, key, url)")

    def add(self, mark: bytes, key: str, url: str) -> None:
        self._sql("INSERT INTO seen VALUES (?, ?, ?)", (mark, key, url))

    def repeated(self, most: int) -> tuple[int, int, list[DuplicateGroup]]:
        """How many marks were added more than once, how often in all, and the commonest."""
        self._sql("CREATE INDEX by_mark ON seen (mark)")
        sizes = "SELECT mark, count(*) AS size FROM seen GROUP BY mark HAVING size > 1"
        groups, members = self._sql(f"SELECT count(*), total(size) FROM ({sizes})").fetchone()
        first = "SELECT key, url FROM seen WHERE mark = ? ORDER BY rowid LIMIT ?"
        largest = [
            DuplicateGroup(size, self._sql(first, (mark, most)).fetchall())
            for mark, size in self._sql(f"{sizes} ORDER BY size DESC, mark LIMIT ?", (most,))
        ]
        return groups, int(members), largest


@contextmanager
def duplicate_counter() -> Iterator[DuplicateCounter]:
    try:
        with closing(sqlite3.connect("")) as connection:
            yield DuplicateCounter(connection)
    except sqlite3.OperationalError as error:
        raise temporary_file_error(error) from error
