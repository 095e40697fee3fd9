"""What a page says of its own parts: that one is an advert, or that a text is cut short."""

import re
from functools import lru_cache

from thresher.assist.naming import words_in
from thresher.assist.tree import parent
from thresher.extract.markup import Element

TRUNCATED = re.compile(r"(?<=\S) ?(\.\.\.|…)$")
_ADVERT = re.compile(r"\b(ads?|advert\w*|sponsor\w*|adslot|anzeige|werbung|promoted)\b")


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


@lru_cache(maxsize=5_000)
def _words(names: str) -> str:
    return " ".join(words_in(names))


def is_advert(row: Element) -> bool:
    flags = " ".join(name for name in row.attrs if row.attr(name) in ("", "true", "1"))
    if _ADVERT.search(f"{described(row)} {described(parent(row) or row)} {_words(flags)}"):
        return True
    return any(one.strip().lower() in ("sponsored", "advertisement") for one in row.strings)
