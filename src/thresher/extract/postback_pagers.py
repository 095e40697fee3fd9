"""Tell which of a page's postbacks make a pager, and which of those leads to the next page.

A postback names no page of its own: the same link may lead elsewhere from each page. So such a list
is read in order, each page from the one before.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from thresher.extract.markup import Element, collapse
from thresher.extract.postbacks import Postback

_NUMBER = re.compile(r"\[?([0-9]{1,9})\]?")
_PAGE_LABEL = re.compile(r"page ([0-9]{1,9})", re.IGNORECASE)
_PAGER_TARGET = re.compile(r"pager|pagin|page[\W_]?[0-9]*$", re.IGNORECASE)
_NEXT = re.compile(
    r"(next|weiter|nächste|suivante?|siguiente|próxim[ao]|seguinte|successiv[ao]|avanti|volgende)"
    r"( (page|seite))?\W*|[>›→❯⟩]",
    re.IGNORECASE,
)
_NEXT_TARGET = re.compile(r"next(page|button|link)?$", re.IGNORECASE)
_OTHER_TURN = re.compile(r"\W*(prev(ious)?|first|last)( page)?\W*|[<‹«»]+|>>|\|<+|>+\|", re.I)
_MORE_PAGES = ("...", "…", ">>", "»")
_CAPTION = re.compile(r"\W*|(pa|pá|seite|of |showing).{0,30}", re.I)  # as in "Page 2 of 9"
_CURRENT = "[aria-current], .active, .current, .selected"
_DISABLED = "[disabled], .disabled, .aspNetDisabled, [aria-disabled=true]"
_LEVELS = 4  # from a pager's link up to the element that holds all its links
_LONGEST = 2_000  # characters of that element's text


class Pager(NamedTuple):
    """The postbacks that turn a list's pages."""

    links: list[Postback]
    next: Postback | None  # None on the last page
    current: int | None = None  # if the pager shows its number


class _Piece(NamedTuple):
    """A link in a pager, or the text between two."""

    text: str
    element: Element | None = None
    is_link: bool = False  # not for the current page, even if that has one


def find_pager(postbacks: Sequence[Postback], turns: int) -> Pager | None:
    """Return the pager among the postbacks of a page that has `turns` pages before it.

    The links that sort its list count among its own, as they lead to the same rows.
    """
    pager = _marked_pager(postbacks) or _unmarked_pager(postbacks, turns + 1)
    pager = pager or _pager_of_words(postbacks)
    sorters = [link for link in postbacks if link.argument.startswith("Sort$")]
    return pager and pager._replace(links=pager.links + sorters)


def _marked_pager(postbacks: Sequence[Postback]) -> Pager | None:
    """Return the pager that shows which of its numbers is the current page's."""
    likely = (link for link in postbacks if _number(link) or link.label in _MORE_PAGES)
    if pagers := list(filter(None, (_numbered_pager(link, postbacks) for link in likely))):
        # A list often has its pager twice, above and below.
        copies = (pager for pager in pagers if pager.current == pagers[0].current)
        return pagers[0]._replace(links=[link for pager in copies for link in pager.links])
    return None


def _unmarked_pager(postbacks: Sequence[Postback], current: int) -> Pager | None:
    """Return the pager whose links name their pages, though nothing shows the current one."""
    numbered = {link: number for link in postbacks if (number := _page_named_by(link)) is not None}
    grids = {link.target for link in numbered if _page_asked_for(link)}
    if not numbered or len(grids) > 1:
        return None
    words = _pager_of_words([link for link in postbacks if link not in numbered]) or Pager([], None)
    onward = [link for link, number in numbered.items() if number == current + 1]
    following = next(iter(onward), words.next)
    has_more = max(numbered.values()) > current or any(
        link.label in _MORE_PAGES and link not in numbered for link in postbacks
    )
    return Pager([*numbered, *words.links], following) if following or not has_more else None


def _page_named_by(link: Postback) -> int | None:
    """Return the number of the page that a link leads to, unless it may be a row's id."""
    if _says_next(link) or _is_another_turn(link):
        return None
    label = _PAGE_LABEL.fullmatch(link.label)
    if not (label or _page_asked_for(link) or _PAGER_TARGET.search(link.target)):
        return None
    label = label or _NUMBER.fullmatch(link.label)  # which counts from 1, whatever is sent
    return int(label[1]) if label else _number(link)


