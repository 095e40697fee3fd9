"""Decide whether elements of different rows or pages come from the same template."""

from thresher.assist.steps import xpath_tag
from thresher.extract.layout.captions import is_caption
from thresher.extract.layout.class_names import is_meaningful
from thresher.extract.layout.tree import (
    ancestors_within,
    classes,
    lineage,
    nodes_at,
    parent,
    previous,
)
from thresher.extract.markup import Element, Node, collapse


def caption_of(element: Element) -> str | None:
    for one in lineage(element)[:2]:
        if (label := previous(one)) is not None and is_caption(label):
            return collapse(label.text)
    return None


def are_kin(one: Element, other: Element, *, by_caption: bool = True) -> bool:
    """Whether two elements, of different rows or pages, seem to come from one line of a template.

    Generated and utility classes count here, since nothing is kept of them.
    """
    if one.attr("itemprop") != other.attr("itemprop"):
        return False
    if by_caption and caption_of(one) != caption_of(other):
        return False
    mine, theirs = set(classes(one)), set(classes(other))
    if not mine and not theirs:
        above, over = parent(one), parent(other)
        return one.tag == other.tag and not (above and over and _differ(above, over))
    named = [{name for name in names if is_meaningful(name)} for names in (mine, theirs)]
    return bool(named[0] & named[1]) or len(mine & theirs) > len(mine ^ theirs) / 2


def _differ(one: Element, other: Element) -> bool:
    mine, theirs = set(classes(one)), set(classes(other))
    return bool(mine and theirs and not mine & theirs and len(one.text) < 100 > len(other.text))


def position(element: Element, within: Node) -> list[tuple[str, int]]:
    line = [element, *ancestors_within(element, within)]
    return [(one.tag, len(nodes_at(one, f"preceding-sibling::{xpath_tag(one)}"))) for one in line]


def outline(row: Element) -> frozenset[str]:
    """The tags and classes in it, by which rows of one template are alike."""
    inner = [row, *row.select("*")[:80]]
    paths = {f"{above.tag}>{one.tag}" for one in inner[1:] if (above := parent(one))}
    return frozenset(paths | {row.tag} | {name for one in inner for name in classes(one)[:3]})


def likeness(one: frozenset[str], other: frozenset[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other))
