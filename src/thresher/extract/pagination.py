"""Read a page's `paginate` values: the next cursor or URL, whether there is more, and the total."""

import re
from decimal import Decimal
from typing import Any

from thresher.extract import jsondata
from thresher.extract.document import BadPage, Document
from thresher.extract.fields import excerpt
from thresher.extract.numbers import read_json_number
from thresher.model.extraction import Paging
from thresher.model.ids import digest
from thresher.model.jsontext import storable
from thresher.source.discovery import Paginate, TotalHeader

_TOTAL_HEADERS = ("x-wp-total", "x-total-count", "x-total")
_LINK = re.compile(r'<([^>]*)>((?:[^,"<]|"[^"]*")*)')
_RELATION = re.compile(r';\s*rel\s*=\s*(?:"([^"]*)"|([^\s;]*))', re.IGNORECASE)


def read_paging(rules: Paginate, document: Document, signatures: list[str]) -> Paging:
    """Return what the page says about the pages after it. Raise BadPage if that is malformed.

    `signatures` identify the page's rows, or its links if it has no `record`.
    """
    more = _value(rules.while_, document) if rules.while_ else None
    total = _total(rules, document)
    number = read_json_number(str(total))
    if rules.total and total is not None and number is None:
        raise BadPage("paginate: `total` is not a number", excerpt(total))
    if rules.while_ and signatures and jsondata.lacks_path(document.json, rules.while_):
        raise BadPage("paginate: the JSON has no key for `while`", document.text[:200])
    return Paging(
        len(signatures),
        digest(*sorted(set(signatures))).hex(),
        None if rules.counts else _next_cursor(rules, document),
        bool(more) and more not in ("false", "0") if rules.while_ else None,
        None if number is None else int(number),
        _stated_total(document),
    )


def _total(rules: Paginate, document: Document) -> Any:
    if isinstance(rules.total, TotalHeader):
        stated = document.response.header(rules.total.header.lower())
        return stated and stated.rpartition("/")[2].strip()  # as in Content-Range: items 0-24/319
    return _value(rules.total, document) if rules.total else None


def _stated_total(document: Document) -> int | None:
    stated = (document.response.header(name) or "" for name in _TOTAL_HEADERS)
    return next((int(value) for value in stated if re.fullmatch("[0-9]{1,15}", value)), None)


def _value(path: str, document: Document) -> Any:
    return jsondata.compile_path(path)(document.json)


def _next_cursor(rules: Paginate, document: Document) -> str | int | None:
    if rules.json_:
        found = _value(rules.json_, document)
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
    return found if isinstance(found, int) else storable(str(found))


def _next_link(header: str) -> str | None:
    for target, parameters in _LINK.findall(header):
        relation = _RELATION.search(parameters)
        if relation and "next" in (relation[1] or relation[2] or "").lower().split():
            return str(target)
    return None
