"""Parse a page's JSON-LD, and find the values at a path such as `Product.offers.price`."""

import html
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from html.entities import html5
from typing import Any

from thresher.extract import jsondata
from thresher.extract.jsondata import as_items
from thresher.extract.lazy_property import lazy_property
from thresher.model.errors import Unreadable

Thing = dict[str, Any]

# The first group is a string, which stays. The rest are comments, wrappers and trailing commas.
_NOT_JSON = re.compile(
    r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)|\A\s*<!--[^{\[]*|<!--.*?(?:-->|\Z)|-->'
    r"|<!\[CDATA\[|\]\]>|,(?=\s*[\]}])|;",
    re.DOTALL,
)
_INDEX = re.compile(r"-?[0-9]{1,9}")
# Only with its semicolon, so that the &copy=1 of a URL stays.
_ENTITY = re.compile(r"&(?:#[0-9]{1,7};|#[xX][0-9a-fA-F]{1,6};|(\w+;))")
_END_TAG = re.compile(r"</[a-z]\w*>")
_IDENTIFYING = ("sku", "name", "headline")


class Graph:
    """The JSON-LD of a page or a row. `broken` has the text of blocks that are not JSON."""

    def __init__(self, documents: list[Any], broken: Iterable[str] = ()) -> None:
        self.documents, self.broken = documents, list(broken)
        self._by_type: dict[str, list[Thing]] = {}

    @classmethod
    def parse(cls, blocks: Iterable[str]) -> "Graph":
        """Parse the text of each script. A broken block does not hide the others."""
        documents, broken = [], []
        for block in blocks:
            try:
                documents.append(_without_entities(_parse(block)))
            except ValueError:
                broken.append(block)
        return cls(documents, broken)

    def things(self) -> Iterator[Thing]:
        """Yield every object in the graph, the outermost first."""
        return _walk_objects(self.documents)

    @lazy_property
    def _by_id(self) -> dict[str, Thing]:
        things = self.things()
        return {
            str(thing["@id"]): thing
            for thing in things
            if "@id" in thing and not _is_reference(thing)
        }

    def values(self, path: str, *, every: bool, page: "Graph | None" = None) -> list[Any]:
        """Return the values at `Type.key.key`, searching through lists and following `@id`s.

        Without `every`, only the first thing of that type counts. A row's `@id`s are looked up in
        `page`.
        """
        type_name, *steps = re.findall(r"[^.\[\]\"]+", path) or [""]
        found: list[Any] = self._of_type(type_name)
        if not every and not (steps and _INDEX.fullmatch(steps[0])):
            # What the first product lacks must not come from the next.
            found = [thing for thing in found if _may_be_same_thing(found[0], thing)]
        by_id = (page or self)._by_id
        if len(found) > 1 and not every and not any(map(_INDEX.fullmatch, steps)):
            own = self._of_first_owner(found)
            found = _follow_path(own, steps, by_id) or _follow_path(found, steps, by_id)
        else:
            found = _follow_path(found, steps, by_id)
        if not found and any(type_name in block for block in self.broken):
            raise Unreadable("is in JSON-LD that is not valid JSON. Find it with `css` or `regex`")
        return found

    def _of_first_owner(self, things: list[Thing]) -> list[Thing]:
        """Keep the first thing and those listed with it, such as the offers of one product."""
        for owner in self.things():
            for key, value in owner.items():
                listed = set(map(id, value if isinstance(value, list) else [value]))
                if id(things[0]) in listed and key != "@graph":
                    return [thing for thing in things if id(thing) in listed]
        return things

    def _of_type(self, name: str) -> list[Thing]:
        if name not in self._by_type:
            found = [thing for thing in self.things() if name in _types(thing)]
            # Other products that this one mentions are not this one.
            inner: set[int] = set()
            for outer in found:
                if id(outer) not in inner:
                    inner.update(map(id, _walk_objects(list(outer.values()))))
            self._by_type[name] = [thing for thing in found if id(thing) not in inner]
        return self._by_type[name]


def _follow_path(found: list[Any], steps: list[str], by_id: dict[str, Thing]) -> list[Any]:
    for step in steps:
        if _INDEX.fullmatch(step):
            found = found[int(step) : int(step) + 1 or None]
        elif step != "*":
            things = [thing for thing in found if isinstance(thing, dict)]
            values = [value for thing in things for value in as_items(thing.get(step))]
            found = [resolved for value in values for resolved in _dereference(value, by_id)]
    return found


def _parse(block: str) -> Any:
    with suppress(ValueError):
        return jsondata.parse(block)
    for _ in range(2):  # a comma may trail only once a comment is gone
        block = _NOT_JSON.sub(lambda found: found[1] or "", block)
    with suppress(ValueError):
        return jsondata.parse(f"[{block}]")
    return list(jsondata.parse_several(block))


def _without_entities(document: Any) -> Any:
    """Unescape strings that a template escaped as HTML. One that is itself HTML is left alone."""
    holders = [document]
    for holder in holders:
        if isinstance(holder, dict | list):
            for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
                if not isinstance(value, str):
                    holders.append(value)
                elif "&" in value and not _END_TAG.search(value):
                    holder[key] = _ENTITY.sub(_character, value)
    return document


def _character(entity: re.Match[str]) -> str:
    return html5.get(entity[1], entity[0]) if entity[1] else html.unescape(entity[0])


def _may_be_same_thing(first: Thing, other: Thing) -> bool:
    """Return True unless they differ in name or SKU. One thing is often in several blocks."""
    return all(first[key] == other[key] for key in _IDENTIFYING if key in first and key in other)


def _is_reference(thing: Thing) -> bool:
    return "@id" in thing and thing.keys() <= {"@id", "@type"}


def _dereference(value: Any, by_id: dict[str, Thing]) -> list[Any]:
    if isinstance(value, dict) and "@value" in value:
        return as_items(value["@value"])
    if isinstance(value, dict) and _is_reference(value):
        return [by_id.get(str(value["@id"]), value)]
    return [value]


def _walk_objects(values: list[Any]) -> Iterator[Thing]:
    """Yield every object, the outermost first."""
    queue = list(values)
    for value in queue:
        if isinstance(value, dict):
            yield value
            queue.extend(value.values())
        elif isinstance(value, list):
            queue.extend(value)


def _types(thing: Thing) -> list[str]:
    return [re.split("[/:#]", str(name))[-1] for name in as_items(thing.get("@type"))]
