"""A clean table a page at a time: its records, their changes, and how full its fields were."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from sqlalchemy import (
    JSON,
    Connection,
    Numeric,
    Text,
    case,
    cast,
    false,
    func,
    literal,
    or_,
    select,
    type_coerce,
)

from thresher.model import jsontext
from thresher.model.table import Column, Table
from thresher.store.database import batches, stream
from thresher.store.published.history import Version
from thresher.store.schema import publications, versions

Test = Literal["contains", "is", "at_least", "at_most", "empty", "filled"]
Change = Literal["created", "updated", "removed"]

NUMBER = re.compile(r"-?[0-9]{1,40}(\.[0-9]{1,40})?")
_SORTED_LETTERS = 200
_FEW_CHANGES = 2_000
_VERSION = [versions.c[name] for name in Version._fields]


class Place(NamedTuple):
    """One table as one publication left it."""

    source_id: int
    table: Table
    publication: int

    @property
    def own(self) -> tuple[Any, ...]:
        return versions.c.source_id == self.source_id, versions.c.table_name == self.table.name

    @property
    def visible(self) -> tuple[Any, ...]:
        lasts = versions.c.until.is_(None) | (versions.c.until > self.publication)
        return *self.own, versions.c.since <= self.publication, lasts


class Choice(NamedTuple):
    """Which records, in what order. With no `column`, any may pass the test."""

    column: Column | None = None
    test: Test | None = None
    value: str = ""
    sort: Column | None = None  # else by key
    descending: bool = False
    stale: bool = False  # only those


def is_numeric(column: Column) -> bool:
    return column.type in ("integer", "decimal") and not column.many


class _Fields:
    """A record's fields in SQL. A value from before its field changed type is no number."""

    def __init__(self, conn: Connection) -> None:
        self._is_sqlite = conn.dialect.name == "sqlite"

    def _value(self, column: Column) -> Any:
        if not self._is_sqlite:
            return cast(versions.c.data, JSON).op("->>", return_type=Text)(literal(column.name))
        if '"' not in column.name and "\\" not in column.name:
            return func.json_extract(versions.c.data, f'$."{column.name}"')
        each = func.json_each(versions.c.data).table_valued("key", "value")
        return select(each.c.value).where(each.c.key == column.name).scalar_subquery()

    def text(self, column: Column) -> Any:
        value = self._value(column)
        if self._is_sqlite and column.type == "boolean":
            value = case({1: "true", 0: "false"}, value=value, else_=value)
        return cast(value, Text)

    def ordered(self, column: Column) -> Any:
        value = self._value(column)
        if not is_numeric(column):
            text = func.lower(func.substr(self.text(column), 1, _SORTED_LETTERS))
            return text if self._is_sqlite else text.collate("C")
        if self._is_sqlite:
            return case((func.typeof(value) != "text", value))
        kind = func.json_typeof(cast(versions.c.data, JSON).op("->")(literal(column.name)))
        return case((kind == "number", cast(value, Numeric)))

    def is_filled(self, column: Column) -> Any:
        return func.coalesce(self.text(column), "").not_in(("", "[]"))

    def holds(self, text: Any, piece: str, *, whole: bool = False) -> Any:
        """Whatever the case, which LIKE ignores only in ASCII."""
        if not piece.isascii():
            forms = ({one, one.lower(), one.upper()} for one in piece)
            pattern = "".join(f"(?:{'|'.join(map(re.escape, sorted(one)))})" for one in forms)
            return text.regexp_match(rf"\A{pattern}\Z" if whole else pattern)
        pattern = re.sub(r"[%_/]", r"/\g<0>", piece)
        like = text.like if self._is_sqlite else text.ilike
        return like(pattern if whole else f"%{pattern}%", escape="/")

    def passes(self, column: Column, test: Test, given: str) -> Any:
        if test in ("empty", "filled"):
            return self.is_filled(column) if test == "filled" else ~self.is_filled(column)
        value, bound = self.ordered(column), func.lower(given)
        if is_number := is_numeric(column) and bool(NUMBER.fullmatch(given)):
            bound = self._number(Decimal(given))
        elif is_numeric(column) and test != "contains":
            return false()
        if test == "at_least":
            return value >= bound
        if test == "at_most":  # a day takes in its times
            is_day = column.type == "datetime"
            return (func.substr(value, 1, len(given)) if is_day else value) <= bound
        if test == "is" and is_number:
            return value == bound
        if column.many:  # whose text is JSON
            given = jsontext.dumps(given)[1:-1]
            if test == "is":
                item = re.escape(given)
                return self.text(column).regexp_match(rf'[\[,]("{item}"|{item})[\],]')
        text = self.text(column)
        if self._is_sqlite and is_numeric(column) and "." in given:  # it reads 12.50 as 12.5
            text += "0" * len(given)
        return self.holds(text, given, whole=test == "is")

    def _number(self, number: Decimal) -> Any:
        if not self._is_sqlite:
            return literal(number, Numeric)
        return func.json_extract(format(number, "f"), "$")  # rounded just as the stored ones are


