"""Recognise adverts, and boxes about other things, such as related products."""

import re
from itertools import takewhile

from turbohtml import Element, Node

from thresher.extract.layout.class_names import as_words, attribute_words, meaningful_words
from thresher.extract.layout.tree import ancestors_within, classes, parent

_ADVERT = re.compile(r"\b(ads?|advert\w*|sponsor\w*|adslot|anzeige|werbung|promoted)\b")
_ADVERT_LABEL = re.compile(
    r"(?i)\W*(is )?(sponsored( \w+)?|promoted|ad|advert(isement)?|anzeige|gesponsert"
    r"|werbung|sponsorisé|publicité|patrocinado|publicidad|sponsorizzato|gesponsord|реклама|广告|広告)\W*"
)
_ASIDE = re.compile(
    r"\b(aside|nav|related|recommend\w*|recs?|also|similar|suggest\w*|up ?sells?|cross ?sells?"
    r"|recently|viewed|trending|popular|bestsellers?|carousel|sidebar|mini ?cart|basket|bundle"
    r"|accessor\w+|advert\w*|sponsor\w*)\b"
)


def is_advert(row: Element) -> bool:
    """Return True if the row's names, flags or text mark it as an advert."""
    flags = " ".join(name for name in row.attrs if row.attr(name) in ("", "true", "1"))
    names = f"{attribute_words(row)} {attribute_words(parent(row) or row)} {as_words(flags)}"
    return bool(_ADVERT.search(names)) or any(map(is_advert_label, row.strings))


def is_advert_label(text: str) -> bool:
    """Return True if the whole text says that something is paid for, as "Sponsored" does."""
    return _ADVERT_LABEL.fullmatch(text) is not None


def is_in_an_advert(row: Element) -> bool:
    """Return True if the row, or a wrapper that holds no other row, is marked as an advert."""

    def holds_only_it(wrapper: Element) -> bool:
        alike = (classes(inner)[:1] == classes(row)[:1] for inner in wrapper.iter_elements(row.tag))
        return sum(alike) == 1

    return any(map(is_advert, [row, *takewhile(holds_only_it, ancestors_within(row, row)[:3])]))


def enclosing_aside(element: Element, row: Node) -> str:
    """Return the name of the box around the element that is about other things, or ""."""
    for box in ancestors_within(element, row):
        if found := _ASIDE.search(f"{box.tag} {meaningful_words(box)}"):
            return found[0]
    return ""
