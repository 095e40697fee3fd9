"""Decide whether a person sees an element plainly, sees it struck through, or does not see it."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, TypeVar

from turbohtml import Element, Node, Text

from thresher.extract.layout.css import UNSTYLED, Style, Styles, fits_the_screen

T = TypeVar("T")
Appearance = Literal["plain", "hidden", "struck"]

WITHOUT_TEXT = frozenset({"script", "style", "template", "noscript", "iframe"})
# These are for programs and never shown, so it says nothing of them that they are hidden.
_DATA = "meta, link, script, input[type=hidden i]"
_MAX_CONTENT = 100  # nodes: an element with more is no mere wrapper
_PICTURES = frozenset({"img", "svg", "picture", "video"})


class Rank(NamedTuple):
    """How plainly an element is shown. Of several matches, the least is preferred."""

    struck: bool = False
    hidden: int = 0  # by how many elements: within a closed tab, too, some things are hidden
    invisible: bool = False


PLAIN = Rank()


class Appearances:
    """The appearance of the elements of one HTML page, by its own CSS."""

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
        """Return an element's appearance, less what it shares with `within`, as in a closed tab."""
        rank = self.rank(element)
        shared = self.inherited(within) if isinstance(within, Element) else PLAIN
        if rank.struck and not shared.struck:
            return "struck"
        return "hidden" if rank[1:] > shared[1:] else "plain"

    def rank(self, element: Element) -> Rank:
        """Rank an element by its own style and its ancestors', and by that of all its text."""
        rank = self.inherited(element)
        if rank != PLAIN and element.matches(_DATA):
            return Rank(rank.struck)
        content = self._rank_of_content(element)
        return Rank(rank.struck or content.struck, rank.hidden + content.hidden, rank.invisible)

    def inherited(self, element: Element) -> Rank:
        """Rank an element by its own style and its ancestors' alone."""
        unknown: list[Element] = []
        node: Node | None = element
        while isinstance(node, Element) and node not in self._inherited:
            unknown.append(node)
            node = node.parent
        rank = self._inherited[node] if isinstance(node, Element) else PLAIN
        for outer in reversed(unknown):
            rank = self._inherited[outer] = _apply_style(rank, self.style(outer))
        return rank

    def _rank_of_content(self, element: Element) -> Rank:
        """Rank an element's content. It is plain if any of it is, unlike `<b><s>$20</s></b>`."""
        found, has_icon = PLAIN, False
        stack = [(child, PLAIN) for child in element.children]
        for _ in range(_MAX_CONTENT):
            if not stack:
                return PLAIN if has_icon and not found.struck else found
            node, rank = stack.pop()
            if isinstance(node, Element) and node.tag not in WITHOUT_TEXT:
                rank = _apply_style(rank, self.style(node))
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
    """Return True if the text has a letter or a digit."""
    return any(map(str.isalnum, text))


def best_first(ranked: Iterable[tuple[Rank, T]]) -> Iterator[T]:
    """Yield matches by rank, equals in order. It is lazy: a plain first match alone is ranked."""
    others = []
    for rank, match in ranked:
        if rank == PLAIN:
            yield match
        else:
            others.append((rank, match))
    for _, match in sorted(others, key=lambda pair: pair[0]):
        yield match


def _apply_style(outer: Rank, style: Style) -> Rank:
    if style is UNSTYLED:
        return outer
    invisible = outer.invisible if style.visible is None else not style.visible
    return Rank(outer.struck or style.struck, outer.hidden + (not style.displayed), invisible)
