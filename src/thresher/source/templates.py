"""The `{placeholders}` in a request that a page makes, and how scraped values fill them.

A value is escaped for the place where it stands, so it cannot become a part of the URL's structure,
of a GraphQL query, of another header or of a `${SECRET}`.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote

from thresher.model import jsontext
from thresher.model.errors import Unreadable
from thresher.model.secrets import PLACEHOLDER, as_literal
from thresher.source.inputs import TEMPLATE
from thresher.source.requests import LinkRequest
from thresher.source.yamlfile import Location

Values = Mapping[str, Any]

_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')
_BEFORE_A_VALUE = re.compile(r"[:\[,=]\s*\Z")
_NUMBER_OR_WORD = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?|[_A-Za-z]\w*", re.ASCII)
_ADDRESS = re.compile(r"https?://|/", re.IGNORECASE)
_DOT_STEP = re.compile(r"(^|/)\.\.?(/|$)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")


class _Placeholder(NamedTuple):
    name: str
    start: int
    end: int
    write: Callable[[Any], str]  # turns a value into text that is inert at this place


def plain_text(value: Any) -> str:
    """Return a value as a request writes it. The items of a list are joined by commas."""
    if isinstance(value, list | tuple):
        return ",".join(map(plain_text, value))
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal) and abs(value.adjusted()) < 100:
        return format(value, "f")
    return "" if value is None else value if isinstance(value, str) else jsontext.dumps(value)


def _within_string(value: Any) -> str:
    return jsontext.dumps(plain_text(value))[1:-1]


def _as_argument(value: Any) -> str:
    is_bare = isinstance(value, str) and _NUMBER_OR_WORD.fullmatch(value)
    return value if is_bare else jsontext.dumps(value)


@lru_cache(maxsize=1_000)
def _placeholders(text: str) -> tuple[_Placeholder, ...]:
    """Find a text's placeholders.

    Text with braces of its own is GraphQL or JSON. There `{name}` is a placeholder only within a
    string or where a value belongs, since `product {name}` selects a field.
    """
    is_code = "{" in TEMPLATE.sub("", PLACEHOLDER.sub("", text))
    strings = [string.span() for string in _STRING.finditer(text)]
    found = []
    for match in TEMPLATE.finditer(text):
        write: Callable[[Any], str] = plain_text
        if is_code and any(start < match.start() < end for start, end in strings):
            write = _within_string
        elif is_code and _BEFORE_A_VALUE.search(text, 0, match.start()):
            write = _as_argument
        elif is_code:
            continue
        found.append(_Placeholder(match[0][1:-1], *match.span(), write))
    return tuple(found)


def names_in(text: str) -> list[str]:
    """Return the names of a text's placeholders."""
    return [placeholder.name for placeholder in _placeholders(text)]


def texts_in(request: LinkRequest) -> Iterator[tuple[Location, str]]:
    """Yield each text of a request that may have placeholders, with where it is."""

    def walk(value: Any, at: Location) -> Iterator[tuple[Location, str]]:
        if isinstance(value, str):
            yield at, value
        elif isinstance(value, dict):
            for key, item in value.items():
                yield from walk(key, (*at, key))
                yield from walk(item, (*at, key))
        elif isinstance(value, list | tuple):
            for index, item in enumerate(value):
                yield from walk(item, (*at, index))

    for key in ("url", "query", "form", "json_", "headers"):
        yield from walk(getattr(request, key), (key.rstrip("_"),))


def names_used(request: LinkRequest | None) -> set[str]:
    """Return the names of all a request's placeholders."""
    return {name for _, text in texts_in(request) for name in names_in(text)} if request else set()


def fill(request: LinkRequest, values: Values) -> LinkRequest:
    """Return the request with its placeholders filled. Raises Unreadable for an unfit value."""
    headers = {name: _header(name, text, values) for name, text in request.headers.items()}
    return request.model_copy(
        update={
            "url": request.url and _url(request.url.strip(), values),
            "query": _parameters(request.query, values, as_literal),
            "form": request.form and _parameters(request.form, values, str),
            "json_": _json(request.json_, values),
            "headers": {name: text for name, text in headers.items() if text is not None},
        }
    )


def fill_text(text: str, values: Values, escape: Callable[[str], str] = as_literal) -> str:
    """Return a text with its placeholders filled, and each value passed through `escape`."""
    for name, start, end, write in reversed(_placeholders(text)):
        text = text[:start] + escape(write(values[name])) + text[end:]
    return text


def _whole(text: str) -> str | None:
    """Return the name of the placeholder that is the whole text, if one is."""
    return text[1:-1] if TEMPLATE.fullmatch(text) else None


def _json(template: Any, values: Values) -> Any:
    if isinstance(template, dict):
        return {fill_text(key, values): _json(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [_json(item, values) for item in template]
    if not isinstance(template, str):
        return template
    name = _whole(template)
    return literal(values[name]) if name else fill_text(template, values)


def literal(value: Any) -> Any:
    """Return a value in whose texts, at any depth, no `${NAME}` expands."""
    if isinstance(value, dict):
        return {literal(key): literal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [literal(item) for item in value]
    return as_literal(value) if isinstance(value, str) else value


def _parameters(
    templates: Mapping[str, tuple[str, ...]], values: Values, escape: Callable[[str], str]
) -> dict[str, tuple[str, ...]]:
    """Fill a query or a form. A list repeats its parameter, and no value leaves it out.

    `escape` is for the names, in which only a query expands secrets.
    """

    def texts(template: str) -> list[str]:
        if (name := _whole(template)) and isinstance(values[name], list | None):
            return [as_literal(plain_text(item)) for item in values[name] or ()]
        return [fill_text(template, values)]

    return {
        fill_text(name, values, escape): tuple(text for part in several for text in texts(part))
        for name, several in templates.items()
    }


def _header(name: str, template: str, values: Values) -> str | None:
    def checked(text: str) -> str:
        if _CONTROL.search(text) or (name.lower() == "cookie" and ";" in text):
            raise Unreadable(f"a value would break out of the header {name}", found=text)
        return as_literal(text)

    is_missing = (whole := _whole(template)) and values[whole] is None
    return None if is_missing else fill_text(template, values, checked)


def _url(template: str, values: Values) -> str:
    """Fill a URL. A value is escaped whole, unless it is an address with which the URL begins."""
    address = ""
    first = next(iter(_placeholders(template)), None)
    if first and first.start == 0:
        value = plain_text(values[first.name])
        if first.end == len(template) or _ADDRESS.match(value):
            address, template = value.replace("$", "%24"), template[first.end :]
    if "?" in address and not template.startswith("?"):
        path, mark, query = "", "", template
    else:
        path, mark, query = template.partition("?")
        mark = mark and ("&" if "?" in address else "?")
    if blank := [name for name in names_in(path) if not plain_text(values[name])]:
        raise Unreadable(f"{{{blank[0]}}} is in the URL's path, but has no value")
    filled = fill_text(path, values, _quoted)
    if len(_DOT_STEP.findall(filled)) > len(_DOT_STEP.findall(path)):
        raise Unreadable("a value would lead out of the URL's path", found=filled)
    return address + filled + mark + fill_text(query, values, _quoted)


def _quoted(text: str) -> str:
    return quote(text, safe="")
