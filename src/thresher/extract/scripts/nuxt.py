"""Decode a Nuxt payload, in devalue's form: a flat list whose items refer to each other."""

from functools import cache
from typing import Any

from thresher.extract import jsondata
from thresher.extract.scripts.values import Resolver, Unknown

_SPECIAL = {-1: None, -2: None, -3: "NaN", -4: "Infinity", -5: "-Infinity", -6: 0}
_SPARSE = -7
_WRAPPERS = ("Reactive", "ShallowReactive", "Ref", "ShallowRef", "NuxtError", "Island")
_MARKS = {"prerenderedAt", "serverRendered", "_errors"}
_ELSEWHERE = Unknown(
    "is not in this prerendered page, but in its _payload.json. "
    "Follow {css: '#__NUXT_DATA__', attr: data-src} to a kind of page that reads it"
)
_DAMAGED = Unknown("is in a form of Nuxt payload that is not known")


def may_be_payload(data: Any) -> bool:
    """Return True if JSON starts as a payload does, which other JSON may do too."""
    if not (isinstance(data, list) and data[1:]):
        return False
    if isinstance(data[0], dict):
        return all(type(index) is int for index in data[0].values())
    return data[0] in (["Reactive", 1], ["ShallowReactive", 1])


def has_marks(data: list[Any]) -> bool:
    """Return True if what may be a payload also has the names that only Nuxt gives."""
    return isinstance(data[0], list) or not _MARKS.isdisjoint(data[0])


def decode(items: list[Any]) -> Any:
    """Return the data that a payload stands for, which may be Unknown."""

    @cache
    def item_at(index: int) -> Any:
        item = _SPECIAL[index] if index < 0 else items[index]
        if not (isinstance(item, list) and item):
            return item
        if item[0] == _SPARSE:
            return _DAMAGED
        return typed(*item) if isinstance(item[0], str) else item

    def typed(kind: str, *parts: Any) -> Any:
        if kind in _WRAPPERS:
            return item_at(parts[0])
        if kind in ("EmptyRef", "EmptyShallowRef"):
            text = item_at(parts[0])
            return None if text == "_" else jsondata.parse(text.removesuffix("n"))
        if kind in ("Date", "URL", "RegExp"):
            return parts[0]
        if kind == "BigInt":
            return int(parts[0])
        if kind == "Set":
            return list(parts)
        if kind in ("Map", "null"):
            keys = map(item_at, parts[::2]) if kind == "Map" else parts[::2]
            return dict(zip(map(jsondata.as_text, keys), parts[1::2], strict=True))
        if kind == "skipHydrate":  # Pinia's mark for a value that it left out
            return None
        return Unknown(f"is of the site's own type {kind[:40]}, which only its scripts can read")

    def follow(index: Any) -> Any:
        try:
            return item_at(index) if type(index) is int else _DAMAGED
        except (LookupError, ValueError, TypeError, AttributeError):
            return _DAMAGED

    root = follow(0)
    if isinstance(root, dict) and "prerenderedAt" in root and "data" not in root:
        items = [root | {"data": len(items)}, *items[1:], _ELSEWHERE]
        item_at.cache_clear()
    return Resolver(follow).resolve(0)
