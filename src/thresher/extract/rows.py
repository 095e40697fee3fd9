"""A `record` of a source, read from a page: each row becomes a part, or a dead letter too."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from thresher.extract import jsondata
from thresher.extract.convert import Converter
from thresher.extract.document import BadPage, Document
from thresher.extract.find import Context, Want, as_text, compile_finder
from thresher.extract.markup import Node
from thresher.model import limits
from thresher.model.errors import Unreadable
from thresher.model.extraction import DeadLetter, Part
from thresher.model.jsontext import storable
from thresher.model.keys import key_of
from thresher.source.fields import Field
from thresher.source.source import Source
from thresher.source.spec import Record

_WANTS: dict[str, Want] = {"url": "url", "html": "html", "date": "date", "datetime": "date"}
_SHOWN_CHARACTERS = 1_000


class _Fault(Exception):
    def __init__(self, field: str | None, reason: str, found: Any = None) -> None:
        self.field = field
        self.reason = f"{field}: {reason}" if field else reason
        self.value = None if found is None else shown(found)


def shown(value: Any) -> str:
    try:
        return storable(as_text(value)[:_SHOWN_CHARACTERS])
    except (TypeError, ValueError, RecursionError):
        return f"<{type(value).__name__}>"


class _FieldReader:
    def __init__(self, name: str, field: Field, source: Source) -> None:
        self.name, self._field = name, field
        want = "text" if field.format else _WANTS.get(field.type, "text")
        self._find = compile_finder(field, want, every_match=field.many)
        self._before_regex = compile_finder(field.model_copy(update={"regex": None}), want)
        self._convert = Converter(field, source.spec.locale, source.spec.timezone)
        self._nulls = {"", *(text.casefold() for text in field.nulls)}

    def read(self, context: Context, given: Mapping[str, Any] | None) -> Any:
        field = self._field
        if given is not None and (self.name in given or not field.finds):
            value = given.get(self.name)
            found: Iterable[Any] = value if isinstance(value, list | tuple) else [value]
        else:
            found = self._find(context)
        values = self._converted(found, context.document)
        if not values and field.default is not None:
            values = self._converted(jsondata.spread(field.default), context.document)
        elif not values and field.required:
            raise self._missing(context)
        return values if field.many else next(iter(values), None)

    def _converted(self, found: Iterable[Any], document: Document) -> list[Any]:
        values, one = [], None
        try:
            for one in found if self._field.many else islice(found, 1):
                if not self._is_null(one):
                    values.append(self._convert(one, document))
        except Unreadable as error:
            raise _Fault(self.name, str(error), one) from error
        except (TypeError, UnicodeError) as error:
            raise _Fault(self.name, f"is not a valid {self._field.type}", one) from error
        return values

    def _is_null(self, found: Any) -> bool:
        if isinstance(found, str):
            return found.strip().casefold() in self._nulls
        return found is None or (bool(self._field.nulls) and as_text(found) in self._nulls)

    def _missing(self, context: Context) -> _Fault:
        field = self._field
        if field.css and context.document.format == "json":
            return _Fault(self.name, "is required, but the page is JSON. Find it with {json: …}")
        text = next(iter(self._before_regex(context)), None) if field.finds else None
        if field.regex and not self._is_null(text):
            return _Fault(self.name, "does not match its `regex`", text)
        return _Fault(self.name, "is required, but is missing", text or None)


class RowReader:
    def __init__(self, record: Record, source: Source) -> None:
        self.table = source.table_of(record)
        self._each = compile_finder(record.each, "node", every_match=True) if record.each else None
        self._fields = [_FieldReader(name, field, source) for name, field in record.fields.items()]
        self._names = set(record.fields)
        self._key = record.key_fields

    @property
    def finds_its_rows(self) -> bool:
        return self._each is not None

    def contexts(self, document: Document) -> list[Context]:
        if self._each is None:
            return [Context(document)]
        try:
            rows = at_most(limits.ROWS_A_PAGE, "rows", self._each(Context(document)))
        except Unreadable as error:
            raise BadPage(f"each: {error}") from error
        nodes = frozenset(row for row in rows if isinstance(row, Node))
        return [Context(document, row, nodes) for row in rows]

    def read(
        self, context: Context, number: int, given: Mapping[str, Any] | None = None
    ) -> tuple[Part, DeadLetter | None]:
        """`given` is what a parser made of the row."""
        row, faults = {}, []
        for field in self._fields:
            try:
                row[field.name] = field.read(context, given)
            except _Fault as fault:
                faults.append(fault)
        for name in given or ():
            if name not in self._names and name != "_table":
                faults.append(
                    _Fault(shown(name), "is not in `fields`. Declare it", given and given[name])
                )
        key = None
        if all(name in row for name in self._key):
            values = [row[name] for name in self._key]
            if any(value not in (None, []) for value in values):
                key = key_of(values)
            else:
                faults.append(_Fault(self._key[0], "is the key, but is missing"))
        if not faults:
            return Part(self.table, key, row), None
        first, *others = faults
        details = tuple(
            f"{one.reason} ({one.value})" if one.value else one.reason for one in others
        )
        letter = DeadLetter(
            "validate",
            first.reason,
            first.field,
            first.value,
            self.table,
            key,
            number,
            row,
            details,
        )
        return Part(self.table, key, None), letter


def at_most(limit: int, what: str, found: Iterable[Any]) -> list[Any]:
    items = list(islice(found, limit + 1))
    if len(items) > limit:
        raise BadPage(f"the page has over {limit:,} {what}, which is the limit")
    return items
