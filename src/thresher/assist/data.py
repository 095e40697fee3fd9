"""Read a page's structured data: JSON, embedded JSON, JSON-LD and microdata."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from thresher.assist.selectors import selectors_for
from thresher.assist.steps import css_text, steps, xpath_text
from thresher.assist.trial import POSITIONAL, Candidate, Definition
from thresher.extract import structured_data
from thresher.extract.document import BadPage, Document
from thresher.extract.finders import SearchScope
from thresher.extract.markup import Element
from thresher.model.errors import Unreadable

_DEPTH = 14
_ITEMS = 30  # of a list, where each is named by its position
_ASSIGNED = re.compile(r"([\w.]{3,60})['\"\]]*\s*[=(]\s*[\[{]")
_CAPTIONS = ("name", "label", "key", "title", "type")


def json_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", key) else json.dumps(key)


def joined(path: str, key: str) -> str:
    return f"{path}.{json_key(key)}" if path else json_key(key)


def leaves(
    data: Any, path: str = "", cost: float = 0, depth: int = 0
) -> Iterator[tuple[str, Any, float]]:
    """Each plain value or list of them, with its JMESPath and what that adds to a finder's cost."""
    if depth > _DEPTH:
        return
    if isinstance(data, dict):
        for key, inner in data.items():
            is_id = bool(re.search(r"\d\d", key))  # of one record, so no other has it
            yield from leaves(inner, joined(path, key), cost + 0.02 + 3 * is_id, depth + 1)
            if is_id and len(data) == 1 and path:
                for rest, value, more in leaves(inner, "", cost + 1, depth + 1):
                    yield f"values({path})[0]" + f".{rest}" * bool(rest), value, more
    elif isinstance(data, list):
        yield from _in_list(data, path, cost, depth + 1)
    elif data is not None:
        yield path, data, cost


def _in_list(
    items: list[Any], path: str, cost: float, depth: int
) -> Iterator[tuple[str, Any, float]]:
    if items and not any(isinstance(one, dict | list) for one in items):
        yield path, items, cost
    elif items and all(isinstance(one, dict) for one in items):
        for key, value in items[0].items():
            if isinstance(value, str | int):
                yield joined(f"{path}[]", key), [one.get(key) for one in items], cost + 0.5
    for at, item in enumerate(items[:_ITEMS]):
        yield from leaves(item, f"{path}[{at}]", cost + (POSITIONAL if at else 1), depth)
        for key in _CAPTIONS if isinstance(item, dict) and "value" in item else ():
            if isinstance(name := item.get(key), str) and re.fullmatch(r"[\w :.-]+", name):
                yield f"{path}[?{key}=='{name}'].value | [0]", item["value"], cost + 0.5


def embedded(spot: SearchScope) -> Iterator[tuple[Candidate, Any]]:
    """The JSON in scripts and attributes, each with a finder to which `json` can be added."""
    document = spot.document
    for script in document.markup.select(spot.node, "script:not([src])")[:200]:
        is_linked = "ld+json" in (script.attr("type") or "").lower()
        if (data := _parsed(document, script.text)) and (finder := _script(script, spot)):
            yield Candidate(finder, 4 if is_linked else 1), data
    holders = document.markup.xpath(
        spot.node,
        "descendant-or-self::*[@*[starts-with(., '{\"') or starts-with(., '[{\"')]]",
    )
    for element in holders[:20]:
        assert isinstance(element, Element)
        for name in element.attrs:
            text = element.attr(name) or ""
            if text.startswith(('{"', '[{"')) and (data := _parsed(document, text)):
                for one in selectors_for(element, spot)[:2]:
                    yield Candidate(one.definition | {"attr": name}, one.cost), data


def _parsed(document: Document, text: str) -> Any:
    try:
        data = document.embedded_json(text)
    except Unreadable:
        return None
    return data if isinstance(data, dict | list) else None


def _script(script: Element, spot: SearchScope) -> Definition | None:
    markup = spot.document.markup
    names = [step.css for step in steps(script) if step.cost < 4]
    if re.fullmatch(r"__[A-Z_]+__", name := script.attr("id") or ""):
        names.insert(0, f"#{name}")
    if "json" in (kind := script.attr("type") or ""):
        names.append(f"[type={css_text(kind)}]")
    for name in names:
        css = "script" + name.removeprefix("script")
        if markup.select(spot.node, css) == [script]:
            return {"css": css}
    marks = [*_ASSIGNED.findall(script.text[:5000])[:3], *re.findall(r'"\w+"', script.text[:300])]
    for mark in marks:
        path = f"//script[contains(., {xpath_text(mark)})]"
        if markup.xpath(spot.node, f".{path}") == [script]:
            return {"xpath": path}
    return None


def things(spot: SearchScope) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """The outermost typed things: `jsonld` or `microdata`, the type, and the thing."""
    document = spot.document
    found = {"jsonld": document.linked_data(spot.row_node).documents}
    with suppress(BadPage):
        found["microdata"] = structured_data.microdata_as_linked_data(document, spot.row_node)
    for syntax, queue in found.items():
        for one in (queue := list(queue)):
            if isinstance(one, list):
                queue += one
            elif isinstance(one, dict):
                queue += [one.get("@graph"), one.get("mainEntity")]
                if kind := type_of(one):
                    yield syntax, kind, one


def type_of(thing: dict[str, Any]) -> str | None:
    kind = thing.get("@type")
    kind = re.split("[/:#]", str(kind[0] if isinstance(kind, list) and kind else kind or ""))[-1]
    return kind if kind.isidentifier() else None


def properties(thing: Any, path: str, depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Each plain value with its path for `jsonld` or `microdata`, which pass through lists."""
    if isinstance(thing, list) and depth < _DEPTH:
        for at, item in enumerate(thing[:_ITEMS]):
            yield from properties(item, path, depth + 1)
            if at:
                yield from properties(item, f"{path}[{at}]", depth + 3)
    elif isinstance(thing, dict) and depth < _DEPTH:
        for key, inner in thing.items():
            if key == "@value":
                yield path, inner
            elif re.fullmatch(r"[\w:-]+|@id", key):
                yield from properties(inner, f"{path}.{key}", depth + 1)
    elif thing is not None and not isinstance(thing, dict | list):
        yield path, thing
