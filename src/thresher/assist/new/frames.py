"""Find the menus, footers and side boxes around a page's main content."""

import re

from thresher.extract.layout.class_names import attribute_words
from thresher.extract.layout.tree import lineage
from thresher.extract.markup import Element

_FRAME = re.compile(
    r"\b(nav|navbar|navigation|menu|submenu|footer|sidebar|breadcrumbs?|pagination|pager|cookies?"
    r"|related|recommend\w*|similar|upsells?|also|recently|social|share|filters?|facets?|dropdown"
    r"|trending|popular|bestsellers|comments|contentinfo|complementary|sphinxsidebar)\b"
)
_LAYOUT = re.compile(r"\b(has|with|no|without|layout|page|content|main|list|items?|section)\b")


def frames_around(element: Element) -> set[Element]:
    """The menus, footers and side boxes that it is in."""
    found = set()
    for one in lineage(element):
        if one.tag == "main":
            break
        words = attribute_words(one)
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
