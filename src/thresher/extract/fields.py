"""Read a mapping of `fields` from a page or one of its rows, with defaults, nulls and errors."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from thresher.extract import jsondata
from thresher.extract.conversion import Converter
from thresher.extract.document import BadPage
from thresher.extract.finders import SearchScope, ValueKind, as_list, compile_finder
from thresher.extract.jsondata import JsonText, as_text, may_be_thousands
from thresher.extract.locales import number_style
from thresher.model.errors import Unreadable
from thresher.model.jsontext import storable
from thresher.model.sketch import sketch
from thresher.model.table import SKETCH, Row
from thresher.source.fields import Field
from thresher.source.source import Source

_VALUE_KINDS: dict[str, ValueKind] = {
    "url": "url",
    "file": "url",
    "html": "html",
    "date": "date",
    "datetime": "date",
}
_VALUE_KINDS |= {"integer": "number", "decimal": "number", "boolean": "flag"}
_EXCERPT_LENGTH = 1_000


class FieldError(Exception):
    """A field's value is missing or invalid. It becomes the row's dead letter."""

    def __init__(self, field: str | None, reason: str, found: Any = None) -> None:
        self.field = field
        self.reason = f"{field}: {reason}" if field else reason
        self.value = None if found is None else excerpt(found)


def excerpt(value: Any) -> str:
    """Return the start of any value as storable text, for a dead letter or a message."""
    try:
        return storable(as_text(value)[:_EXCERPT_LENGTH])
    except (TypeError, ValueError, RecursionError):
        return f"<{type(value).__name__}>"


class _FieldReader:
    def __init__(self, name: str, field: Field, source: Source) -> None:
        self.name, self._field = name, field
        want = "text" if field.format else _VALUE_KINDS.get(field.type, "text")
        self._find = compile_finder(field, want, every_match=field.many, strict=True)
        self._before_regex = compile_finder(field.model_copy(update={"regex": None}), want)
        self._convert = Converter(field, source.spec.locale, source.spec.timezone)
        self._convert_default = self._convert
        if field.format and re.match(r"\d{4}-\d\d-\d\d", str(field.default)):
            as_iso = field.model_copy(update={"format": None})
            self._convert_default = Converter(as_iso, None, source.spec.timezone)
        self._number_locale = source.spec.locale if want == "number" else None
        self._reads_json = any(finder.json_ for finder in field.with_fallbacks())
        self._nulls = {"", *(text.casefold() for text in field.nulls)}

    def read(self, scope: SearchScope, parser_row: Mapping[str, Any] | None) -> Any:
        field = self._field
        try:
            values = self._convert_all(self._find_values(scope, parser_row), self._convert, scope)
            if not values and field.default is not None:
                default = jsondata.constant_items(field.default)
                values = self._convert_all(default, self._convert_default, scope)
            elif not values and field.required:
                raise self._missing_error(scope)
        except Unreadable as error:
            raise FieldError(self.name, str(error), error.found) from error
        return values if field.many else values[0] if values else None

    def _find_values(
        self, scope: SearchScope, parser_row: Mapping[str, Any] | None
    ) -> Iterable[Any]:
        field = self._field
        if parser_row is not None and (self.name in parser_row or not field.finds):
            value = parser_row.get(self.name)
            found = list(value) if isinstance(value, list | tuple) else [value]
        elif (field.var or (field.json_ and not field.places)) and not field.regex:
            found = list(self._find(scope))
        else:
            return self._find(scope)
        # The first match of a selector is a convention. The first item of a list is a loss.
        if field.type == "json" and not field.many and len(found) > 1:
            return [found]
        if not field.many and any(item != found[0] for item in found[1:]):
            raise FieldError(
                self.name, "is a list. Set `many: true`, or pick one item with [0]", found
            )
        return found

    def _convert_all(
        self, found: Iterable[Any], convert: Converter, scope: SearchScope
    ) -> list[Any]:
        values, item = [], None
        try:
            for item in found if self._field.many else islice(found, 1):
                if not self._is_null(item):
                    if self._number_locale and type(item) is JsonText:
                        self._check_decimal_point(item, self._number_locale, scope.row)
                    values.append(convert(item, scope.document))
        except Unreadable as error:
            culprit = item if error.found is None else error.found
            raise FieldError(self.name, str(error), culprit) from error
        except (TypeError, UnicodeError) as error:
            raise FieldError(self.name, f"is not a valid {self._field.type}", item) from error
        return values

    def _check_decimal_point(self, text: str, locale: str, row: Any) -> None:
        """Refuse a JSON string such as "1.299" where the locale would read it as thousands."""
        if not may_be_thousands(text) or "." not in number_style(locale).groups:
            return
        # Structured data must have a decimal point, and shops pad its prices, as in 19.990.
        is_structured = not self._reads_json or (isinstance(row, dict) and "@type" in row)
        if not (is_structured and text.rstrip().endswith("0")):
            raise Unreadable(
                "has a point that marks thousands in this `locale`, and decimals in JSON. Say which"
                " with `json`: to_string(…) for thousands, or to_number(…), around its path or @"
            )

    def _is_null(self, found: Any) -> bool:
        if isinstance(found, str):
            text = found.strip()
            return not text or (bool(self._field.nulls) and text.casefold() in self._nulls)
        return found is None or (bool(self._field.nulls) and as_text(found) in self._nulls)

    def _missing_error(self, scope: SearchScope) -> FieldError:
        field = self._field
        is_in_json = field.json_ or field.column or isinstance(scope.row, str)
        if field.css and scope.document.format == "json" and not is_in_json:
            return FieldError(
                self.name, "is required, but the page is JSON. Find it with {json: …}"
            )
        text = next(iter(self._before_regex(scope)), None) if field.finds else None
        if field.regex and not self._is_null(text):
            return FieldError(self.name, "does not match its `regex`", text)
        return FieldError(self.name, "is required, but is missing", text or None)


class FieldsReader:
    """Reads all the fields of a record, or those that a joined page adds."""

    def __init__(self, fields: Mapping[str, Field], source: Source) -> None:
        self._fields = fields
        self._readers = [_FieldReader(name, field, source) for name, field in fields.items()]
        self._files = [name for name, field in fields.items() if field.type == "file"]

    def read(
        self, scope: SearchScope, parser_row: Mapping[str, Any] | None = None
    ) -> tuple[Row, list[FieldError]]:
        """Return the values that could be read, and an error for each that could not.

        Values in `parser_row`, which the user's parser gave, take the place of their finders.
        """
        row, errors = {}, []
        for reader in self._readers:
            compared = self._fields[reader.name].near_duplicate_of
            try:
                row[reader.name] = None if compared else reader.read(scope, parser_row)
            except FieldError as error:
                errors.append(error)
        for name, field in self._fields.items():
            if field.near_duplicate_of and not errors:
                row[SKETCH + name] = sketch(str(row[field.near_duplicate_of] or ""))
        for name, value in (parser_row or {}).items():
            if name not in self._fields and name != "_table":
                errors.append(FieldError(excerpt(name), "is not in `fields`. Declare it", value))
        return row, errors

    def file_urls(self, row: Row) -> list[str]:
        """Return the URLs in the row's `file` fields, which are to be downloaded."""
        return [url for name in self._files for url in as_list(row.get(name)) if url]

    def blank_row(self) -> Row:
        """Return a row in which every field is empty."""
        return {name: [] if field.many else None for name, field in self._fields.items()}


def take_at_most(limit: int, what: str, found: Iterable[Any]) -> list[Any]:
    """Return the items as a list. Raise BadPage if there are more than `limit`."""
    items = list(islice(found, limit + 1))
    if len(items) > limit:
        raise BadPage(f"the page has over {limit:,} {what}, which is the limit")
    return items
