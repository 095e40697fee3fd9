"""Run a record's `transform` on a row, and validate what it changes."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from copy import deepcopy
from typing import Any, NamedTuple

from thresher.extract.fields import FieldError, FieldsReader, excerpt
from thresher.extract.finders import SearchScope
from thresher.extract.user_code import UserCode
from thresher.model.table import Row


class Transformed(NamedTuple):
    """A row after its `transform`. `changed` names the fields that it set, or may have."""

    row: Row
    errors: list[FieldError]
    changed: set[str]


class Transform:
    """A user's function for one row."""

    def __init__(self, reference: str, files: Mapping[str, str], fields: FieldsReader) -> None:
        self._code, self._fields = UserCode(reference, files), fields

    def __call__(
        self, row: Row, errors: list[FieldError], scope: SearchScope
    ) -> Transformed | None:
        """Return the row with the function's changes, or None if the function drops it.

        A value that failed is given as it was found. Its error stands unless it is changed.
        """
        as_found = {error.field: error.as_found for error in errors}
        given = {n: row[n] if n in row else _called(as_found.get(n)) for n in self._fields.names}
        try:
            result = self._call(deepcopy(given))
        except FieldError as error:
            return Transformed(row, [*errors, error], set(given))
        if result is None:
            return None
        # Unlike ==, repr tells 1 from True, and 1.5 from 1.50.
        changed = {name for name in given if repr(result.get(name)) != repr(given[name])}
        outdated = changed | self._fields.computed
        values, faults = self._fields.read_given(scope, result, changed)
        return Transformed(
            {name: value for name, value in row.items() if name not in outdated} | values,
            [*(error for error in errors if error.field not in outdated), *faults],
            changed,
        )

    def _call(self, row: Row) -> Mapping[str, Any] | None:
        try:
            with redirect_stdout(sys.stderr):  # stdout is for data
                result = self._code.load()(row)
        except (Exception, SystemExit) as error:
            places = self._code.places_of(error)
            reason = " ".join([f"the transform raised {type(error).__name__}", *places[-1:]])
            raise FieldError(None, reason, str(error) or None) from error
        if result is not None and not isinstance(result, Mapping):
            reason = "the transform gave something other than a dict or None"
            raise FieldError(None, reason, excerpt(result))
        return result


def _called(function: Any) -> Any:
    return function and function()
