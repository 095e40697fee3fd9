"""Decode the stream of React Server Components that the App Router of Next.js puts in a page.

The stream is rows, each with an id. A string that starts with `$` refers to a row or to a place in
one, or stands for a value that JSON lacks. An element is `["$", type, key, props]`.
"""

import re
from base64 import b64decode
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from typing import Any

from thresher.extract import jsondata
from thresher.extract.scripts.values import Resolver, Unknown
from thresher.model.errors import Unreadable
from thresher.model.jsontext import storable

PUSH = "__next_f.push("

_ROW = re.compile(rb"\n*([0-9a-f]*):(?:([TAOoUSsLlGgMmVb])([0-9a-f]+),|([A-Zrx#]?))")
_REFERENCE = re.compile(r"\$([L@QW]?)([0-9a-f]+)((?::[^:]*)*)")
_CONSTANTS = {"$undefined": None, "$NaN": "NaN", "$-0": 0}
_CONSTANTS |= {"$Infinity": "Infinity", "$-Infinity": "-Infinity"}
_ELEMENT_PARTS = {"type": 1, "key": 2, "props": 3}
_CUT = "is in a Next.js stream that is damaged or cut short"
_NOT_DATA = Unknown("is a function, a component or a stream of Next.js, and not data")
_FAILED = Unknown("is in a Next.js page of which a part failed or was not sent. Retry later")


def stream_in(scripts: Iterable[str]) -> bytes:
    """Join the pieces of the stream that a page's scripts push. Raise Unreadable."""
    pieces = []
    for script in scripts:
        end = 0
        while (start := script.find(PUSH, end)) >= 0:
            try:
                (kind, *rest), end = jsondata.parse_at(script, start + len(PUSH))
                if kind in (1, 3):
                    pieces.append(storable(rest[0]).encode() if kind == 1 else b64decode(rest[0]))
            except (ValueError, TypeError, LookupError, AttributeError):
                raise Unreadable(_CUT) from None
    return b"".join(pieces)


class Stream:
    """The data of one stream."""

    def __init__(self, stream: bytes) -> None:
        rows = list(_rows(stream))
        self._rows = dict(reversed(rows))
        self._props: list[dict[str, Any]] = []
        self._objects: list[dict[str, Any]] = []
        self._meaning = cache(self._read_string)
        self._resolve = Resolver(self._follow).resolve
        self.failure: Unknown | None = None
        """Why some components are missing, if any are."""
        self._collect([value for _, value in rows])

    def props(self) -> list[Any]:
        """Return what the server gave to each component."""
        return [self._resolve(props) for props in self._props]

    def objects_with(self, keys: Collection[str]) -> list[Any]:
        """Return the components' props that have one of the keys, or else any such objects."""
        for objects in (self._props, self._objects):
            if found := [each for each in objects if not each.keys().isdisjoint(keys)]:
                return list(map(self._resolve, found))
        return []

    def _collect(self, values: list[Any]) -> None:
        waiting = values[::-1]
        while waiting:
            value = waiting.pop()
            if _is_element(value):
                is_component = str(value[1]).startswith("$")  # and not a tag of HTML
                self._props += [value[3]] * is_component
                waiting.append(value[3])
            elif isinstance(value, dict):
                self._objects.append(value)
                waiting += reversed(value.values())
            elif isinstance(value, list):
                waiting += reversed(value)
            elif type(value) is str and value.startswith(("$L", "$@")):
                self.failure = _FAILED if self._follow(value) is _FAILED else self.failure

    def _follow(self, value: Any) -> Any:
        if isinstance(value, _Text):
            return str(value)
        try:
            return self._meaning(value) if type(value) is str and value[:1] == "$" else value
        except (LookupError, ValueError, TypeError, RecursionError):
            return Unknown(_CUT)

    def _read_string(self, text: str) -> Any:
        if text in _CONSTANTS:
            return _CONSTANTS[text]
        if text.startswith(("$$", "$D", "$n")):
            return int(text[2:]) if text[1] == "n" else text[1:] if text[1] == "$" else text[2:]
        if not (reference := _REFERENCE.fullmatch(text)):
            return _NOT_DATA if re.match(r"\$[A-Zhi][0-9a-f]*$", text) else text
        value = self._follow(self._rows.get(reference[2], _FAILED))
        for key in reference[3].split(":")[1:]:
            if isinstance(value, Unknown):
                break
            at = (_ELEMENT_PARTS.get(key) or int(key)) if isinstance(value, list) else key
            value = self._follow(value[at])
        if reference[1] == "Q" and isinstance(value, list):
            return {jsondata.as_text(self._follow(key)): item for key, item in value}
        return value


class _Text(str):
    """A row of plain text, in which `$` means nothing."""

    __slots__ = ()


def _is_element(value: Any) -> bool:
    return type(value) is list and len(value) > 3 and value[0] == "$" and type(value[3]) is dict


def _rows(stream: bytes) -> Iterator[tuple[str, Any]]:
    at, size = 0, len(stream.rstrip(b"\n"))
    while at < size:
        if not (row := _ROW.match(stream, at)):
            raise Unreadable(_CUT)
        if row[2]:  # text and binary rows state their length, in bytes
            at = row.end() + int(row[3], 16)
        else:
            at = stream.find(b"\n", row.end()) + 1 or len(stream)
        try:
            if at > len(stream):
                raise ValueError
            yield row[1].decode(), _row_value(row[2] or row[4], stream[row.end() : at])
        except ValueError:
            raise Unreadable(_CUT) from None


def _row_value(tag: bytes, content: bytes) -> Any:
    if tag == b"T":
        return _Text(content.decode())
    if tag:
        return _FAILED if tag == b"E" else _NOT_DATA
    return jsondata.parse(content.decode())