def _pager_of_words(postbacks: Sequence[Postback]) -> Pager | None:
    """Return the pager that has only links such as Previous and Next."""
    forward = [link for link in postbacks if _says_next(link)]
    if len({link.target for link in forward}) > 2:  # each row has one
        return None
    others = [link for link in postbacks if _is_another_turn(link)]
    links = [*forward, *others]
    if not links or any(_number(link) for link in postbacks if link not in links):
        return None
    return Pager(links, next(filter(_is_enabled, forward), None))


def _page_asked_for(link: Postback) -> str:
    """Return what a grid's own pager asks for: a number, Next, Prev, First or Last. Else ""."""
    command, _, page = link.argument.partition("$")
    return page if command == "Page" else ""


def _number(link: Postback) -> int | None:
    found = _NUMBER.fullmatch(_page_asked_for(link) or link.label)
    return int(found[1]) if found else None


def _says_next(link: Postback) -> bool:
    if (page := _page_asked_for(link)).isalpha():
        return page == "Next"
    return bool(_NEXT.fullmatch(link.label) or _NEXT_TARGET.search(link.target))


def _is_another_turn(link: Postback) -> bool:
    """Return True for a link to the first, previous or last page. A lone » may be the next."""
    if (page := _page_asked_for(link)).isalpha():
        return page in ("Prev", "First", "Last")
    return link.label not in _MORE_PAGES and bool(_OTHER_TURN.fullmatch(link.label))


def _is_enabled(link: Postback) -> bool:
    return not _is_marked(link.element, _DISABLED)


def _is_marked(link: Element, selector: str) -> bool:
    """Return True if a link matches, or the list item or cell that holds only this link does."""
    outer = link.parent
    is_its_own = isinstance(outer, Element) and len(outer.select("a, input, button")) == 1
    return link.matches(selector) or (
        is_its_own and isinstance(outer, Element) and outer.matches(selector)
    )


def _numbered_pager(link: Postback, postbacks: Sequence[Postback]) -> Pager | None:
    """Return the pager in which a link stands beside the number of the current page, if it does.

    Ids in a table's rows are numbers too, but have other text between them and no current one.
    """
    for box in islice(link.element.ancestors, _LEVELS):
        if not isinstance(box, Element) or len(box.text) > _LONGEST:
            return None
        pieces = list(_pieces(box))
        numbers = {at: int(n[1]) for at, p in enumerate(pieces) if (n := _NUMBER.fullmatch(p.text))}
        if unlinked := [at for at in numbers if not pieces[at].is_link]:
            break
    else:
        return None
    place, current = unlinked[0], numbers[unlinked[0]]
    words = (p.text for at, p in enumerate(pieces) if not (p.is_link or at in numbers))
    is_bare = len(box.select("tr")) < 2 and all(map(_is_a_caption, words))
    is_a_run = len(unlinked) == 1 and all(a < b for a, b in pairwise(numbers.values()))
    adjoins = {current - 1, current + 1} & {*numbers.values()} or link.label in _MORE_PAGES
    if not (is_a_run and adjoins and (is_bare or _page_asked_for(link))):
        return None
    inside = {piece.element: at for at, piece in enumerate(pieces)}
    links = [other for other in postbacks if other.element in inside]
    later = [other for other in links if inside[other.element] > place and _is_enabled(other)]
    onward = [other for other in later if _number(other) == current + 1]
    onward += [other for other in links if _says_next(other) and _is_enabled(other)]
    onward += [
        other for other in later if other.label in _MORE_PAGES and not _is_another_turn(other)
    ]
    if not (onward or all(map(_is_another_turn, later))):
        return None  # it goes on, in a way that is not known
    return Pager(links, next(iter(onward), None), current)


def _is_a_caption(text: str) -> bool:
    """Return True for what a pager says beside its links, or a link of it that is turned off."""
    return any(words.fullmatch(text) for words in (_CAPTION, _NEXT, _OTHER_TURN))


def _pieces(box: Element) -> Iterator[_Piece]:
    for node in box.children:
        if not isinstance(node, Element):
            yield from [_Piece(text)] if (text := collapse(node.text)) else []
        elif node.matches("a, input, button"):
            is_link = (node.attr("href") or node.attr("onclick")) and not _is_marked(node, _CURRENT)
            yield _Piece(collapse(node.text) or node.attr("value") or "", node, bool(is_link))
        else:
            yield from _pieces(node)
