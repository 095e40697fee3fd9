"""A mapping of `fields`, read at one spot of a page: the values, and the faults."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from thresher.extract import jsondata
from thresher.extract.conversion import Converter
from thresher.extract.document import BadPage
from thresher.extract.finders import SearchScope, ValueKind, compile_finder
from thresher.extract.jsondata import JsonText, as_text, may_be_thousands
from thresher.extract.locales import number_style
from thresher.model.errors import Unreadable
from thresher.model.jsontext import storable
from thresher.model.sketch import sketch
from thresher.model.table import SKETCH, Row
from thresher.source.fields import Field
from thresher.source.source import Source

_WANTS: dict[str, ValueKind] = {
    "url": "url",
    "file": "url",
    "html": "html",
    "date": "date",
    "datetime": "date",
}
_WANTS |= {"integer": "number", "decimal": "number", "boolean": "flag"}
_SHOWN_CHARACTERS = 1_000


class FieldError(Exception):
    def __init__(self, field: str | None, reason: str, found: Any = None) -> None:
        self.field = field
        self.reason = f"{field}: {reason}" if field else reason
        self.value = None if found is None else excerpt(found)


def excerpt(value: Any) -> str:
    try:
        return storable(as_text(value)[:_SHOWN_CHARACTERS])
    except (TypeError, ValueError, RecursionError):
        return f"<{type(value).__name__}>"


class _FieldReader:
    def __init__(self, name: str, field: Field, source: Source) -> None:
        self.name, self._field = name, field
        want = "text" if field.format else _WANTS.get(field.type, "text")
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

    def read(self, spot: SearchScope, given: Mapping[str, Any] | None) -> Any:
        field = self._field
        try:
            values = self._converted(self._found(spot, given), self._convert, spot)
            if not values and field.default is not None:
                default = jsondata.constants(field.default)
                values = self._converted(default, self._convert_default, spot)
            elif not values and field.required:
                raise self._missing(spot)
        except Unreadable as error:
            raise FieldError(self.name, str(error), error.found) from error
        return values if field.many else values[0] if values else None

    def _found(self, spot: SearchScope, given: Mapping[str, Any] | None) -> Iterable[Any]:
        field = self._field
        if given is not None and (self.name in given or not field.finds):
            value = given.get(self.name)
            found = list(value) if isinstance(value, list | tuple) else [value]
        elif field.json_ and not (field.places or field.regex):
            found = list(self._find(spot))
        else:
            return self._find(spot)
        # The first match of a selector is a convention. The first item of a list is a loss.
        if field.type == "json" and not field.many and len(found) > 1:
            return [found]
        if not field.many and any(one != found[0] for one in found[1:]):
            raise FieldError(
                self.name, "is a list. Set `many: true`, or pick one item with [0]", found
            )
        return found

    def _converted(self, found: Iterable[Any], convert: Converter, spot: SearchScope) -> list[Any]:
        values, one = [], None
        try:
            for one in found if self._field.many else islice(found, 1):
                if not self._is_null(one):
                    if self._number_locale and type(one) is JsonText:
                        self._check_point(one, self._number_locale, spot.row)
                    values.append(convert(one, spot.document))
        except Unreadable as error:
            raise FieldError(
                self.name, str(error), one if error.found is None else error.found
            ) from error
        except (TypeError, UnicodeError) as error:
            raise FieldError(self.name, f"is not a valid {self._field.type}", one) from error
        return values

    def _check_point(self, text: str, locale: str, row: Any) -> None:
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

    def _missing(self, spot: SearchScope) -> FieldError:
        field = self._field
        if field.css and spot.document.format == "json":
            return FieldError(
                self.name, "is required, but the page is JSON. Find it with {json: …}"
            )
        text = next(iter(self._before_regex(spot)), None) if field.finds else None
        if field.regex and not self._is_null(text):
            return FieldError(self.name, "does not match its `regex`", text)
        return FieldError(self.name, "is required, but is missing", text or None)


class FieldsReader:
    def __init__(self, fields: Mapping[str, Field], source: Source) -> None:
        self._fields = fields
        self._readers = [_FieldReader(name, field, source) for name, field in fields.items()]
        self._files = [name for name, field in fields.items() if field.type == "file"]

    def read(
        self, spot: SearchScope, given: Mapping[str, Any] | None = None
    ) -> tuple[Row, list[FieldError]]:
        """`given` is what a parser made of the row."""
        row, faults = {}, []
        for reader in self._readers:
            compared = self._fields[reader.name].near_duplicate_of
            try:
                row[reader.name] = None if compared else reader.read(spot, given)
            except FieldError as fault:
                faults.append(fault)
        for name, field in self._fields.items():
            if field.near_duplicate_of and not faults:
                row[SKETCH + name] = sketch(str(row[field.near_duplicate_of] or ""))
        for name, value in (given or {}).items():
            if name not in self._fields and name != "_table":
                faults.append(FieldError(excerpt(name), "is not in `fields`. Declare it", value))
        return row, faults

    def files_in(self, row: Row) -> list[str]:
        found = [row.get(name) for name in self._files]
        return [url for one in found for url in (one if isinstance(one, list) else [one]) if url]

    def blank(self) -> Row:
        return {name: [] if field.many else None for name, field in self._fields.items()}


def take_at_most(limit: int, what: str, found: Iterable[Any]) -> list[Any]:
    items = list(islice(found, limit + 1))
    if len(items) > limit:
        raise BadPage(f"the page has over {limit:,} {what}, which is the limit")
    return items
