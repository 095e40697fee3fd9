"""Read JSON rows that are lists, by the names of the columns that the JSON gives near them."""

import re
from contextlib import suppress
from functools import cache
from itertools import chain
from typing import Any

from jmespath.exceptions import JMESPathError

from thresher.extract import jsondata
from thresher.extract.document import BadPage, Document
from thresher.extract.jsondata import JsonText
from thresher.extract.tables.columns import Columns
from thresher.extract.tables.grid import Cell, Line
from thresher.model.errors import Unreadable

# The keys of a list of columns, the likeliest first.
_LISTS = ["columns", "columnnames", "cols", "columnheaders", "headers", "header", "fields"]
_LISTS += ["fieldnames", "names", "keys", "schema", "meta", "metadata"]
_NAMES = ("name", "fieldName", "field", "id", "key", "label", "title", "text", "data")
_ANY = ("*", "table")
_MAX_DEPTH = 2


class Header:
    """The columns of some rows. A column that is an object may have several names."""

    def __init__(self, written: list[Any]) -> None:
        self.written = written
        spellings = [[_name_of(column, key) for column in written] for key in _NAMES]
        self.spellings = [
            list(names) for names in dict.fromkeys(map(tuple, spellings)) if any(names)
        ]
        self.position = cache(self._position)
        self._columns = [
            Columns([Line([Cell(name, name) for name in names])]) for names in self.spellings
        ]

    def check(self, row: list[Any]) -> None:
        """Raise Unreadable if the row's values cannot be matched to the columns."""
        if row == self.written:
            raise Unreadable("is in the row of headers. Find the rows with `each: {table: PATH}`")
        if len(row) != len(self.written):
            reason = f"is in a row of {len(row)} values, but there are {len(self.written)} columns"
            raise Unreadable(reason, found=row)

    def _position(self, header: str) -> int:
        """Return the column that has this name: exactly, or else as a table's header would."""
        exact = (
            [at for at, name in enumerate(names) if name == header] for names in self.spellings
        )
        found = next(filter(None, chain(exact, (each.find(header) for each in self._columns))), [])
        if len(found) == 1:
            return found[0]
        fault = "several columns" if found else "no column"
        every = self._columns[0].describe("")
        raise Unreadable(f'the JSON has {fault} "{header}"; its columns are {every}')


def cell_of(document: Document, row: list[Any], name: str) -> Any:
    """Return a list's value in the column of that name. Raise Unreadable."""
    if not (header := header_of(document, row)):
        raise Unreadable("has a `column`, but the JSON has no list of columns. Try `json: '[0]'`")
    header.check(row)
    value = row[header.position(name)]
    return JsonText(value) if type(value) is str else value


def as_object(document: Document, row: list[Any]) -> Any:
    """Return a list as an object, if the JSON names its columns. Raise Unreadable."""
    if not (header := header_of(document, row)):
        return row
    header.check(row)
    names = header.spellings[0]
    if len(set(names)) < len(names):
        raise Unreadable("is in a row whose columns share a name. Try `json: '[0]'`")
    return dict(zip(names, row, strict=True))


def header_of(document: Document, row: list[Any]) -> Header | None:
    """Return the columns of a row from the page's JSON, or None if it names none."""
    headers, searched = document.remember(_new_index)
    if id(row) not in headers:
        for data in document.parsed_json():
            if id(data) not in searched:
                searched.add(id(data))
                _index(data, headers)
    return headers.setdefault(id(row), (None, row))[0]


def rows_at(document: Document, table: str) -> list[Any]:
    """Return the rows at a path, without a row of headers. For `*`, those of the only table."""
    if (rows := _lists_at(document.json, table)) is None:
        reason = "each: the JSON has no list of lists at this `table`. Give the path to one"
        raise BadPage(reason, document.text[:200])
    header = header_of(document, rows[0]) if rows and isinstance(rows[0], list) else None
    body = rows[1:] if header and header.written == rows[0] else rows
    return [False if row is None else row for row in body]  # a null must fail, and not vanish


def has_rows_at(document: Document, table: str) -> bool:
    """Return True if the page's JSON has a list of lists at the path."""
    return _lists_at(document.json, table) is not None


def _lists_at(data: Any, table: str) -> list[Any] | None:
    if table not in _ANY or (isinstance(data, dict) and table in data):
        with suppress(JMESPathError):
            data = jsondata.compile_path(table)(data)
    if isinstance(data, dict) and (table in _ANY or _stated_columns(data)):
        lists = [value for value in dict.values(data) if isinstance(value, list)]
        tables = list(filter(_has_lists, lists)) or [value for value in lists if not value]
        data = tables[0] if len(tables) == 1 else None
    return data if data == [] or _has_lists(data) else None


def _has_lists(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, list) for item in value[:10])


def _new_index(document: Document) -> tuple[dict[int, tuple[Header | None, Any]], set[int]]:
    """Return each row's header by the row's id, and the ids of the JSON searched: none yet."""
    return {}, set()


def _index(data: Any, headers: dict[int, tuple[Header | None, Any]]) -> None:
    """Note the header of each list in a list: the nearest columns above it, or the first row."""
    waiting: list[tuple[Any, Header | None]] = [(data, None)]
    while waiting:
        value, header = waiting.pop()
        if isinstance(value, dict):
            stated = _stated_columns(value)
            inner, header = list(dict.values(value)), Header(stated) if stated else header
        elif isinstance(value, list):
            inner = value
            if _has_lists(value):
                own = header or (Header(value[0]) if _names_columns(value[0], str) else None)
                headers |= {id(row): (own, row) for row in value if isinstance(row, list)}
                inner = [item for item in value if not (own and isinstance(item, list))]
        else:
            continue
        waiting += [(item, header) for item in inner if isinstance(item, dict | list)]


def _stated_columns(data: dict[str, Any], depth: int = _MAX_DEPTH) -> list[Any] | None:
    """Return the object's list of columns, which may be in a part of it that has no rows."""
    by_name = {re.sub("[_-]", "", key).lower(): value for key, value in data.items()}
    if stated := next((by_name[key] for key in _LISTS if _names_columns(by_name.get(key))), None):
        return list(stated)
    if depth == _MAX_DEPTH and not any(map(_has_lists, by_name.values())):
        return None
    parts = (value for value in by_name.values() if isinstance(value, dict) and depth)
    about = (part for part in parts if not any(map(_has_lists, dict.values(part))))
    return next(filter(None, (_stated_columns(part, depth - 1) for part in about)), None)


def _names_columns(value: Any, kinds: Any = str | dict | int | None) -> bool:
    if not (isinstance(value, list) and all(isinstance(column, kinds) for column in value)):
        return False
    named = (column for column in value if not isinstance(column, int))
    return any(_name_of(column, key) for column in named for key in _NAMES)


def _name_of(column: Any, key: str) -> str:
    name = dict.get(column, key) if isinstance(column, dict) else column
    return str(name) if type(name) in (str, int) else ""
