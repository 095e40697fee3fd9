"""What an element is to a reader: part of the page's frame, an old price, or kin."""

import re
from functools import lru_cache

from thresher.assist.naming import is_meaningful
from thresher.assist.selectors import ancestors_within, is_caption, previous
from thresher.assist.signs import described
from thresher.assist.steps import classes, nodes_at, parent, xpath_tag
from thresher.extract.markup import Element, Node, collapse

_FRAME = re.compile(
    r"\b(nav|navbar|navigation|menu|submenu|footer|sidebar|breadcrumbs?|pagination|pager|cookies?"
    r"|related|recommend\w*|similar|upsells?|also|recently|social|share|filters?|facets?|dropdown"
    r"|trending|popular|bestsellers|comments|contentinfo|complementary|sphinxsidebar)\b"
)
_LAYOUT = re.compile(r"\b(has|with|no|without|layout|page|content|main|list|items?|section)\b")
OLD = re.compile(
    r"\b(old|was|strike\w*|struck|compare|original|before|previous|rrp|msrp|uvp|crossed"
    r"|line through|list price|statt)\b"
)


def _line(element: Element) -> list[Element]:
    line = [element, *element.ancestors]
    return [one for one in line if isinstance(one, Element) and one.tag not in ("html", "body")]


def frames_around(element: Element) -> set[Element]:
    """The menus, footers and side boxes that it is in."""
    found = set()
    for one in _line(element):
        if one.tag == "main":
            break
        words = described(one)
        is_named = one != element and _FRAME.search(words) and not _wraps_the_page(one, words)
        is_top = one.tag == "header" and one.closest("article, section, main") is None
        if is_named or is_top or one.tag in ("nav", "footer", "aside", "select", "head"):
            found.add(one)
    return found


def frames_in(row: Element) -> set[Element]:
    """Those that a row's own values may be in: a card has a header and a footer too."""
    return frames_around(row) | set(row.select("header, footer"))


def _wraps_the_page(element: Element, words: str) -> bool:
    """As `layout with-sidebar` does."""
    return bool(_LAYOUT.search(words)) and element.select_one("h1, main") is not None


@lru_cache(maxsize=5_000)
def is_old(element: Element) -> bool:
    """Whether it shows what a value was, and not what it is."""
    for one in _line(element)[:3]:
        is_struck = one.tag in ("del", "s", "strike") or "line-through" in (one.attr("style") or "")
        if is_struck or (len(one.text) < 200 and OLD.search(described(one))):
            return True
    if "regular" in described(element) and (above := parent(element)) is not None:
        return above.select_one("[class*=sale], [class*=special]") not in (None, element)
    return False


def caption_of(element: Element) -> str | None:
    for one in _line(element)[:2]:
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
