"""Calls the JavaScript in `scripts/` within a page or frame, with the source's selectors."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterable
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from thresher.fetch import failures
from thresher.fetch.levels.browser import errors
from thresher.fetch.levels.browser.visit import Visit
from thresher.source.fields import Finder
from thresher.source.selectors import relative_xpath, split_css
from thresher.source.spec import PageKind


def _selectors_of(kind: PageKind | None) -> dict[str, Any]:
    """Return a kind's selectors for rows, lists, and the fields of a row and of the page."""
    kind = kind or PageKind()
    listing = [record for record in kind.record if record.each]
    eaches = [record.each for record in listing if record.each]
    in_rows: list[Finder] = [field for record in listing for field in record.fields.values()]
    in_rows += [record.join for record in listing if record.join]
    groups = [kind.fields, *(record.fields for record in kind.record if not record.each)]
    of_the_page = [field for group in groups for field in group.values()]
    tables = [{"css": f":is({each.table}) tr"} for each in eaches if each.table]
    rows = _queries(each for each in eaches if not each.json_)
    return {
        "rows": [*rows, *tables],
        "hasOtherRows": bool(kind.parser)
        or any(each.microdata or (each.regex and not each.places) for each in eaches),
        "lists": _queries([*kind.follow, *(field for field in of_the_page if field.many)]),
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
    lists = kind.follow or kind.parser or any(record.each for record in kind.record)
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


if TYPE_CHECKING:
    from playwright.async_api import Frame

_LONGEST_POLL = 0.5
_LAST_LOOK_SECONDS = 3.0
# They share one scope, and each may use at once what those before it define.
_FILES = """shadow_dom selectors styles frames layout lists aria_counts screen_overlap row_collector
    scroll_sweep wheel_inputs wheel_walk virtual_lists scroll_and_click late_rows capture"""
_FUNCTIONS = """button, capture, compare, describeFrame, describePage, findWalks, hasListsToSweep,
    mark, paint, pendingTimers, requestingScripts, reveal, scrollNearTheEnd, sweepLists, wakeFrame,
    walkLists"""
_NAMESPACE = "document[Symbol.for('thresher')]"
_CALL = f"async ([name, options]) => {_NAMESPACE} && [await {_NAMESPACE}[name](options)]"
# A page is judged and named by these, whatever its fields are.
_OF_ANY_PAGE = ({"css": "h1"}, {"css": "meta[itemprop]"})


@cache
def init_script() -> str:
    """Return the script that runs in each document before the document's own."""
    return f"(() => {{\n{_code('init')}\n}})()"


def _code(name: str) -> str:
    return (files(__package__) / "scripts" / f"{name}.js").read_text("utf-8")


@cache
def _first_call() -> str:
    code = "\n".join(map(_code, _FILES.split()))
    define = f"{_NAMESPACE} ??= (() => {{\n{code}\nreturn {{{_FUNCTIONS}}}\n}})()"
    return f"call => {{ {define}; return ({_CALL})(call) }}"


class PageScripts:
    """Injects the scripts into each of a visit's frames at its first call there."""

    def __init__(self, visit: Visit) -> None:
        self._visit = visit
        self._queries = _selectors_of(visit.ask.page)
        self._injected: set[Frame] = set()

    async def call(self, frame: Frame, name: str, **arguments: Any) -> Any:
        """Call a function in a frame. Raises FetchError if it has not returned by the deadline."""
        call = [name, arguments | {"queries": self._queries}]
        result = frame in self._injected and await self._evaluate(frame, _CALL, call)
        self._injected.add(frame)
        return (result or await self._evaluate(frame, _first_call(), call))[0]

    async def _evaluate(self, frame: Frame, script: str, argument: Any) -> Any:
        visit, at_least = self._visit, time.monotonic() + _LAST_LOOK_SECONDS
        running = asyncio.create_task(frame.evaluate(script, argument))
        try:
            # The deadline moves while a request waits for its turn.
            while not running.done() and time.monotonic() < max(at_least, visit.deadline):
                await asyncio.wait([running], timeout=_LONGEST_POLL)
            if not running.done():
                raise errors.hung() if visit.document else failures.timed_out(visit.ask.timeout)
            return running.result()
        finally:
            running.cancel()
