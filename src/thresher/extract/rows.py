"""A `record` of a source, read from a page: each row becomes a part, or a dead letter too."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from thresher.extract import jsondata
from thresher.extract.convert import Converter
from thresher.extract.document import BadPage, Document
from thresher.extract.find import Context, Want, as_text, compile_finder
from thresher.model import limits
from thresher.model.errors import Unreadable
from thresher.model.extraction import DeadLetter, Part
from thresher.model.jsontext import storable
from thresher.model.keys import key_of
from thresher.source.fields import Field
from thresher.source.source import Source
from thresher.source.spec import Record

_WANTS: dict[str, Want] = {"url": "url", "html": "html", "date": "date", "datetime": "date"}
_WANTS |= {"integer": "number", "decimal": "number", "boolean": "flag"}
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
        self._convert_default = self._convert
        if field.format and re.match(r"\d{4}-\d\d-\d\d", str(field.default)):
            as_iso = field.model_copy(update={"format": None})
            self._convert_default = Converter(as_iso, None, source.spec.timezone)
        self._nulls = {"", *(text.casefold() for text in field.nulls)}

    def read(self, context: Context, given: Mapping[str, Any] | None) -> Any:
        field = self._field
        try:
            values = self._converted(self._found(context, given), self._convert, context.document)
            if not values and field.default is not None:
                default = jsondata.spread(field.default)
                values = self._converted(default, self._convert_default, context.document)
            elif not values and field.required:
                raise self._missing(context)
        except Unreadable as error:
            raise _Fault(self.name, str(error)) from error
        return values if field.many else next(iter(values), None)

    def _found(self, context: Context, given: Mapping[str, Any] | None) -> Iterable[Any]:
        field = self._field
        if given is not None and (self.name in given or not field.finds):
            value = given.get(self.name)
            found = list(value) if isinstance(value, list | tuple) else [value]
        elif field.json_ and not (field.places or field.regex):
            found = list(self._find(context))
        else:
            return self._find(context)
        # The first match of a selector is a convention. The first item of a list is a loss.
        if not field.many and any(one != found[0] for one in found[1:]):
            raise _Fault(self.name, "is a list. Set `many: true`, or pick one item with [0]", found)
        return found

    def _converted(self, found: Iterable[Any], convert: Converter, document: Document) -> list[Any]:
        values, one = [], None
        try:
            for one in found if self._field.many else islice(found, 1):
                if not self._is_null(one):
                    values.append(convert(one, document))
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
        self._json_path = record.each.json_ if record.each and not record.each.places else None
        self._selects = bool(record.each and (record.each.css or record.each.xpath))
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
        return [Context(document, row) for row in rows]

    def why_no_rows(self, document: Document) -> str | None:
        """The fault, if the page is not even of the shape that `each` expects."""
        if self._selects and document.format == "json":
            return "each: the page is JSON. Find its rows with {json: …}"
        if self._json_path and jsondata.lacks(document.json, self._json_path):
            return "each: the JSON has no such key. If that means no rows, set `empty_if`"
        return None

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
