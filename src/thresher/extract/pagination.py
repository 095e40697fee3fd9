"""Read a page's `paginate` values: the next cursor or URL, whether there is more, and the total."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from thresher.extract import json_replies, jsondata
from thresher.extract.document import BadPage, Document
from thresher.extract.fields import FieldsReader, excerpt
from thresher.extract.finders import SearchScope
from thresher.extract.numbers import read_json_number
from thresher.extract.postback_pagers import Pager, find_pager
from thresher.extract.postbacks import PostbackFinder
from thresher.extract.requests import postback_request
from thresher.model.extraction import Paging
from thresher.model.ids import digest
from thresher.model.jsontext import storable
from thresher.model.request import Request
from thresher.model.secrets import DOLLAR, disarm
from thresher.model.table import FieldType
from thresher.source.discovery import Paginate, Total
from thresher.source.fields import Field
from thresher.source.finders import Finder
from thresher.source.source import Source

_TOTAL_HEADERS = ("x-wp-total", "x-total-count", "x-total")
_PATHS_SHOWN = 12
_FOR_HTML = {
    "total": "write `total: {css: SELECTOR}`",
    "json": "write `next: SELECTOR` in its place",
    "next": "write `next: SELECTOR`",
    "while": "remove it",
}
_LINK = re.compile(r'<([^>]*)>((?:[^,"<]|"[^"]*")*)')
_RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]*))', re.IGNORECASE)


class PagingReader:
    """The compiled `paginate` of one kind of page."""

    def __init__(self, rules: Paginate, source: Source) -> None:
        self._rules = rules
        self._next = rules.next and _optional_field("next", rules.next, "url", source)
        self._postbacks = rules.next and PostbackFinder(rules.next)
        self._total = None
        if isinstance(rules.total, Total) and rules.total.finds:
            self._total = _optional_field("total", rules.total, "integer", source)

    def read(self, document: Document, signatures: list[str]) -> Paging:
        """Return what the page says about the pages after it. Raise BadPage if that is malformed.

        `signatures` identify the page's rows, or its links if it has no `record`.
        """
        rules = self._rules
        more = _value("while", rules.while_, document) if rules.while_ else None
        total = self._read_total(document, has_rows=bool(signatures))
        if rules.while_ and signatures and jsondata.lacks_path(document.json, rules.while_):
            known = ", ".join(json_replies.value_paths(document)[:_PATHS_SHOWN])
            reason = f"paginate: `while` names {rules.while_}, which the JSON lacks"
            raise BadPage(reason, excerpt(f"it has {known}") if known else document.text[:200])
        following = self._read_next(document)
        if rules.while_:
            more = bool(more) and more not in ("false", "0")
        elif rules.json_ and following is None:
            more = json_replies.promises_a_next_page(document, rules.json_) or None
        fingerprint = digest(*sorted(set(signatures))).hex()
        return Paging(len(signatures), fingerprint, following, more, total, _stated_total(document))

    def _read_next(self, document: Document) -> str | int | Request | None:
        if not (self._next and self._postbacks):
            return _next_cursor(self._rules, document)
        if postbacks := self._postbacks.find(SearchScope(document)):
            pager = find_pager(postbacks, document.context.turns) or Pager([], None)
            others = (postback for postback in postbacks if postback not in pager.links)
            chosen = pager.next or next(others, None)
            return chosen and postback_request(document, chosen, turns_page=True)
        url: str | None = self._next(document)
        return url

    def _read_total(self, document: Document, *, has_rows: bool) -> int | None:
        rule = self._rules.total
        if not isinstance(rule, Total):
            return _whole_number(rule and _value("total", rule, document))
        if self._total is None:
            stated = document.response.header((rule.header or "").lower())
            # As in Content-Range: items 0-24/319
            return _whole_number(stated and stated.rpartition("/")[2].strip())
        try:
            total: int | None = self._total(document)
        except BadPage:
            if has_rows:
                raise
            return None  # past the end, "No results" may stand where the number did
        if total is None and has_rows and rule.required:
            raise BadPage(
                "paginate: `total` finds nothing. Mend it, or if only some pages state it, "
                "give it `required: false`"
            )
        return total


def _optional_field(
    key: str, finder: Finder, type: FieldType, source: Source
) -> Callable[[Document], Any]:
    """Return a function that reads a key of `paginate` as a field of that type, or gives None."""
    rules = {"type": type, "required": False, "min": "0" if type == "integer" else None}
    values: dict[str, Any] = dict(finder) | rules
    reader = FieldsReader({f"`{key}`": Field.model_construct(**values)}, source)

    def read(document: Document) -> Any:
        if finder.json_ and not finder.places:
            _json_for(key, document)
        row, errors = reader.read(SearchScope(document))
        if errors:
            raise BadPage(f"paginate: {errors[0].reason}", errors[0].value)
        return row[f"`{key}`"]

    return read


def _whole_number(total: Any) -> int | None:
    number = read_json_number(str(total))
    if total is not None and number is None:
        raise BadPage("paginate: `total` is not a number", excerpt(total))
    return None if number is None else int(number)


def _stated_total(document: Document) -> int | None:
    stated = (document.response.header(name) or "" for name in _TOTAL_HEADERS)
    return next((int(value) for value in stated if re.fullmatch("[0-9]{1,15}", value)), None)


def _value(key: str, path: str, document: Document) -> Any:
    return jsondata.compile_path(path)(_json_for(key, document))


def _json_for(key: str, document: Document) -> Any:
    """Return the page's JSON. If the page is markup, the BadPage names the key that wants JSON."""
    try:
        return document.json
    except BadPage as error:
        if document.format == "json":
            raise
        reason = f"paginate: `{key}` is a JSON path, but the page is not valid JSON"
        raise BadPage(f"{reason}. For HTML, {_FOR_HTML[key]}", document.text[:200]) from error


def _next_cursor(rules: Paginate, document: Document) -> str | int | None:
    if rules.counts:
        return None
    if rules.json_:
        found = _value("json", rules.json_, document)
    elif (name := (rules.header or "").lower()) == "link":
        found = _next_link(",".join(document.response.header_values(name)))
        return found and document.resolve(found)
    else:
        found = document.response.header(name)
    if found is None or found is False or found == "":
        return None
    if isinstance(found, bool) or not isinstance(found, str | int | Decimal):
        raise BadPage("paginate: the next cursor is not text or a number", excerpt(found))
    if not rules.param:
        return document.resolve(str(found))
    if isinstance(found, int):
        return found
    return disarm(storable(str(found)), document.spelled_variables, DOLLAR)


def _next_link(header: str) -> str | None:
    for target, parameters in _LINK.findall(header):
        relation = _RELATION.search(parameters)
        if relation and "next" in (relation[1] or relation[2] or "").lower().split():
            return str(target)
    return None
