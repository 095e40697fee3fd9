"""Filter and sort the records of a clean table by their fields, in SQL for both databases."""

import re
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field
from sqlalchemy import (
    JSON,
    Connection,
    Numeric,
    Select,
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
from thresher.model.errors import ThresherError, UsageError
from thresher.model.table import Column, Table
from thresher.publish.clean_table import choose_table
from thresher.queries.filters import ShortText
from thresher.source.suggestions import choices
from thresher.store.published import changes, history
from thresher.store.published.history import Version
from thresher.store.schema import versions
from thresher.store.sources import StoredSource

FieldTest = Literal["contains", "is", "at_least", "at_most", "empty", "filled"]

_NUMBER = re.compile(r"-?[0-9]{1,40}(\.[0-9]{1,40})?")
_START_OF_A_TIME = re.compile(r"\d{4}(-\d\d(-\d\d(T\d\d\S*)?)?)?", re.ASCII | re.IGNORECASE)
_SORTED_LETTERS = 200


@dataclass(frozen=True)
class RecordFilter:
    """Which records of which table, in what order."""

    table: ShortText | None = None
    field: Annotated[ShortText | None, Field(description="Without it, any field may pass.")] = None
    test: FieldTest = "contains"
    value: ShortText = ""
    sort: Annotated[ShortText | None, Field(description="A field. Without it, the key.")] = None
    descending: bool = False
    stale: Annotated[bool, Field(description="Only the stale records.")] = False


class TableState(NamedTuple):
    """One table as one publication left it."""

    source_id: int
    table: Table
    publication: int

    @property
    def all_versions(self) -> tuple[Any, ...]:
        """The conditions for every version that the table has had."""
        return versions.c.source_id == self.source_id, versions.c.table_name == self.table.name

    @property
    def visible(self) -> tuple[Any, ...]:
        """The conditions for the versions that a reader of this publication sees."""
        lasts = versions.c.until.is_(None) | (versions.c.until > self.publication)
        return *self.all_versions, versions.c.since <= self.publication, lasts


def published_tables(conn: Connection, source: StoredSource) -> dict[str, Table]:
    """Return a source's published tables, by the names that users know."""
    found = history.tables_of(conn, source.publication)
    return {name.lstrip("_"): choose_table(source.name, found, name.lstrip("_")) for name in found}


def table_state(conn: Connection, source: StoredSource, table: str | None) -> TableState:
    """Return the named table as it is published, or without a name the first."""
    if not (known := published_tables(conn, source)):
        raise ThresherError(f"{source.name} has published no records.")
    if table is not None and table not in known:
        raise UsageError(f'{source.name} has no table "{table}". {choices(table, known)}')
    return TableState(source.id, known[table or next(iter(known))], source.publication)


def parse_cursor(conn: Connection, source: StoredSource, after: str) -> tuple[int, bytes]:
    """Return the publication and the record's id that the `next` of an earlier page names."""
    number, _, id = after.partition(".")
    with suppress(ValueError):
        publication = int(number)
        is_in_range = 0 < publication <= source.publication
        if is_in_range and changes.publication(conn, source.id, publication):
            return publication, bytes.fromhex(id)
    raise UsageError("`after` is not the `next` of an earlier page. Start from the first page.")


def _is_numeric(column: Column) -> bool:
    return column.type in ("integer", "decimal") and not column.many


class FieldSql:
    """Writes SQL for a record's fields. A value from before its field changed type is no number."""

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
        """Return the field as text."""
        value = self._value(column)
        if self._is_sqlite and column.type == "boolean":
            value = case({1: "true", 0: "false"}, value=value, else_=value)
        return cast(value, Text)

    def ordered(self, column: Column) -> Any:
        """Return the field in the form by which it is sorted and compared."""
        value = self._value(column)
        if not _is_numeric(column):
            text = func.lower(func.substr(self.text(column), 1, _SORTED_LETTERS))
            return text if self._is_sqlite else text.collate("C")
        if self._is_sqlite:
            return case((func.typeof(value) != "text", value))
        kind = func.json_typeof(cast(versions.c.data, JSON).op("->")(literal(column.name)))
        return case((kind == "number", cast(value, Numeric)))

    def is_filled(self, column: Column) -> Any:
        """Test that the field has a value."""
        return func.coalesce(self.text(column), "").not_in(("", "[]"))

    def holds(self, text: Any, piece: str, *, whole: bool = False) -> Any:
        """Test that a text holds the piece, or is it, in any case. LIKE folds only ASCII."""
        if not piece.isascii():
            forms = ({letter, letter.lower(), letter.upper()} for letter in piece)
            pattern = "".join(f"(?:{'|'.join(map(re.escape, sorted(form)))})" for form in forms)
            return text.regexp_match(rf"\A{pattern}\Z" if whole else pattern)
        pattern = re.sub(r"[%_/]", r"/\g<0>", piece)
        like = text.like if self._is_sqlite else text.ilike
        return like(pattern if whole else f"%{pattern}%", escape="/")

    def passes(self, column: Column, test: FieldTest, given: str) -> Any:
        """Test the field against the value that the user gave."""
        if test in ("empty", "filled"):
            return self.is_filled(column) if test == "filled" else ~self.is_filled(column)
        value, bound = self.ordered(column), func.lower(given)
        if is_number := _is_numeric(column) and bool(_NUMBER.fullmatch(given)):
            bound = self._number(Decimal(given))
        elif _is_numeric(column) and test != "contains":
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
        if self._is_sqlite and _is_numeric(column) and "." in given:  # it reads 12.50 as 12.5
            text += "0" * len(given)
        return self.holds(text, given, whole=test == "is")

    def _number(self, number: Decimal) -> Any:
        if not self._is_sqlite:
            return literal(number, Numeric)
        return func.json_extract(format(number, "f"), "$")  # rounded just as the stored ones are


def select_records(
    conn: Connection, state: TableState, wanted: RecordFilter, after: bytes | None = None
) -> Select[Any]:
    """Select the versions that pass the filter, or raise UsageError if it makes no sense.

    Empty values come last, and equal ones in the order of their keys.
    """
    fields, id, text = FieldSql(conn), versions.c.record_id, wanted.value.strip()
    field = _column(state.table, wanted.field)
    _check_comparable(field, wanted.test, text)
    query = select(*(versions.c[name] for name in Version._fields)).where(*state.visible)
    if wanted.stale:
        query = query.where(versions.c.stale)
    if text and wanted.test == "contains":  # most records fail this, and are then never parsed
        query = query.where(fields.holds(versions.c.data, jsontext.dumps(text)[1:-1]))
    if text or wanted.test in ("empty", "filled"):
        columns = [field] if field else state.table.columns
        query = query.where(or_(*(fields.passes(column, wanted.test, text) for column in columns)))
    if (sort := _column(state.table, wanted.sort)) is None:
        if after is not None:
            query = query.where(id < after if wanted.descending else id > after)
        return query.order_by(id.desc() if wanted.descending else id)
    value = fields.ordered(sort)
    if after is not None:
        last = conn.scalar(select(value).where(*state.visible, id == after))
        query = query.where(_follows(value, last, id > after, wanted.descending))
    return query.order_by((value.desc() if wanted.descending else value).nulls_last(), id)


def _column(table: Table, name: str | None) -> Column | None:
    columns = {column.name: column for column in table.columns}
    if name and name not in columns:
        raise UsageError(f'{table.name} has no field "{name}". {choices(name, columns)}')
    return columns.get(name or "")


def _check_comparable(field: Column | None, test: FieldTest, value: str) -> None:
    if field is None and value and test in ("at_least", "at_most"):
        raise UsageError(f'choose the field that is to be {test.replace("_", " ")} "{value}".')
    if not (field and value and test in ("is", "at_least", "at_most")):
        return
    if _is_numeric(field) and not _NUMBER.fullmatch(value):
        raise UsageError(f'{field.name} holds numbers, and "{value}" is none. Write it like 12.5')
    if field.type in ("date", "datetime") and not _START_OF_A_TIME.fullmatch(value):
        raise UsageError(f'{field.name} holds dates. Write "{value}" like 2026-03-31')


def _follows(value: Any, last: Any, on_a_tie: Any, descending: bool) -> Any:
    if last is None:
        return value.is_(None) & on_a_tie
    last = type_coerce(last, value.type)
    beyond = value < last if descending else value > last
    return func.coalesce(beyond | ((value == last) & on_a_tie), True)
