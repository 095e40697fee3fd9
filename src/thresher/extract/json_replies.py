"""Read what a JSON reply says beside its rows: errors, totals and cursors, by their usual names."""

import re
from collections.abc import Iterator
from typing import Any

from thresher.extract import jsondata
from thresher.extract.document import BadPage, Document
from thresher.extract.fields import excerpt
from thresher.model.coverage import Cause
from thresher.model.extraction import Flaw

_CURSOR = re.compile(r"next|cursor|continu|token|after|scroll|marker", re.IGNORECASE)
_NOT_NEXT = re.compile(r"sync|prev|before|start|csrf|delta|current|has", re.IGNORECASE)
_TOKEN = re.compile(r"(?=.*\d)(?!\d{4}-\d\d)[\w=+/-]+")
_REPLY_METADATA = re.compile(
    r"id$|time|date|took|version|etag|hash|code|status|query|\bq$|total|count|size|limit|page|offset",
    re.IGNORECASE,
)
_THROTTLING = re.compile(r"rate.?limit|too.many|throttl|quota", re.IGNORECASE)
_FAILURE = re.compile(
    rf"{_THROTTLING.pattern}|try (again|later)|unavailable|time.?out|internal error", re.IGNORECASE
)
_NO_ERROR = re.compile(r"0|ok|none|null|false|success|no errors?", re.IGNORECASE)
_ROW_COUNT = re.compile(r"total(count|results|items|hits|records|rows|elements)?|count|numfound")
_PAGE_COUNT = re.compile(r"(total|nb|num)?pages|pagecount|lastpage")
_HAS_MORE = re.compile(r"has(more|next)(pages?)?")
NULL_ROW = Flaw(Cause.ERRORS, "a row is null", is_sure=False)


def reported_error(document: Document) -> Flaw | None:
    """Return the reply's `error` or the first of its `errors`, unless that says all is well."""
    reply = reply_object(document)
    error = reply.get("errors") or reply.get("error")
    if not isinstance(error, list | dict | str):
        return None
    first = error[0] if isinstance(error, list) else error
    if isinstance(first, dict) and (first.get("code") in (0, "0") or not any(first.values())):
        return None
    message = excerpt(first.get("message", first) if isinstance(first, dict) else first)
    return None if _NO_ERROR.fullmatch(message) else Flaw(Cause.ERRORS, message)


def failure_message(document: Document) -> Flaw | None:
    """Return a message that explains a reply with no rows, such as "Rate limit exceeded"."""
    message = next(filter(_FAILURE.search, sentences_in(document)), None)
    return Flaw(Cause.ERRORS, excerpt(message)) if message else None


def throttling_message(document: Document) -> Flaw | None:
    """Return the reply's error or message if it speaks of a limit on requests."""
    said = reported_error(document) or failure_message(document)
    return said if said and _THROTTLING.search(said.detail) else None


def sentences_in(document: Document) -> list[str]:
    """Return the strings outside the reply's lists that look like sentences."""
    texts = (value for _, value in _scalars(reply_object(document)) if isinstance(value, str))
    return [text for text in texts if " " in text or not text.isascii()]


def says_there_is_more(document: Document, rows: int) -> bool:
    """Return True if a reply with that many rows says, under a usual name, that there are more."""
    for path, value in _scalars(reply_object(document)):
        name = _last_name(path)
        if value is True and _HAS_MORE.fullmatch(name):
            return True
        for pattern, here in ((_ROW_COUNT, rows), (_PAGE_COUNT, 1)):
            if type(value) is int and value > here and pattern.fullmatch(name):
                return True
    return False


def promises_a_next_page(document: Document, cursor: str) -> bool:
    """Return True if a flag such as `has_more` is set beside the cursor's path, or above it."""
    return any(
        value is True and _HAS_MORE.fullmatch(_last_name(path))
        for path, value in _scalars(reply_object(document))
        if cursor.startswith(path[: path.rfind(".") + 1])
    )


def _last_name(path: str) -> str:
    return re.sub("[_-]", "", path.rpartition(".")[2].lower())


def value_paths(document: Document) -> list[str]:
    """Return the paths of the values outside the reply's lists."""
    return [name for name, _ in _scalars(reply_object(document))]


def find_missing_cursor(path: str, document: Document) -> Flaw | None:
    """Return a flaw if the reply lacks the cursor's path altogether. It names any likelier path."""
    if not jsondata.lacks_path(reply_object(document), path):
        return None
    other = next(iter(cursor_paths(document)), None)
    return Flaw(Cause.NO_CURSOR, f"{path}; it has {excerpt(other)}" if other else path, bool(other))


def cursor_paths(document: Document) -> list[str]:
    """Return the paths that may hold a cursor, judged by their names or else by their values."""
    values = {
        name: value
        for name, value in _scalars(reply_object(document))
        if value and value is not True
    }
    names = [name for name in values if not _NOT_NEXT.search(name)]
    opaque = (
        name for name in names if type(values[name]) is str and _TOKEN.fullmatch(values[name])
    )
    return [*filter(_CURSOR.search, names)] or [
        name for name in opaque if not _REPLY_METADATA.search(name)
    ]


def reply_object(document: Document) -> dict[str, Any]:
    """Return the body if it is a JSON object, and otherwise an empty one."""
    try:
        reply = document.json if document.holds_json else None
    except BadPage:  # a parser or a regex may read what is not quite JSON
        return {}
    return reply if isinstance(reply, dict) else {}


def _scalars(data: dict[str, Any], depth: int = 4) -> Iterator[tuple[str, Any]]:
    """Yield the path and value of each scalar outside any list."""
    for name, value in data.items():
        if isinstance(value, dict):
            inner = _scalars(value, depth - 1) if depth else ()
            yield from ((f"{name}.{path}", value) for path, value in inner)
        elif not isinstance(value, list):
            yield name, value


def admits_failure(document: Document) -> bool:
    """Return True if the reply has an error, `success: false` or a status that says it failed."""
    reply = reply_object(document)
    codes = (key for key in ("error", "errors") if isinstance(reply.get(key), int))
    has_errors = bool(reported_error(document)) or any(reply.get(key) for key in codes)
    is_refused = reply.get("success") is False or reply.get("ok") is False
    return has_errors or is_refused or reply.get("status") in ("error", "fail", "failed")