def chosen(
    conn: Connection,
    place: Place,
    choice: Choice,
    after: bytes | None = None,
    limit: int | None = None,
) -> Iterator[Version]:
    """Empty values come last, and equal ones in the order of their keys."""
    fields, id = _Fields(conn), versions.c.record_id
    query = select(*_VERSION).where(*place.visible)
    if choice.stale:
        query = query.where(versions.c.stale)
    if choice.test == "contains":  # most records fail this, and are then never parsed
        query = query.where(fields.holds(versions.c.data, jsontext.dumps(choice.value)[1:-1]))
    if choice.test:
        columns = [choice.column] if choice.column else place.table.columns
        query = query.where(or_(*(fields.passes(c, choice.test, choice.value) for c in columns)))
    if choice.sort is None:
        if after is not None:
            query = query.where(id < after if choice.descending else id > after)
        query = query.order_by(id.desc() if choice.descending else id)
    else:
        value = fields.ordered(choice.sort)
        if after is not None:
            last = conn.scalar(select(value).where(*place.visible, id == after))
            query = query.where(_follows(value, last, id > after, choice.descending))
        query = query.order_by((value.desc() if choice.descending else value).nulls_last(), id)
    return map(Version._make, stream(conn, query.limit(limit)))


def _follows(value: Any, last: Any, on_a_tie: Any, descending: bool) -> Any:
    if last is None:
        return value.is_(None) & on_a_tie
    last = type_coerce(last, value.type)
    beyond = value < last if descending else value > last
    return func.coalesce(beyond | ((value == last) & on_a_tie), True)


def count(conn: Connection, place: Place) -> int:
    return int(conn.scalar(select(func.count()).where(*place.visible)) or 0)


def among(conn: Connection, place: Place, ids: Sequence[bytes]) -> list[Version]:
    query = select(*_VERSION).where(*place.visible)
    found = (conn.execute(query.where(versions.c.record_id.in_(some))) for some in batches(ids))
    return [Version(*row) for rows in found for row in rows]


def changed_ids(
    conn: Connection, place: Place, change: Change | None, after: bytes, limit: int
) -> list[bytes]:
    """The next records that the publication changed, in order."""
    begun = versions.c.change == change if change else versions.c.change.is_not(None)
    ended = versions.c.removed.is_not(None) & versions.c.removed
    ways = [
        *([(versions.c.since == place.publication) & begun] if change != "removed" else []),
        *([(versions.c.until == place.publication) & ended] if change in (None, "removed") else []),
    ]
    ids, found = select(versions.c.record_id), []
    for way in ways:
        # A few are found by the publication's index. Many are soon met in the table's own order.
        few = conn.scalars(ids.where(way, place.own[1]).limit(_FEW_CHANGES)).all()
        if len(few) == _FEW_CHANGES:
            onward = ids.where(*place.own, versions.c.record_id > after, way)
            few = conn.scalars(onward.order_by(versions.c.record_id).limit(limit)).all()
        found += [id for id in few if id > after]
    return sorted(found)[:limit]


class Fill(NamedTuple):
    run_id: int
    published_at: float
    rows: int
    filled: list[int]  # for each of the table's columns


def fill(conn: Connection, place: Place, most: int) -> list[Fill]:
    """As each of the latest publications left it, oldest first, from one pass over the versions."""
    shown = select(publications.c.id, publications.c.run_id, publications.c.published_at).where(
        publications.c.source_id == place.source_id, publications.c.id <= place.publication
    )
    latest = conn.execute(shown.order_by(publications.c.id.desc()).limit(most)).all()[::-1]
    fields, span = _Fields(conn), (versions.c.since, versions.c.until)
    sums = (func.count().filter(fields.is_filled(one)) for one in place.table.columns)
    lasted = versions.c.until.is_(None) | (versions.c.until > latest[0].id)
    query = select(*span, func.count(), *sums).where(*place.own, lasted).group_by(*span)
    spans, found = conn.execute(query).all(), []
    for id, run_id, at in latest:
        stood = [one[2:] for one in spans if one.since <= id < (one.until or id + 1)]
        rows, *filled = map(sum, zip([0] * (len(place.table.columns) + 1), *stood, strict=True))
        found.append(Fill(run_id, at, rows, filled))
    return found
