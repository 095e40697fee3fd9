"""Trace a value that was read from JSON, a spreadsheet or a page's structured data."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from thresher.extract.document import BadPage
from thresher.extract.fields import excerpt
from thresher.extract.finders import compile_finder
from thresher.extract.jsondata import as_text
from thresher.extract.layout import adverts, price_labels
from thresher.extract.layout.class_names import words_in
from thresher.extract.lazy_property import lazy_property
from thresher.extract.markup import Node
from thresher.extract.scripts.values import Unknown
from thresher.extract.tables import arrays
from thresher.extract.tables.columns import TableRow
from thresher.extract.tracing.trace import Occurrence, Trace
from thresher.model import jsontext
from thresher.model.errors import Unreadable

Path = tuple[str | int, ...]

_MAX_VALUES = 2_000
_NAMES_A_UNIT = re.compile(r"unit|uom|currency|period|interval|scale|max$|best", re.IGNORECASE)


class DataTrace(Trace):
    """The trace of a value that has keys or headers around it, and no elements."""

    @lazy_property
    def label(self) -> str:
        """The column's header or, in a row that is a list, the reply's name for that position."""
        position = re.fullmatch(r"\[(\d+)\]", self.finder.json_ or "")
        named = self._headers[int(position[1]) :] if position else []
        return self.finder.column or (named[0] if named else "")

    @lazy_property
    def nearby_text(self) -> str:
        """The values of keys like `unit` that are named after this one, or beside `amount`."""
        own = set(words_in(self._path[-1]))
        is_bare = len(self._path) > 1 and own <= {"amount", "value"}
        return " ".join(
            f"/ {text}" if text.isdecimal() else text
            for key, text in self._neighbours.items()
            if _NAMES_A_UNIT.search(key) and len(text) < 20 and key != self._path[-1]
            if is_bare or own & set(words_in(key))
        )

    @lazy_property
    def other_values(self) -> tuple[Any, ...]:
        """The values of other things of the same type, in a page's structured data."""
        if self.field.many or not (self.finder.jsonld or self.finder.microdata):
            return ()
        with suppress(BadPage, Unreadable):
            found = compile_finder(self.finder, "text", every_match=True)(self.scope)
            texts = dict.fromkeys(map(as_text, islice(found, _MAX_VALUES)))
            return tuple(text for text in texts if text != self.text)
        return ()

    def is_displaced(self, earlier: Trace) -> bool:
        return earlier.text in self.other_values and not earlier.other_values

    @lazy_property
    def sale_marks(self) -> Sequence[str]:
        said = (_words(path) for path, text in self._values.items() if text not in ("false", "0"))
        return sorted(
            word for words in said for word in price_labels.sale_words(words) if self.is_number
        )

    @lazy_property
    def is_in_an_advert(self) -> bool:
        if self.scope.row_node is not None:
            return super().is_in_an_advert
        marks = (
            _words(path[-1:]) if text == "true" else text for path, text in self._values.items()
        )
        return any(map(adverts.is_advert_label, marks))

    @lazy_property
    def row_source(self) -> str:
        by_key = {_words(path[-1:]): text for path, text in self._values.items()}
        return jsontext.dumps([self._neighbours, by_key])

    def new_occurrences_of(self, earlier: Trace) -> list[Occurrence]:
        if not isinstance(earlier, DataTrace) or not earlier.text:
            return []
        before, is_resized = earlier._values, self._width != earlier._width
        return [
            Occurrence(
                price_labels.says_usual(_words(path)), None if is_resized else before.get(path)
            )
            for path, text in self._values.items()
            if text == earlier.text and before.get(path) != text
        ]

    def has_label(self, label: str) -> bool:
        return label in self._headers

    @property
    def _width(self) -> int:
        return len(self.scope.row) if isinstance(self.scope.row, list) else 0

    @lazy_property
    def _values(self) -> dict[Path, str]:
        """The row's values, by where they are in it."""
        document, row = self.scope.document, self.scope.row
        is_data = not isinstance(row, Node | TableRow) and (row is not None or document.holds_json)
        is_by_name = self._headers and not (self.finder.json_ or "").startswith("[")
        if self.finder.places or is_by_name or not is_data:
            return {(key,): text for key, text in self._neighbours.items()}
        with suppress(BadPage):
            return dict(islice(_leaves(document.json if row is None else row), _MAX_VALUES))
        return {}

    @lazy_property
    def _path(self) -> list[str]:
        path = self.finder.json_ or self.finder.jsonld or ""
        return [self.label] if self.label else path.split(".")

    @lazy_property
    def _neighbours(self) -> dict[str, str]:
        """The values in the object that holds the traced one."""
        if isinstance(self.scope.row, TableRow):
            return {header: as_text(value) for header, value in self.scope.row.cells()}
        if self._headers:
            return dict(zip(self._headers, map(excerpt, self.scope.row), strict=True))
        if not self._path[-1].isidentifier():
            return {}
        step = {"json_" if self.finder.json_ else "jsonld": ".".join(self._path[:-1]) or "@"}
        with suppress(BadPage, Unreadable):
            finder = self.finder.model_copy(
                update=step | dict.fromkeys(["regex", "replace", "map"])
            )
            holder = next(iter(compile_finder(finder, "text")(self.scope)), None)
            leaves = _leaves(holder) if isinstance(holder, dict) else ()
            return {
                str(path[0]): text for path, text in islice(leaves, _MAX_VALUES) if not path[1:]
            }
        return {}

    @lazy_property
    def _headers(self) -> list[str]:
        header = arrays.header_of(self.scope.document, self.scope.row) if self._width else None
        return header.spellings[0] if header and len(header.written) == self._width else []


def _leaves(data: Any, path: Path = ()) -> Iterator[tuple[Path, str]]:
    if isinstance(data, dict | list):
        for key, inner in data.items() if isinstance(data, dict) else enumerate(data):
            yield from _leaves(inner, (*path, key)) if len(path) < 8 else ()
    elif data is not None and path and not isinstance(data, Unknown):
        yield path, as_text(data)


def _words(path: Path) -> str:
    return " ".join(words_in(" ".join(map(str, path))))
