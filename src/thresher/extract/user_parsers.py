"""Run a source's `parser`: the user's own function, loaded from the code that the source holds."""

import builtins
import sys
import traceback
from collections.abc import Mapping
from contextlib import redirect_stdout
from copy import deepcopy
from datetime import datetime
from importlib.util import resolve_name
from types import ModuleType
from typing import Any

from pydantic import ValidationError

from thresher.extract.document import BadPage, Document
from thresher.extract.fields import excerpt, take_at_most
from thresher.extract.markup import Element, Node
from thresher.extract.requests import Budget, request_to
from thresher.model import jsontext, limits
from thresher.model.context import Context
from thresher.model.errors import error_chain
from thresher.model.extraction import Link
from thresher.model.ids import digest
from thresher.model.request import Request
from thresher.source import templates
from thresher.source.parser_code import files_of, modules_for, split_reference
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
        self._module, self._function = split_reference(reference)
        self._files = files = modules_for(reference, files)
        # Under a name of their own, two sources' `parser.py` never meet.
        self._prefix = f"thresher_parser_{digest(*files, *files.values()).hex()}"
        self._builtins = vars(builtins) | {"__import__": self._import}

    def __call__(self, document: Document) -> tuple[list[Mapping[str, Any]], list[Link]]:
        """Return the rows that the parser gives and the links that it follows. Raise BadPage."""
        page = Page(document)
        try:
            with redirect_stdout(sys.stderr):  # stdout is for data
                result = getattr(self._load(self._module), self._function)(page)
                result = [result] if isinstance(result, Mapping) else result or ()
                rows = take_at_most(
                    limits.ROWS_PER_PAGE, "rows", (r for r in result if r is not None)
                )
        except BadPage:
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            places = [f"at {f.filename}:{f.lineno}" for f in frames if f.filename in self._files]
            reason = f"the parser raised {type(error).__name__}"
            details = map(excerpt, [*places[-10:], *error_chain(error)])
            raise BadPage(reason, excerpt(str(error)), *details) from error
        for row in rows:
            if not isinstance(row, Mapping):
                raise BadPage("the parser gave something other than dicts", excerpt(row))
        return rows, page.links

    def _is_own(self, module: str) -> bool:
        path = module.replace(".", "/")
        return any(name == f"{path}.py" or name.startswith(f"{path}/") for name in self._files)

    def _load(self, name: str) -> ModuleType:
        full_name = f"{self._prefix}.{name}"
        if full_name in sys.modules:
            return sys.modules[full_name]
        parent, _, leaf = name.rpartition(".")
        package = self._load(parent) if parent else None
        file = next((file for file in files_of(name) if file in self._files), "")
        module = sys.modules[full_name] = ModuleType(full_name)
        within = parent if file == files_of(name)[0] else name
        vars(module).update(__builtins__=self._builtins, __package__=within, __file__=file)
        try:
            exec(compile(self._files.get(file, ""), file, "exec"), vars(module))
        except BaseException:
            del sys.modules[full_name]
            raise
        if package:
            setattr(package, leaf, module)
        return module

    def _import(
        self, name: str, scope: Any = None, local: Any = None, names: Any = (), level: int = 0
    ) -> ModuleType:
        if level:
            name = resolve_name("." * level + name, scope["__package__"])
        if not self._is_own(name):
            return builtins.__import__(name, scope, local, names)
        module = self._load(name)
        for inner in names or ():
            if self._is_own(f"{name}.{inner}"):
                self._load(f"{name}.{inner}")
        return module if names else self._load(name.partition(".")[0])
