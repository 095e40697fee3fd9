"""Read a field that has `fields` of its own, as an object or a list of objects."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import Any

from thresher.extract.fields import (
    IS_A_LIST,
    FieldError,
    FieldReader,
    FieldsReader,
    Given,
    take_at_most,
)
from thresher.extract.scope import SearchScope
from thresher.model import jsontext, limits
from thresher.model.errors import Unreadable
from thresher.model.table import Row
from thresher.source.fields import Field
from thresher.source.source import Source


class ObjectReader(FieldReader):
    """Reads its `fields` in each thing that its finder finds."""

    def __init__(self, name: str, field: Field, source: Source, *, is_given: bool) -> None:
        subfields = field.fields
        # With no finder, it groups values of the row itself, unless none of those has one either.
        self._is_a_group = not field.finds
        self._has_finders = any(inner.finds for inner in field.with_subfields())
        super().__init__(name, field, source, is_given=is_given and not self._has_finders)
        self._in_markup = FieldsReader(subfields, source)
        by_name = {key: _by_name(key, subfield) for key, subfield in subfields.items()}
        self._in_json = FieldsReader(by_name, source)
        in_data = (by_name if field.json_ else subfields).values()
        self._needs_an_object = any(inner.json_ and not inner.places for inner in in_data)

    def read(self, scope: SearchScope, given: Given) -> Any:
        field = self._field
        try:
            objects = self._objects(scope, given)
        except Unreadable as error:
            raise FieldError(self.name, str(error), error.found) from error
        if not objects and field.default is not None:
            objects = self._objects(scope, {self.name: field.default})
        elif not objects and field.required:
            raise FieldError(self.name, "is required, but is missing")
        if first := next((error for _, errors in objects for error in errors), None):
            outer = FieldError(None, f"{self.name}.{first.reason}", first.value)
            outer.field = self.name
            raise outer
        rows = [row for row, _ in objects]
        return rows if field.many else rows[0] if rows else None

    def as_found(self, scope: SearchScope, given: Given) -> Any:
        rows = []
        with suppress(Unreadable):
            for row, errors in self._objects(scope, given):
                rows.append(row | {error.field or "": error.as_found() for error in errors})
        return rows if self._field.many else rows[0] if rows else None

    def _takes(self, given: Mapping[str, Any]) -> bool:
        return self.name in given or not self._has_finders

    def _objects(self, scope: SearchScope, given: Given) -> list[tuple[Row, list[FieldError]]]:
        is_given = self._is_given or (given is not None and self._takes(given))
        is_the_row = self._is_a_group and not is_given
        found = [scope] if is_the_row else self._find_values(scope, given, unchecked=True)
        if not self._field.many and type(found) is list and any(i != found[0] for i in found):
            raise Unreadable(IS_A_LIST, found=found)
        filled = (item for item in found if item != {} and not self._is_null(item))
        items = islice(filled, None if self._field.many else 1)
        return [
            self._object(item, scope, number, is_given=is_given)
            for number, item in enumerate(take_at_most(limits.ROWS_PER_PAGE, "rows", items), 1)
        ]

    def _object(
        self, item: Any, outer: SearchScope, number: int, *, is_given: bool
    ) -> tuple[Row, list[FieldError]]:
        is_plain = isinstance(item, str | int | Decimal | list)
        if (is_given and not isinstance(item, Mapping)) or (is_plain and self._needs_an_object):
            raise Unreadable("is not an object", found=item)
        if is_given:
            return self._in_markup.read(outer, dict.fromkeys(self._in_markup.found) | item, number)
        scope = outer if item is outer else outer.of_row(item, outer)
        is_json = scope.document.holds_json if scope.row is None else isinstance(scope.row, dict)
        return (self._in_json if is_json else self._in_markup).read(scope, None, number)

    def _is_null(self, found: Any) -> bool:
        return found is None or (isinstance(found, str) and super()._is_null(found))


def _by_name(name: str, field: Field) -> Field:
    """Let a field of a JSON object that has no finder read the key of its own name."""
    is_bare = not (field.finds or field.is_derived)
    return field.model_copy(update={"json_": jsontext.dumps(name)}) if is_bare else field
