"""More than memory holds, by key, in a temporary file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, Generic, TypeVar

import msgspec

from thresher.model.errors import ThresherError

T = TypeVar("T")


class Notebook(Generic[T]):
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
def notebook(type_: Any) -> Iterator[Notebook[Any]]:
    try:
        with closing(sqlite3.connect("")) as connection:
            yield Notebook(connection, type_)
    except sqlite3.OperationalError as error:
        raise no_room(error) from error


def no_room(cause: object) -> ThresherError:
    return ThresherError(f"cannot use a temporary file: {cause}. Set TMPDIR to a folder with room.")
