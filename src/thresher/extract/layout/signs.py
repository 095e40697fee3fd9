"""What a page says of its own parts: that one is an advert, or that a text is cut short."""

import re
from functools import lru_cache
from itertools import takewhile

from turbohtml import Element, Node

from thresher.extract.layout.naming import is_meaningful, module_stem, words_in
from thresher.extract.layout.tree import ancestors_within, classes, parent

TRUNCATED = re.compile(r"(?<=\S) ?(\.\.\.|…|\[(\.\.\.|…)\])$")
_ADVERT = re.compile(r"\b(ads?|advert\w*|sponsor\w*|adslot|anzeige|werbung|promoted)\b")
_BADGE = re.compile(
    r"(?i)\W*(is )?(sponsored( \w+)?|promoted|ad|advert(isement)?|anzeige|gesponsert"
    r"|werbung|sponsorisé|publicité|patrocinado|publicidad|sponsorizzato|gesponsord|реклама|广告|広告)\W*"
)
_ASIDE = re.compile(
    r"\b(aside|nav|related|recommend\w*|recs?|also|similar|suggest\w*|up ?sells?|cross ?sells?"
    r"|recently|viewed|trending|popular|bestsellers?|carousel|sidebar|mini ?cart|basket|bundle"
    r"|accessor\w+|advert\w*|sponsor\w*)\b"
)


def is_cut_from(text: object, whole: object) -> bool:
    """As "Oak st…" is from "Oak stool"."""
    if not (isinstance(text, str) and isinstance(whole, str)) or TRUNCATED.search(whole):
        return False
    start = TRUNCATED.sub("", text)
    return start not in (text, whole) and whole.startswith(start)


def described(element: Element) -> str:
    """The words of its class, id and role."""
    names = ("class", "id", "role", "data-testid", "aria-label")
    return _words(" ".join(element.attr(name) or "" for name in names))


def named(element: Element) -> str:
    """The same, but only of names that say what it is: `w-full` and `text-base` do not."""
    return _chosen_words(
        " ".join(element.attr(name) or "" for name in ("class", "id", "data-testid"))
    )


@lru_cache(maxsize=5_000)
def _chosen_words(names: str) -> str:
    chosen = (
        module_stem(name) or name * (is_meaningful(name) or "strike" in name)
        for name in names.split()
    )
    return _words(" ".join(chosen))


@lru_cache(maxsize=5_000)
def _words(names: str) -> str:
    return " ".join(words_in(names))


def is_advert(row: Element) -> bool:
    flags = " ".join(name for name in row.attrs if row.attr(name) in ("", "true", "1"))
    if _ADVERT.search(f"{described(row)} {described(parent(row) or row)} {_words(flags)}"):
        return True
    return any(map(is_a_badge, row.strings))


def is_a_badge(text: str) -> bool:
    """Whether the whole text says that something is paid for."""
    return _BADGE.fullmatch(text) is not None


def is_in_an_advert(row: Element) -> bool:
    """Whether the row, or a wrapper that holds no other row, is marked as an advert."""

    def holds_only_it(wrapper: Element) -> bool:
        alike = (classes(inner)[:1] == classes(row)[:1] for inner in wrapper.iter_elements(row.tag))
        return sum(alike) == 1

    return any(map(is_advert, [row, *takewhile(holds_only_it, ancestors_within(row, row)[:3])]))


def aside_around(element: Element, row: Node) -> str:
    """Return the name of the box around the element that is about other things, or ""."""
    for box in ancestors_within(element, row):
        if found := _ASIDE.search(f"{box.tag} {named(box)}"):
            return found[0]
    return ""
