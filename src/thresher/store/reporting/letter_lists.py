"""Dead letters by the group and by the page."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from thresher.store.schema import dead_letters as letters


class Which(NamedTuple):
    """A reason must match whole: "price: missing" is not "old_price: missing"."""

    source_ids: Collection[int]
    state: str = "open"
    stage: str | None = None
    reason: str | None = None

    @property
    def conditions(self) -> list[Any]:
        given = {"state": self.state, "stage": self.stage, "reason": self.reason}
        same = (letters.c[name] == value for name, value in given.items() if value is not None)
        return [letters.c.source_id.in_(self.source_ids), *same]


class Group(NamedTuple):
    source_id: int
    stage: str
    reason: str
    size: int
    first_id: int
    last_at: float


def groups(conn: Connection, which: Which, offset: int, limit: int) -> list[Group]:
    """The largest first."""
    by, first = (letters.c.source_id, letters.c.stage, letters.c.reason), func.min(letters.c.id)
    query = select(*by, func.count(), first, func.max(letters.c.last_at)).where(*which.conditions)
    query = query.group_by(*by).order_by(func.count().desc(), first)
    return [Group(*row) for row in conn.execute(query.offset(offset).limit(limit))]


def ids(conn: Connection, which: Which, after: int = 0, limit: int | None = None) -> list[int]:
    query = select(letters.c.id).where(*which.conditions, letters.c.id > after)
    return list(conn.scalars(query.order_by(letters.c.id).limit(limit)))


def count(conn: Connection, which: Which) -> int:
    return int(conn.scalar(select(func.count()).where(*which.conditions)) or 0)
