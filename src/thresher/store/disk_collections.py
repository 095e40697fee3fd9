"""Collections for more than memory holds, each in a temporary SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

from thresher.model.errors import ThresherError

T = TypeVar("T")


class DiskDict(Generic[T]):
    """A disk-backed dict with text keys. A key may have several values, each under a number."""

    def __init__(self, connection: sqlite3.Connection, type_: Any) -> None:
        self._sql, self._decode = connection.execute, msgspec.msgpack.Decoder(type_).decode
        self._sql("CREATE TABLE items (key, number, value, PRIMARY KEY (key, number))")

    def put(self, key: str, value: T, number: int = 0, *, replace: bool = True) -> None:
        """Store a value. Without `replace`, one that has this key and number already stays."""
        statement = f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO items VALUES (?, ?, ?)"
        self._sql(statement, (key, number, msgspec.msgpack.encode(value)))

    def get(self, key: str) -> T | None:
        """Return the key's value with the lowest number, or None."""
        return next(self.get_all(key), None)

    def get_all(self, key: str) -> Iterator[T]:
        """Yield the key's values, in the order of their numbers."""
        found = self._sql("SELECT value FROM items WHERE key = ? ORDER BY number", (key,))
        return (self._decode(value) for (value,) in found)

    def values(self) -> Iterator[T]:
        """Yield all values, in the order of their keys."""
        found = self._sql("SELECT value FROM items ORDER BY key, number")
        return (self._decode(value) for (value,) in found)

    def by_number(self) -> Iterator[T]:
        """Yield all values, in the order of their numbers."""
        found = self._sql("SELECT value FROM items ORDER BY number")
        return (self._decode(value) for (value,) in found)


class DuplicateGroup(NamedTuple):
    """The records that share one digest."""

    size: int
    members: list[tuple[str, str]]  # the key and URL of the first few


class DuplicateCounter:
    """Finds the records that share a digest."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection.execute
        self._sql("CREATE TABLE seen (digest, key, url)")

    def add(self, digest: bytes, key: str, url: str) -> None:
        """Count a record under its digest."""
        self._sql("INSERT INTO seen VALUES (?, ?, ?)", (digest, key, url))

    def repeated(self, most: int) -> tuple[int, int, list[DuplicateGroup]]:
        """Return how many digests repeat, how many records have those, and the largest groups."""
        self._sql("CREATE INDEX by_digest ON seen (digest)")
        sizes = "SELECT digest, count(*) AS size FROM seen GROUP BY digest HAVING size > 1"
        groups, members = self._sql(f"SELECT count(*), total(size) FROM ({sizes})").fetchone()
        first = "SELECT key, url FROM seen WHERE digest = ? ORDER BY rowid LIMIT ?"
        largest = [
            DuplicateGroup(size, self._sql(first, (digest, most)).fetchall())
            for digest, size in self._sql(f"{sizes} ORDER BY size DESC, digest LIMIT ?", (most,))
        ]
        return groups, int(members), largest


@contextmanager
def disk_dict(type_: Any) -> Iterator[DiskDict[Any]]:
    """Open an empty DiskDict for values of that type, which lasts for the block."""
    with _temporary_database() as connection:
        yield DiskDict(connection, type_)


@contextmanager
def duplicate_counter() -> Iterator[DuplicateCounter]:
    """Open an empty DuplicateCounter, which lasts for the block."""
    with _temporary_database() as connection:
        yield DuplicateCounter(connection)


@contextmanager
def _temporary_database() -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect("")) as connection:
            yield connection
    except sqlite3.OperationalError as error:
        raise temporary_file_error(error) from error


def temporary_file_error(cause: object) -> ThresherError:
    """Return the error for a temporary file that cannot be written."""
    return ThresherError(f"cannot use a temporary file: {cause}. Set TMPDIR to a folder with room.")
