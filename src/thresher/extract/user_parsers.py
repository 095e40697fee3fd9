"""Run a source's `parser`: the user's own function, loaded from the code that the source holds."""

import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from copy import deepcopy
from datetime import datetime
from typing import Any

from pydantic import ValidationError

from thresher.extract.document import BadPage, Document
from thresher.extract.fields import excerpt, take_at_most
from thresher.extract.markup import Element, Node
from thresher.extract.requests import Budget, request_to
from thresher.extract.user_code import UserCode
from thresher.model import jsontext, limits
from thresher.model.context import Context
from thresher.model.errors import error_chain
from thresher.model.extraction import Link
from thresher.model.request import Request
from thresher.source import templates
from thresher.source.requests import LinkRequest


class Selection:
    """An element, as a parser sees it."""

    def __init__(self, document: Document, node: Node | None = None) -> None:
        self._document, self._own_node = document, node

    @property
    def _node(self) -> Node:
        return self._own_node or self._document.markup.root

    @property
    def text(self) -> str:
        """The text that a reader sees in the element."""
        return self._document.markup.text(self._node)

    @property
    def html(self) -> str:
        """The element's inner HTML."""
        return self._document.markup.html(self._node)

    def attr(self, name: str) -> str | None:
        """Return the value of an attribute, or None."""
        return self._node.attr(name) if isinstance(self._node, Element) else None

    def css(self, selector: str) -> list["Selection"]:
        """Return the elements within this one that match a CSS selector."""
        return [Selection(self._document, node) for node in self._node.select(selector)]

    def xpath(self, expression: str) -> list[Any]:
        """Return an XPath's results: selections, strings, numbers or booleans."""
        found = self._document.markup.xpath(self._node, expression)
        return [
            Selection(self._document, result) if isinstance(result, Node) else result
            for result in found
        ]


class Page(Selection):
    """The page that a parser is given."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self.url: str = document.response.url
        self.body: bytes = document.response.body
        self.headers = {name.lower(): value for name, value in document.response.headers}
        self.fetched_at: datetime = document.fetched_at
        self.vars: dict[str, Any] = deepcopy(document.context.variables)
        self.links: list[Link] = []
        self._budget = Budget()

    @property
    def text(self) -> str:
        """The whole body, decoded."""
        return self._document.text

    def json(self) -> Any:
        """Return the body as JSON."""
        return self._document.written_json

    def follow(
        self,
        url: str,
        page: str | None = None,
        *,
        method: str | None = None,
        json: Any = None,
        form: Mapping[str, Any] | None = None,
        headers: Mapping[str, Any] | None = None,
        vars: Mapping[str, Any] | None = None,
    ) -> None:
        """Ask for a page, as the given kind or else the kind that matches.

        The request's parts are as in `start`, and are sent as they are. `vars` go with it.
        """
        if not (resolved := self._document.resolve(url)):
            return
        target: str | Request = resolved
        if method or headers or json is not None or form is not None:
            written = {"method": method, "json": json, "form": form, "headers": headers or {}}
            request = request_to(_checked_request(written), self._document, resolved)
            target = request.url if request.is_plain else request
        self.links += self._budget.spend([Link(target, page, Context(dict(vars or {})).encode())])


def _checked_request(written: dict[str, Any]) -> LinkRequest:
    """Check the parts of a parser's request, and keep any `${NAME}` in them from expanding."""
    try:
        return LinkRequest.model_validate(
            templates.literal(jsontext.loads(jsontext.encode(written)))
        )
    except ValidationError as error:
        first = error.errors()[0]
        where = "".join(f"{step}: " for step in first["loc"][:2])
        raise ValueError(where + first["msg"].removeprefix("Value error, ")) from None


class Parser:
    """A user's parser. Its modules are imported from the source's copy, never from disk."""

    def __init__(self, reference: str, files: Mapping[str, str]) -> None:
        self._code = UserCode(reference, files)

    def __call__(self, document: Document) -> tuple[list[Mapping[str, Any]], list[Link]]:
        """Return the rows that the parser gives and the links that it follows. Raise BadPage."""
        page = Page(document)
        try:
            with redirect_stdout(sys.stderr):  # stdout is for data
                result = self._code.load()(page)
                result = [result] if isinstance(result, Mapping) else result or ()
                rows = take_at_most(
                    limits.ROWS_PER_PAGE, "rows", (r for r in result if r is not None)
                )
        except BadPage:
            raise
        except (Exception, SystemExit) as error:
            reason = f"the parser raised {type(error).__name__}"
            details = map(excerpt, [*self._code.places_of(error), *error_chain(error)])
            raise BadPage(reason, excerpt(str(error)), *details) from error
        for row in rows:
            if not isinstance(row, Mapping):
                raise BadPage("the parser gave something other than dicts", excerpt(row))
        return rows, page.links
