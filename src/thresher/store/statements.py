"""One cache of compiled SQL for all the engines of a process.

SQLAlchemy keeps one for each engine, and every call of the API opens an engine of its own.
Compiling the same statements again would be a third of what a small run costs its caller.
"""

from typing import Any

from sqlalchemy import Dialect
from sqlalchemy.util import LRUCache


class _SharedCache(LRUCache[Any, Any]):
    def get(self, key: Any, default: Any = None) -> Any:
        return super().get(_for_any_engine(key), default)

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(_for_any_engine(key), value)


def _for_any_engine(key: tuple[Any, ...]) -> tuple[Any, ...]:
    """A key holds its engine's own dialect, which compiles as any other for that server does."""
    return tuple(
        (part.name, part.server_version_info) if isinstance(part, Dialect) else part for part in key
    )


COMPILED = _SharedCache(1000)
