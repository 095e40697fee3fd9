"""ASP.NET's postback links, which send the page's form, and the pagers that are made of them."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from thresher.extract.document import Document
from thresher.extract.finders import SearchScope, compile_finder
from thresher.extract.markup import Element, collapse
from thresher.source.finders import Finder
from thresher.source.selectors import split_css

_CALL = re.compile(
    r"""(?:__doPostBack|WebForm_PostBackOptions)\s*\(\s*\\?(["'])(?P<target>.*?)\\?\1\s*,"""
    r"""\s*\\?(["'])(?P<argument>.*?)\\?\3"""
    r"""(?:\s*,\s*\w+\s*,\s*"[^"]*"\s*,\s*"(?P<action>[^"]*)")?"""
)
_PAGE_ARGUMENT = re.compile(r"Page\$(\w+)")
_NUMBER = re.compile(r"\[?([0-9]{1,9})\]?")
_NEXT = re.compile(
    r"(next|weiter|nächste|suivante?|siguiente|próxim[ao]|seguinte|successiv[ao]|avanti|volgende)"
    r"( (page|seite))?\W*|[>›→❯⟩]",
    re.IGNORECASE,
)
_NEXT_TARGET = re.compile(r"next(page|button|link)?$", re.IGNORECASE)
_MORE_PAGES = ("...", "…", ">>", "»")
_LABEL = re.compile(r"\W*|(pa|pá|seite).{0,25}", re.IGNORECASE)  # as in "Page 2 of 9"
_CURRENT = "[aria-current], .active, .current, .selected"
_DISABLED = "[disabled], .disabled, .aspNetDisabled, [aria-disabled=true]"
_LEVELS = 4  # from a pager's link up to the element that holds all its links


class Postback(NamedTuple):
    """A link or button that sets the form's event fields and sends it."""

    element: Element
    target: str
    argument: str
    action: str  # another page to send the form to, or ""

    @property
    def label(self) -> str:
        """Its text, or what stands for that on an image or a button."""
        own = (self.element.attr(name) for name in ("value", "alt", "title", "aria-label"))
        images = (image.attr("alt") for image in self.element.select("img"))
        return collapse(self.element.text) or next(filter(None, [*own, *images]), "")

    @property
    def page(self) -> str:
        """What a grid's own pager asks for: a number, Next, Prev, First or Last. Else ""."""
        found = _PAGE_ARGUMENT.fullmatch(self.argument)
        return found[1] if found else ""

    @property
    def number(self) -> int | None:
        """The page number that it asks for or shows."""
        found = _NUMBER.fullmatch(self.page or self.label)
        return int(found[1]) if found else None

    @property
    def says_next(self) -> bool:
        """True if its argument, its text or its control's name says that it turns the page."""
        if self.page:
            return self.page == "Next"
        return bool(_NEXT.fullmatch(self.label) or _NEXT_TARGET.search(self.target))


class Pager(NamedTuple):
    """The postbacks that turn a list's pages."""

    links: list[Postback]
    next: Postback | None  # None on the last page
    current: int | None  # if the pages are numbered


class PostbackFinder:
    """Finds the postbacks among the elements whose links a finder reads."""

    def __init__(self, finder: Finder) -> None:
        elements = Finder.model_construct(
            css=finder.css and split_css(finder.css).selector,
            xpath=finder.xpath and re.sub(r"/@[\w-]+\s*\Z", "", finder.xpath),
            first=finder.first,
            column=finder.column,
            from_=finder.from_,
        )
        self._find = compile_finder(elements, "node", every_match=True)
        self._reads_elements = not (finder.json_ or finder.regex)

    def find(self, scope: SearchScope, references: Sequence[str] = ()) -> list[Postback]:
        """Return the postbacks. `references` are the links that were found, to rule them out."""
        document = scope.document
        if document.format != "html" or not self._reads_elements:
            return []
        are_addresses = references and all(ref[:1] in ("/", "h") for ref in references)
        if are_addresses or not _may_have_postbacks(document):
            return []
        elements = (found for found in self._find(scope) if isinstance(found, Element))
        return list(filter(None, map(_postback_of, elements)))


@lru_cache(maxsize=1)
def _may_have_postbacks(document: Document) -> bool:
    return b"PostBack" in document.utf8


def _postback_of(element: Element) -> Postback | None:
    """Return the postback of an element or of the first link within it, if it has one."""
    for candidate in (element, *islice(element.select("a[href]"), 1)):
        script = f"{candidate.attr('href') or ''} {candidate.attr('onclick') or ''}"
        if found := _CALL.search(script.replace("%24", "$").replace("%20", " ")):
            return Postback(candidate, found["target"], found["argument"], found["action"] or "")
    return None


def find_pager(postbacks: Sequence[Postback]) -> Pager | None:
    """Return those of the postbacks that make a pager, and the one that leads to the next page.

    A pager's links name no page of their own: the same one may lead elsewhere from each page. So
    its pages are read in order, each from the one before.
    """
    numbered = (link for link in postbacks if link.number is not None)
    places = (_numbers_around(link) for link in islice(numbered, 200))
    if place := next(filter(None, places), None):
        box, current = place
        beside = [link for link in postbacks if box in link.element.ancestors]
        controls = {link.target for link in beside if link.page}
        labels = {link.label for link in beside if link.number is not None and not link.page}
        # A list often has its pager twice, above and below.
        links = [
            link
            for link in postbacks
            if link in beside
            or (link.page and link.target in controls)
            or (link.label in labels and _numbers_around(link))
        ]
        return Pager(links, _after(current, beside), current)
    turning = [link for link in postbacks if link.says_next]
    if len({link.target for link in turning}) in (1, 2):
        others = [link for link in postbacks if _is_beside(link, turning) or link.page]
        return Pager([*turning, *others], next(filter(_is_enabled, turning), None), None)
    # What is left of a pager on its last page.
    back = [link for link in postbacks if link.page in ("Prev", "First") or _says_previous(link)]
    return (
        Pager([link for link in postbacks if _is_beside(link, back)], None, None) if back else None
    )


def _says_previous(link: Postback) -> bool:
    return bool(re.fullmatch(r"\W*prev(ious)?( page)?|[<‹]", link.label, re.IGNORECASE))


def _is_beside(link: Postback, others: Sequence[Postback]) -> bool:
    """Return True if it is one of the others, or a First, Previous or Last button by them."""
    is_a_turn = _says_previous(link) or re.fullmatch(r"\W*(first|last)?\W*", link.label, re.I)
    parents = {other.element.parent for other in others}
    return link in others or bool(link.page or (is_a_turn and link.element.parent in parents))


def _is_enabled(link: Postback) -> bool:
    outer = link.element.parent
    is_greyed = isinstance(outer, Element) and outer.matches(_DISABLED)
    return not (is_greyed or link.element.matches(_DISABLED))


def _after(current: int, links: list[Postback]) -> Postback | None:
    """Return the link to the page after the current one, which may begin a new run of numbers."""
    links = list(filter(_is_enabled, links))
    highest = max(range(len(links)), key=lambda at: links[at].number or 0, default=0)
    last_shown = links[highest + 1 :] if links and (links[highest].number or 0) <= current else []
    found = [link for link in links if link.number == current + 1]
    found += [link for link in links if link.says_next]
    found += [link for link in last_shown if link.label in _MORE_PAGES and link.page != "Last"]
    return next(iter(found), None)


def _numbers_around(link: Postback) -> tuple[Element, int] | None:
    """Return the element in which a link stands among page numbers, and the current number.

    Ids in a table's rows are numbers too, but have other text between them and no current one.
    """
    for box in islice(link.element.ancestors, _LEVELS):
        if not isinstance(box, Element) or len(box.text) > 2_000:
            break
        pieces = list(_pieces(box))
        numbers = [
            (int(n[1]), is_link) for text, is_link in pieces if (n := _NUMBER.fullmatch(text))
        ]
        current = [number for number, is_link in numbers if not is_link]
        if not current:
            continue
        words = (text for text, is_link in pieces if not (is_link or _NUMBER.fullmatch(text)))
        is_bare = all(_LABEL.fullmatch(text) or len(text) < 12 for text in words)
        shown = [number for number, _ in numbers]
        is_a_run = all(a < b for a, b in pairwise(shown)) and len(current) == 1
        has_neighbour = {current[0] - 1, current[0] + 1} & {*shown, link.number}
        has_no_rows = len(box.select("tr")) < 2
        if is_a_run and has_neighbour and (link.page or (is_bare and has_no_rows)):
            return box, current[0]
        break
    return None


def _pieces(box: Element) -> Iterator[tuple[str, bool]]:
    """Yield each word or link in an element, and whether it leads to another page."""
    for node in box.children:
        if not isinstance(node, Element):
            yield from ((text, False) for text in [collapse(node.text)] if text)
        elif node.tag == "a" or node.matches("input, button"):
            outer = node.parent
            is_current = node.matches(_CURRENT) or (
                isinstance(outer, Element) and outer is not box and outer.matches(_CURRENT)
            )
            is_link = bool(node.attr("href") or node.attr("onclick")) and not is_current
            yield collapse(node.text) or node.attr("value") or "", is_link
        else:
            yield from _pieces(node)
