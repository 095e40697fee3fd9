"""Whether a person sees an element plainly, sees it struck through, or does not see it."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, TypeVar

from turbohtml import Element, Node, Text

from thresher.extract.layout.css import UNSTYLED, Style, Styles, fits_the_screen

T = TypeVar("T")
Appearance = Literal["plain", "hidden", "struck"]

WITHOUT_TEXT = frozenset({"script", "style", "template", "noscript", "iframe"})
# These are for programs and never shown, so it says nothing of them that they are hidden.
_DATA = "meta, link, script, input[type=hidden i]"
_MOST_CONTENT = 100  # nodes: an element with more is no mere wrapper
_PICTURES = frozenset({"img", "svg", "picture", "video"})


class Rank(NamedTuple):
    """Of several matches, the least is preferred."""

    struck: bool = False
    hidden: int = 0  # by how many elements: within a closed tab, too, some things are hidden
    invisible: bool = False


PLAIN = Rank()


class Appearances:
    """Those of one HTML page."""

    def __init__(self, root: Node) -> None:
        sheets = [
            sheet.text
            for sheet in root.iter_elements("style")
            if sheet.closest("noscript, template") is None
            and ((media := sheet.attr("media")) is None or fits_the_screen(media))
        ]
        self.style = Styles("\n".join(sheets)).of
        self._inherited: dict[Node, Rank] = {}

    def of(self, element: Element, within: Node | None = None) -> Appearance:
        """What it shares with `within`, as with a row in a closed tab, does not count."""
        rank = self.rank(element)
        shared = self.inherited(within) if isinstance(within, Element) else PLAIN
        if rank.struck and not shared.struck:
            return "struck"
        return "hidden" if rank[1:] > shared[1:] else "plain"

    def rank(self, element: Element) -> Rank:
        """By its own style and its ancestors', or else by that of all the text in it."""
        rank = self.inherited(element)
        if rank != PLAIN and element.matches(_DATA):
            return Rank(rank.struck)
        content = self._of_content(element)
        return Rank(rank.struck or content.struck, rank.hidden + content.hidden, rank.invisible)

    def inherited(self, element: Element) -> Rank:
        """By its own style and its ancestors'."""
        unknown: list[Element] = []
        node: Node | None = element
        while isinstance(node, Element) and node not in self._inherited:
            unknown.append(node)
            node = node.parent
        rank = self._inherited[node] if isinstance(node, Element) else PLAIN
        for outer in reversed(unknown):
            rank = self._inherited[outer] = _within(rank, self.style(outer))
        return rank

    def _of_content(self, element: Element) -> Rank:
        """Plain if any of it is, as `<b class=price><del>$20</del></b>` is not."""
        found, has_icon = PLAIN, False
        stack = [(child, PLAIN) for child in element.children]
        for _ in range(_MOST_CONTENT):
            if not stack:
                return PLAIN if has_icon and not found.struck else found
            node, rank = stack.pop()
            if isinstance(node, Element) and node.tag not in WITHOUT_TEXT:
                rank = _within(rank, self.style(node))
                stack += [(child, rank) for child in node.children]
                is_content = node.tag in _PICTURES
                has_icon |= node.tag == "i" and not len(node) and rank == PLAIN
            else:
                is_content = isinstance(node, Text) and has_words(node.data)
            if is_content:
                if rank == PLAIN:
                    return PLAIN
                found = max(found, Rank(struck=True) if rank.struck else Rank(hidden=1))
        return PLAIN


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def best_first(ranked: Iterable[tuple[Rank, T]]) -> Iterator[T]:
    """Equals keep their order. It is lazy, so a plain first match is the only one ranked."""
    others = []
    for rank, match in ranked:
        if rank == PLAIN:
            yield match
        else:
            others.append((rank, match))
    for _, match in sorted(others, key=lambda pair: pair[0]):
        yield match


def _within(outer: Rank, style: Style) -> Rank:
    if style is UNSTYLED:
        return outer
    invisible = outer.invisible if style.visible is None else not style.visible
    return Rank(outer.struck or style.struck, outer.hidden + (not style.displayed), invisible)
