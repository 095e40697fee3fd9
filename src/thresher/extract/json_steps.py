"""Compile a finder's `json`: on a reply, on a row, in scripts, or to reach HTML within JSON."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from thresher.extract.document import BadPage, Document
from thresher.extract.json_bodies import Lines
from thresher.extract.jsondata import Path, as_items
from thresher.extract.markup import Node
from thresher.extract.regexes import Regex
from thresher.extract.scope import CompiledFinder, SearchScope
from thresher.extract.scripts.reader import search_page, search_texts
from thresher.extract.tables import arrays
from thresher.model.errors import Unreadable

IS_A_LIST = "is a list. Set `many: true`, or pick one item with [0]"

_SCRIPT_HINT = "if the data is in a script of the page, add `css: script`"
_CUTS_OUT_CODE = re.compile(r"\\[{\[(]|=|\(\{")


class JsonStep:
    """One `json` path. `every` keeps all its results, and `finds_rows` is for `each`.

    `single_type` is the type of a field that takes one value, which may not be part of a list.
    """

    def __init__(
        self, path: str, *, every: bool, finds_rows: bool, single_type: str | None = None
    ) -> None:
        self._path, self._every, self._finds_rows = Path(path), every, finds_rows
        self._single_type = single_type

    def alone(self, scope: SearchScope) -> Iterable[Any]:
        """Search the row, or else the page."""
        row = scope.row
        if type(row) is dict:
            return as_items(self._path.search(row))
        if row is None:
            return _items(self._in_page(scope.document))
        if isinstance(node := scope.row_node, Node):
            return self._in_texts(scope.document, [node.text])
        if type(row) is list and self._path.keys:
            row = arrays.as_object(scope.document, row)
        return as_items(self._path.search(row))

    def after(self, find: CompiledFinder) -> CompiledFinder:
        """Search what another finder finds, such as the text of scripts."""
        return lambda scope: self._in_texts(scope.document, find(scope))

    def before(self, select: CompiledFinder, otherwise: CompiledFinder) -> CompiledFinder:
        """Where the scope is JSON, search it first, and `select` in the HTML that is found."""

        def finds_on_page(document: Document) -> bool:
            with suppress(Unreadable):
                return any(True for _ in otherwise(SearchScope(document)))
            return False

        def comes_first(scope: SearchScope) -> bool:
            if scope.row_node is not None:
                return False
            if scope.document.holds_json:
                return scope.document.is_json
            # The row may be from a script, and the selector may mean another script of that page.
            if not (isinstance(scope.row, dict) and self._path.keys and self._path.fits(scope.row)):
                return False
            return not scope.document.remember(finds_on_page)

        def find(scope: SearchScope) -> Iterable[Any]:
            if not comes_first(scope):
                return otherwise(scope)
            return self._select(scope, self.alone(scope), select)

        return find

    def between(self, find: CompiledFinder, select: CompiledFinder) -> CompiledFinder:
        """Search what `find` finds, and `select` in the HTML that that gives."""
        return lambda scope: self._select(scope, self.after(find)(scope), select)

    def within_matches(
        self, find: CompiledFinder, regex: str, otherwise: CompiledFinder
    ) -> CompiledFinder:
        """Search the objects that a regex cuts out of what `find` finds, if it cuts any out."""
        if not _CUTS_OUT_CODE.search(regex):
            return otherwise
        pattern = Regex(regex, is_number=False, strict=False)

        def step(scope: SearchScope) -> Iterable[Any]:
            is_data = scope.row_node is None and (
                scope.row is not None or scope.document.holds_json
            )
            texts = () if is_data else find(scope)
            matches = (match for text in texts for match in pattern.search(text))
            code = [match for match in matches if match.lstrip().startswith(("{", "["))]
            return self._in_texts(scope.document, code) if code else otherwise(scope)

        return step

    def _in_texts(self, document: Document, texts: Iterable[Any]) -> Iterator[Any]:
        options = {"every": self._every, "must_fit": self._finds_rows}
        results = search_texts(document, texts, self._path, **options)
        return _items(map(self._as_one_value, results) if self._single_type else results)

    def _as_one_value(self, result: Any) -> Any:
        """The first of several scripts is a convention, but the first item of a list is a loss."""
        if not (isinstance(result, list) and len(items := as_items(result)) > 1):
            return result
        if self._single_type == "json":
            return [result]
        if any(item != items[0] for item in items):
            raise Unreadable(IS_A_LIST, found=result)
        return result

    def _in_page(self, document: Document) -> list[Any]:
        document, path = document.reply, self._path
        try:
            data = document.json
        except BadPage as bad:
            may_have_scripts = document.format == "html" and not document.holds_json
            is_script = may_have_scripts or document.is_jsonp
            results = search_page(document, path, every=self._every) if is_script else []
            # An error page in place of an API's reply must not pass for a list with no rows.
            if not results or (self._finds_rows and results == [None]):
                hints = [_SCRIPT_HINT] * (may_have_scripts and document.is_markup)
                raise BadPage(bad.reason, bad.value, *bad.details, *hints) from bad
            return results
        if type(data) is not Lines or not path.keys:
            return [path.search(data)]
        if self._finds_rows and not all(map(path.fits, data)):
            raise Unreadable('some of the JSON lines have no such key. For a row a line, write "@"')
        return list(map(path.search, data))

    def _select(
        self, scope: SearchScope, found: Iterable[Any], select: CompiledFinder
    ) -> Iterable[Any]:
        return chain.from_iterable(self._in_html(scope, html, select) for html in found)

    def _in_html(self, scope: SearchScope, html: Any, select: CompiledFinder) -> Iterable[Any]:
        if html is False or html == "":  # as APIs say that there are no more rows
            return ()
        if not isinstance(html, str):
            if any(select(SearchScope(scope.document.fragment("text")))):
                return [html]  # the selector, such as `body`, stands for the whole reply
            raise Unreadable("has a selector, but its `json` finds no HTML", found=html)
        fragment = SearchScope(scope.document.fragment(html))
        found = select(fragment)
        return map(fragment.of_row, found) if self._finds_rows else found


def _items(results: Iterable[Any]) -> Iterator[Any]:
    return chain.from_iterable(map(as_items, results))
