"""Read page numbers in URLs, to tell which of a page's links is its next page."""

import re
from collections.abc import Container, Iterable
from functools import lru_cache

from thresher.model import urls

_PAGE_NUMBER = re.compile(
    r"(?:[?&](?:paged?|page_?(?:no|num|number|index)|p|pg|pn|offset|start|skip|seite|pagina)="
    r"|[/_-](?:page|seite|pagina)[/_-]?)([0-9]{1,9})(?![0-9a-z])",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"([0-9]{1,9})")


def _split(url: str) -> tuple[str, int | None]:
    """Return the URL without its page number, and that number."""
    url = urls.canonical(url)
    found = _PAGE_NUMBER.search(url)
    if found is None:
        return url, None
    rest = url[: found.start()] + url[found.end() :]
    return (rest if "?" in rest else rest.replace("&", "?", 1)), int(found[1])


@lru_cache(maxsize=10_000)  # a site's menus are on every page
def has_page_number(url: str) -> bool:
    """Return True if the URL has a part such as `?page=2` or `/page/2`."""
    return _PAGE_NUMBER.search(url) is not None


def may_be_first(url: str) -> bool:
    """Return True if the URL has no number, or one that a first page has."""
    number = _split(url)[1]
    others = _NUMBER.findall(url.removeprefix(urls.origin_of(url)))
    return (int(others[-1]) if others else 0) <= 1 if number is None else number <= 1


def _path(url: str) -> str:
    return re.sub(r"(/index)?(\.html?|\.php)?/?$", "", url.partition("?")[0])


def is_a_later_page(url: str, first: str) -> bool:
    """Return True if `url` is `first` with a number or a cursor added."""
    (rest, _), (own, _) = _split(url), _split(first)
    return _path(rest) == _path(own) and _query(own) <= _query(rest)


def _query(url: str) -> set[str]:
    return set(url.partition("?")[2].split("&")) - {""}


def next_by_page_number(url: str, links: Iterable[str]) -> str | None:
    """Return the link with the next page number, such as ?page=3, or /page/2/ after none."""
    numbered = [(link, *_split(link)) for link in filter(has_page_number, links)]
    if not numbered:
        return None
    rest, number = _split(url)
    if number is not None:
        later = [(n, link) for link, other, n in numbered if other == rest and n and n > number]
        return min(later)[1] if later else None
    folder = url.partition("?")[0].rpartition("/")[0]
    second = [
        (len(other), n, link)
        for link, other, n in numbered
        if n and _query(rest) <= _query(other)
        if _path(other) == _path(rest) or (n == 2 and link.startswith(folder))
    ]
    return min(second)[2] if second else None


def next_by_any_number(url: str, links: Container[str]) -> str | None:
    """Return the link with any number one higher, such as /list/3. It may be a category."""
    origin = urls.origin_of(url)
    pieces = _NUMBER.split(url.removeprefix(origin))
    for at in reversed(range(1, len(pieces), 2)):
        number = f"{int(pieces[at]) + 1:0{len(pieces[at])}}"
        if (link := "".join([origin, *pieces[:at], number, *pieces[at + 1 :]])) in links:
            return link
    return None
