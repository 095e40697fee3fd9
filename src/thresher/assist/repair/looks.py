"""Describe the markup around a value, to tell a decoy that has an equal value from the field."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from thresher.assist.trial import OWN_TEXT, Definition, element_at
from thresher.extract.finders import SearchScope
from thresher.extract.layout.captions import as_label, is_caption
from thresher.extract.layout.class_names import is_generated, module_stem, words_in
from thresher.extract.layout.price_labels import OLD_WORDS, STRUCK
from thresher.extract.layout.tree import ancestors_within, children, parent, previous
from thresher.extract.markup import Element

_NAMING = re.compile(r"class|id|itemprop|aria-label|headers|data-(test.*|qa|field|label|role)")
_PATHS = ("json", "jsonld", "microdata", "meta", "column", "attr")


class Look(NamedTuple):
    medium: str  # the tag of visible text, or else "attribute" or "data"
    words: frozenset[str]  # in its names and its label
    above: frozenset[str]  # the tags and names around it

    def likeness(self, old: "Look", name: str) -> float:
        """From 0 to 4. From 2 up it is named as before, or is the same kind of element."""
        named = old.words | set(words_in(name))
        shared = len(self.words & named)
        by_name = 1 + shared / len(self.words | old.words | named) if shared else 0
        is_text = {self.medium, old.medium}.isdisjoint({"attribute", "data"})
        around = len(self.above & old.above) / max(len(self.above | old.above), 1)
        return by_name + is_text + (self.medium == old.medium) / 2 + around / 2

    def is_named_like(self, old: "Look", name: str) -> bool:
        return not self.words.isdisjoint(old.words | set(words_in(name)))


def look_of(readers: Iterable[tuple[Definition, SearchScope]]) -> Look:
    """What several samples have in common, so that no value passes for a label."""
    found = ((one, spot, element_at(one, spot)) for one, spot in readers)
    looks = [_look(*one) for one in islice(found, 8)]
    looks = [one for one in looks if one.medium != "data"] or looks
    if not looks:
        return Look("data", frozenset(), frozenset())
    words = frozenset.intersection(*(one.words for one in looks))
    above = frozenset.intersection(*(one.above for one in looks))
    return Look(looks[0].medium, words, above)


def _look(definition: Definition, spot: SearchScope, element: Element | None) -> Look:
    words = _in_paths(definition)
    if element is None:
        return Look("data", frozenset(words), frozenset())
    if "attr" in definition or element.closest("[hidden]"):
        own = _names(element) if element != spot.row_node else ()
        return Look("attribute", frozenset({*words, *own}), frozenset())
    for one in _with_wrappers(element, spot):
        words.update(_names(one), *map(words_in, _labels(one)))
    line = ancestors_within(element, spot.node)[:6]
    above = {word for one in line for word in (one.tag, *_names(one))}
    return Look(element.tag, frozenset(words), frozenset(above))


def signs_of_age(definition: Definition, element: Element | None, spot: SearchScope) -> set[str]:
    """What says that the value here is a former one."""
    signs = _in_paths(definition) & OLD_WORDS
    if element is None:
        return signs
    reads_all = "attr" not in definition and not OWN_TEXT.search(definition.get("xpath", ""))
    inside = element.select("*")[:20] if reads_all else []
    if element.closest(STRUCK) or (inside and element.select_one(STRUCK)):
        signs.add("struck through")
    around = _with_wrappers(element, spot)
    words = {word for one in (*around, *inside) for word in _names(one)}
    for one in around:
        for label in _labels(one):
            is_short = len(said := words_in(label)) == 1 or "price" in said or ":" in label
            words.update(said if is_short else ())
    return signs | (words & OLD_WORDS)


def _with_wrappers(element: Element, spot: SearchScope) -> list[Element]:
    """And the ancestors that hold little else."""
    if element == spot.row_node:
        return []
    line = ancestors_within(element, spot.node)[:3]
    most = len(element.text.strip()) + 25
    return [element, *(one for one in line if len(one) < 8 and len(one.text.strip()) <= most)]


def _in_paths(definition: Definition) -> set[str]:
    words = {word for key in _PATHS for word in words_in(definition.get(key, ""))}
    return words - {"data"}


def _names(element: Element) -> Iterator[str]:
    for attribute in filter(_NAMING.fullmatch, element.attrs):
        for name in (element.attr(attribute) or "").split():
            yield from words_in(module_stem(name) or "" if is_generated(name) else name)


def _labels(element: Element) -> list[str]:
    texts = []
    if (before := previous(element)) is not None and (is_caption(before) or len(before) == 1):
        texts.append(before.text)
    if (just_before := element.previous_sibling) and not isinstance(just_before, Element):
        texts.append(just_before.text)
    if element.tag == "td" and (row := parent(element)) and (table := row.closest("table")):
        top = table.select_one("tr")
        heads = [one for one in children(top) if one.tag == "th"] if top and top != row else []
        texts += [one.text for one in heads[children(row).index(element) :][:1]]
    return list(filter(None, map(as_label, texts)))


def ancestry(element: Element, *, by_class: bool = True) -> tuple[str, ...]:
    """What the elements of one list have in common, and those of another part of the page lack."""
    line = [one for one in element.ancestors if isinstance(one, Element)]
    names = (re.sub(r"\d+\b", "", one.attr("class") or "") * by_class for one in line)
    return (element.tag, *(f"{one.tag} {name}" for one, name in zip(line, names, strict=True)))
