"""Read a mapping of `fields` from a page or one of its rows, with defaults, nulls and errors."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from thresher.extract import jsondata
from thresher.extract.conversion import Converter
from thresher.extract.document import BadPage
from thresher.extract.finders import SearchScope, ValueKind, as_list, compile_finder
from thresher.extract.json_steps import IS_A_LIST as IS_A_LIST
from thresher.extract.jsondata import JsonText, as_text, may_be_thousands
from thresher.extract.locales import number_style
from thresher.model.errors import Unreadable
from thresher.model.found_rows import Fault
from thresher.model.jsontext import storable
from thresher.model.sketch import sketch
from thresher.model.table import SKETCH, Row, Table
from thresher.source.fields import Field
from thresher.source.source import Source

if TYPE_CHECKING:
    from thresher.extract.formulas import Formula

_VALUE_KINDS: dict[str, ValueKind] = {
    "url": "url",
    "file": "url",
    "html": "html",
    "date": "date",
    "datetime": "date",
}
_VALUE_KINDS |= {"integer": "number", "decimal": "number", "boolean": "flag"}
_EXCERPT_LENGTH = 1_000


# Values by name that take the place of finders: a parser's, a transform's or a formula's.
Given = Mapping[str, Any] | None


class FieldError(Exception):
    """A field's value is missing or invalid. It becomes the row's dead letter."""

    def __init__(self, field: str | None, reason: str, found: Any = None) -> None:
        self.field = field
        self.reason = f"{field}: {reason}" if field else reason
        self.value = None if found is None else excerpt(found)
        # Gives the value for a `transform` to mend. It reads the field again, so it is lazy.
        self.as_found: Callable[[], Any] = lambda: None

    def as_fault(self) -> Fault:
        """Return the error in the form that a link carries."""
        return Fault(self.field, self.reason, self.value, self.as_found())

    @staticmethod
    def of(fault: Fault, table: Table) -> "FieldError":
        """Return the error that a link has carried, for a row of this table."""
        error, name = FieldError(None, fault.reason, fault.value), fault.field or ""
        error.field = fault.field
        error.as_found = lambda: table.typed_row({name: fault.as_found}).get(name)
        return error


def excerpt(value: Any) -> str:
    """Return the start of any value as storable text, for a dead letter or a message."""
    try:
        return storable(as_text(value)[:_EXCERPT_LENGTH])
    except (TypeError, ValueError, RecursionError):
        return f"<{type(value).__name__}>"


class FieldReader:
    """Reads one field. With `is_given`, it looks for nothing in the page."""

    def __init__(self, name: str, field: Field, source: Source, *, is_given: bool) -> None:
        self.name, self._field, self._is_given = name, field, is_given
        want = "text" if field.format else _VALUE_KINDS.get(field.type, "text")
        want = "node" if field.fields else want
        self._find = compile_finder(field, want, every_match=field.many, strict=True)
        self._before_regex = compile_finder(field.model_copy(update={"regex": None}), want)
        self._convert = Converter(field, source.spec.locale, source.spec.timezone)
        self._convert_default = self._convert
        if field.format and re.match(r"\d{4}-\d\d-\d\d", str(field.default)):
            as_iso = field.model_copy(update={"format": None})
            self._convert_default = Converter(as_iso, None, source.spec.timezone)
        self._number_locale = source.spec.locale if want == "number" else None
        self._reads_json = any(finder.json_ for finder in field.with_fallbacks())
        self._finds_data = (field.var or (field.json_ and not field.places)) and not field.regex
        self._nulls = {"", *(text.casefold() for text in field.nulls)}

    def read(self, scope: SearchScope, given: Given) -> Any:
        field = self._field
        try:
            values = self._convert_all(self._find_values(scope, given), self._convert, scope)
            if not values and field.default is not None:
                default = jsondata.constant_items(field.default)
                values = self._convert_all(default, self._convert_default, scope)
            elif not values and field.required:
                raise self._missing_error(scope)
        except Unreadable as error:
            raise FieldError(self.name, str(error), error.found) from error
        return values if field.many else values[0] if values else None

    def as_found(self, scope: SearchScope, given: Given) -> Any:
        """Return the value with no rule applied. What cannot be converted stays as it is."""
        values = []
        with suppress(Unreadable):  # the finder itself refuses it, so it has no one value
            found = self._find_values(scope, given, unchecked=True)
            for item in found if self._field.many or isinstance(found, list) else islice(found, 1):
                if not self._is_null(item):
                    values.append(self._loosely(item, scope))
        return values if self._field.many or values[1:] else values[0] if values else None

    def _loosely(self, item: Any, scope: SearchScope) -> Any:
        try:
            if self._number_locale and type(item) is JsonText:
                self._check_decimal_point(item, self._number_locale, scope.row)
            return self._convert.unchecked(item, scope.document)
        except (Unreadable, TypeError, UnicodeError):
            return str(item) if isinstance(item, str) else item

    def with_steps(self, value: Any, scope: SearchScope) -> Any:
        """Return a formula's result after the field's `regex`, `replace` and `map`."""
        if not (self._field.regex or self._field.replace or self._field.map):
            return value
        rows = [SearchScope(scope.document, item) for item in as_list(value) if item is not None]
        return [found for row in rows for found in self._find(row._replace(parent=row))]

    def _takes(self, given: Mapping[str, Any]) -> bool:
        return self.name in given or not self._field.finds

    def _find_values(
        self, scope: SearchScope, given: Given, *, unchecked: bool = False
    ) -> Iterable[Any]:
        """Return all the values as a list, or else the matches of a selector one by one."""
        field = self._field
        if self._is_given or (given is not None and self._takes(given)):
            value = (given or {}).get(self.name)
            found = list(value) if isinstance(value, list | tuple) else [value]
        elif self._finds_data:
            found = list(self._find(scope))
        else:
            return iter(self._find(scope)) if unchecked else self._find(scope)
        if unchecked:
            return found
        # The first match of a selector is a convention. The first item of a list is a loss.
        if field.type == "json" and not field.many and len(found) > 1:
            return [found]
        if not field.many and any(item != found[0] for item in found[1:]):
            raise FieldError(self.name, IS_A_LIST, found)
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
        if field.formula:
            return FieldError(self.name, "is required, but is computed as null")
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
    """Reads all the fields of a record or an object, or those that a joined page adds."""

    def __init__(
        self, fields: Mapping[str, Field], source: Source, has_transform: bool = False
    ) -> None:
        """With `has_transform`, a field that has no finder is left for that to fill."""
        self._fields, self.names = fields, fields.keys()
        self._readers = {
            name: _reader_for(field)(
                name, field, source, is_given=has_transform and _is_bare(field)
            )
            for name, field in fields.items()
        }
        self.computed = {name for name, field in fields.items() if field.formula}
        self._formulas: list[Formula] = []
        if self.computed:  # few sources have any, and the others need not load the evaluator
            from thresher.extract.formulas import formulas_of

            self._formulas = formulas_of(fields)
        self.found = [name for name, field in fields.items() if not field.is_derived]
        self._positions = [name for name, field in fields.items() if field.position]
        self._compared = {n: f.near_duplicate_of for n, f in fields.items() if f.near_duplicate_of}
        self._files = [name for name, field in fields.items() if field.type == "file"]
        self._is_out_of_order = has_transform or len(self.found) < len(fields)

    def read(
        self, scope: SearchScope, given: Given = None, number: int = 1
    ) -> tuple[Row, list[FieldError]]:
        """Return the values that could be read, and an error for each that could not."""
        row, errors = self.find(scope, given, number)
        self.compute(row, errors, scope, [])
        return row if errors else self.completed(row), errors

    def find(
        self, scope: SearchScope, given: Given = None, number: int = 1
    ) -> tuple[Row, list[FieldError]]:
        """Like `read`, but leave out the computed fields. `number` is the row's position.

        Values in `given`, which the user's parser gave, take the place of their finders.
        """
        if given is None:
            row, errors = self._read(self.found, scope, None)
        else:
            names = [name for name in self.names if name in given or name in self.found]
            row, errors = self._read(names, scope, given)
            errors += self._undeclared(given)
        for name in self._positions:
            row.setdefault(name, number)
        return row, errors

    def read_given(
        self, scope: SearchScope, given: Mapping[str, Any], names: Collection[str]
    ) -> tuple[Row, list[FieldError]]:
        """Convert and check these of the values that a transform gave, and refuse unknown ones."""
        values = {name: given.get(name) for name in self.names if name in names}
        row, errors = self._read(values, scope, values)
        return row, [*errors, *self._undeclared(given)]

    def _read(
        self, names: Iterable[str], scope: SearchScope, given: Given
    ) -> tuple[Row, list[FieldError]]:
        row, errors = {}, []
        for name in names:
            reader = self._readers[name]
            try:
                row[name] = None if name in self._compared else reader.read(scope, given)
            except FieldError as error:
                error.as_found = partial(reader.as_found, scope, given)
                errors.append(error)
        return row, errors

    def _undeclared(self, given: Mapping[str, Any]) -> list[FieldError]:
        return [
            FieldError(excerpt(name), "is not in `fields`. Declare it", value)
            for name, value in given.items()
            if name not in self._fields and name != "_table"
        ]

    def compute(
        self, row: Row, errors: list[FieldError], scope: SearchScope, above: list[Row]
    ) -> None:
        """Fill the computed fields that the row lacks. `above` are its parent's values, and so on.

        One that needs a value which has failed, or is still to come, is left out.
        """
        for formula in self._formulas:
            name = formula.name
            if name in row or any(error.field == name for error in errors):
                continue
            if (names := formula.names_in([row, *above])) is None:
                continue
            try:
                value = self._readers[name].with_steps(formula.evaluate(names), scope)
            except Unreadable as error:
                errors.append(FieldError(name, str(error), error.found))
                continue
            values, faults = self._read([name], scope, {name: value})
            row |= values
            errors += faults

    def completed(self, row: Row) -> Row:
        """Return a valid row in the order of its fields, and with its sketches."""
        if self._is_out_of_order:
            row = {name: row[name] for name in self.names if name in row}
        self.add_sketches(row)
        return row

    def add_sketches(self, row: Row) -> None:
        """Add to a row what its `near_duplicate_of` fields are filled from when it is published."""
        for name, compared in self._compared.items():
            row[SKETCH + name] = sketch(str(row.get(compared) or ""))

    def file_urls(self, row: Row) -> list[str]:
        """Return the URLs in the row's `file` fields, which are to be downloaded."""
        return [url for name in self._files for url in as_list(row.get(name)) if url]

    def blank_row(self) -> Row:
        """Return a row in which every field is empty."""
        return {name: [] if field.many else None for name, field in self._fields.items()}


def _reader_for(field: Field) -> type[FieldReader]:
    if not field.fields:
        return FieldReader
    from thresher.extract.objects import ObjectReader  # which imports this module

    return ObjectReader


def _is_bare(field: Field) -> bool:
    return not (field.finds or field.replace or field.map)


def take_at_most(limit: int, what: str, found: Iterable[Any]) -> list[Any]:
    """Return the items as a list. Raise BadPage if there are more than `limit`."""
    items = list(islice(found, limit + 1))
    if len(items) > limit:
        raise BadPage(f"the page has over {limit:,} {what}, which is the limit")
    return items
