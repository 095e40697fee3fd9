"""The JavaScript in `scripts/` that runs within a page, and the selectors that it is given."""

import json
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import Any

from thresher.source.finders import Finder
from thresher.source.selectors import relative_xpath, split_css
from thresher.source.spec import PageKind

# They share one scope, and each may use at once what those before it define.
_FILES = """shadow_dom selectors styles frames layout lists aria_counts screen_overlap row_collector
    scroll_sweep wheel_inputs wheel_walk virtual_lists scroll_and_click late_rows capture steps
    screenshot"""
_FUNCTIONS = """button, capture, compare, describeFrame, describePage, findWalks, hasListsToSweep,
    mark, paint, pendingTimers, requestingScripts, reveal, scrollNearTheEnd, sweepLists, wakeFrame,
    walkLists, beginStep, cover, frameMatches, hasAny, isTargetGone, keepOutOfHtml, locate,
    stepEffects, storedForSession, target, alertText, rewriteTexts, writtenTexts"""
_NAMESPACE = "document[Symbol.for('thresher')]"
# Calls one of the functions by name. It gives nothing in a document that lacks them.
CALL = f"async ([name, options]) => {_NAMESPACE} && [await {_NAMESPACE}[name](options)]"
TARGET = f"{_NAMESPACE}.target()"  # the element that `locate` has found
FORGET = f"delete {_NAMESPACE}"
# A page is judged and named by these, whatever its fields are.
_OF_ANY_PAGE = ({"css": "h1"}, {"css": "meta[itemprop]"})


def selectors_of(kind: PageKind | None) -> dict[str, Any]:
    """Return a kind's selectors for rows, lists, and the fields of a row and of the page."""
    kind = kind or PageKind()
    listing = [record for record in kind.record if record.each]
    eaches = [record.each for record in listing if record.each]
    in_rows: list[Finder] = [field for record in listing for field in record.fields.values()]
    in_rows += [record.join for record in listing if record.join]
    children = [child for record in kind.record for child in [*record.with_children()][1:]]
    in_rows += [child.each for child in children if child.each]
    in_rows += [field for child in children for field in child.fields.values()]
    groups = [kind.fields, *(record.fields for record in kind.record if not record.each)]
    of_the_page = [field for group in groups for field in group.values()]
    tables = [{"css": f":is({each.table}) tr"} for each in eaches if each.table]
    rows = _queries(each for each in eaches if not each.json_)
    followed = [follow.each or follow for follow in kind.follow]
    return {
        "rows": [*rows, *tables],
        "hasOtherRows": bool(kind.parser)
        or any(each.microdata or (each.regex and not each.places) for each in eaches),
        "lists": _queries([*followed, *(field for field in of_the_page if field.many)]),
        "rowFields": _queries((field for field in in_rows if not field.from_), in_a_row=True),
        "pageFields": [
            *_queries([*of_the_page, *(field for field in in_rows if field.from_)]),
            *_OF_ANY_PAGE,
        ],
    }


def may_miss_values(kind: PageKind | None) -> bool:
    """Return True if a part of the page could be absent, and its records still be valid."""
    if not kind:
        return False
    fields = [field for group in kind.field_groups for field in group.values()]
    lists = kind.follow or kind.parser or any(record.each for record in kind.all_records)
    return bool(lists) or any(
        field.many or field.first or not field.required or field.default is not None
        for field in fields
    )


def _queries(finders: Iterable[Finder], *, in_a_row: bool = False) -> list[dict[str, str]]:
    queries = []
    for finder in (fallback for first in finders for fallback in first.with_fallbacks()):
        if finder.css and (css := split_css(finder.css)[0]):
            queries.append({"css": css})
        elif finder.xpath:
            queries.append({"xpath": relative_xpath(finder.xpath) if in_a_row else finder.xpath})
    return queries


@cache
def init_script() -> str:
    """Return the script that runs in each document before the document's own."""
    return f"(() => {{\n{_code('init')}\n}})()"


def session_storage_script(by_origin: dict[str, dict[str, str]]) -> str:
    """Return a script that gives a new tab this session storage, before the page's own run."""
    # As text, since a key such as __proto__ means something else in an object's literal.
    stored = json.dumps(json.dumps(by_origin))
    entries = f"Object.entries(JSON.parse({stored})[location.origin] ?? {{}})"
    fill = f"{entries}.forEach(entry => sessionStorage.setItem(...entry))"
    return f"try {{ if (!sessionStorage.length) {fill} }} catch {{}}"  # a sandboxed frame has none


def _code(name: str) -> str:
    return (files(__package__) / "scripts" / f"{name}.js").read_text("utf-8")


@cache
def first_call() -> str:
    """Return a script like CALL, which first defines the functions in a document."""
    code = "\n".join(map(_code, _FILES.split()))
    define = f"{_NAMESPACE} ??= (() => {{\n{code}\nreturn {{{_FUNCTIONS}}}\n}})()"
    return f"call => {{ {define}; return ({CALL})(call) }}"
