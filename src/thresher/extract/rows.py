"""Find the rows of a record's `each`: on a page, or in the row of its parent."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from thresher.extract import jsondata
from thresher.extract.document import BadPage, Document
from thresher.extract.fields import take_at_most
from thresher.extract.finders import SearchScope, compile_finder
from thresher.model import limits
from thresher.model.errors import Unreadable
from thresher.source.finders import Each
from thresher.source.records import Record
from thresher.source.spec import PageKind

_ON_THE_REPLY: tuple[list[str], ...] = ([], ["css"], ["xpath"])  # `json` may then start there


class RowFinder:
    """A compiled `each`. With none, the page or the parent's row is the one row."""

    def __init__(self, each: Each | None) -> None:
        self._each = each
        self._find = compile_finder(each, "node", every_match=True) if each else None
        is_on_the_reply = each and each.places in _ON_THE_REPLY and not each.file
        self.json_path = each.json_ if each and is_on_the_reply else None
        self._search = jsondata.compile_path(self.json_path) if self.json_path else None
        self._table_rows: WeakKeyDictionary[Document, dict[Any, list[Any]]] = WeakKeyDictionary()

    def on_page(self, document: Document) -> list[SearchScope]:
        """Return a scope for each row on the page. Raises BadPage."""
        if self._find is None:
            return [SearchScope(document)]
        try:
            rows = take_at_most(limits.ROWS_PER_PAGE, "rows", self._find(SearchScope(document)))
        except Unreadable as error:
            raise BadPage(f"each: {error}") from error
        return list(map(SearchScope(document).of_row, rows))

    def within(self, parent: SearchScope) -> list[SearchScope]:
        """Return a scope for each row in a parent's row. Raises Unreadable."""
        start = parent._replace(parent=parent)
        if self._find is None:
            return [start]
        rows: Iterable[Any]
        if self._each and self._each.table and parent.row_node and not self._each.from_:
            rows = self._by_ancestor(parent.document).get(parent.row_node, ())
        else:
            rows = self._find(start)
        found = take_at_most(limits.ROWS_PER_PAGE, "rows", rows)
        return [parent.of_row(row, parent) for row in found]

    def _by_ancestor(self, document: Document) -> dict[Any, list[Any]]:
        """Read the page's tables once, and list each row under every element that holds it."""
        if document not in self._table_rows:
            found = defaultdict(list)
            for scope in self.on_page(document):
                for element in scope.row_node.ancestors if scope.row_node else ():
                    found[element].append(scope.row)
            self._table_rows[document] = found
        return self._table_rows[document]

    def is_listed_in(self, parent: SearchScope) -> bool:
        """Return False if a parent's JSON lacks the list of these rows, or has a null in it."""
        if not (self.json_path and self._search) or not isinstance(parent.row, dict | None):
            return True
        is_of_page = parent.row is None or (self._each and self._each.from_ == "page")
        return not any(
            jsondata.lacks_path(data, self.json_path) or has_null(self._search(data))
            for data in (_json_of(parent.document, None) if is_of_page else [parent.row])
        )

    def has_null_row(self, document: Document) -> bool:
        """Return True if the JSON list of rows has a null in it."""
        found = map(self._search, _json_of(document, None)) if self._search else ()
        return any(map(has_null, found))

    def why_no_rows(self, document: Document) -> str | None:
        """Return a reason if the page is not even of the shape that `each` expects."""
        each = self._each
        if each is None:
            return None
        if (each.css or each.xpath) and not each.json_ and document.format == "json":
            return "each: the page is JSON. Find its rows with {json: …}"
        path = each.json_ if each.response else self.json_path
        replies = _json_of(document, each.response) if path else []
        if path and any(jsondata.lacks_path(data, path) for data in replies):
            return "each: the JSON has no such key. If that means no rows, set `empty_if`"
        return None


def has_null(rows: Any) -> bool:
    """Return True for a JSON list that has a null among its rows."""
    return isinstance(rows, list) and None in rows


def _json_of(document: Document, response: str | None) -> list[Any]:
    if response is None:
        with suppress(BadPage):  # the rows were sought in its scripts, or in the files of a zip
            return [document.json]
        return []
    return [document.embedded_json(text) for text in document.responses(response)]


class NestedRows:
    """Finds all the rows of a record on a page, through those of the records above it."""

    def __init__(self, kind: PageKind, record: Record) -> None:
        lineage = kind.lineage_of(record)[::-1]
        self._top, *self._below = (RowFinder(step.each) for step in lineage)
        self.is_the_page = not any(step.each for step in lineage)

    def on_page(self, document: Document) -> list[SearchScope]:
        """Return a scope for each row. Raises BadPage or Unreadable."""
        scopes = self._top.on_page(document)
        for rows in self._below:
            scopes = [scope for parent in scopes for scope in rows.within(parent)]
        return scopes
