"""The links of a page: those that `follow` finds, and the target of a refresh."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import msgspec

from thresher.extract.document import BadPage, Document
from thresher.extract.fields import excerpt, take_at_most
from thresher.extract.finders import SearchScope, compile_finder
from thresher.extract.fingerprint import main_lines
from thresher.model import limits, urls
from thresher.model.coverage import Cause
from thresher.model.errors import Unreadable
from thresher.model.extraction import DeadLetter, Flaw, Link
from thresher.model.ids import digest
from thresher.model.urls import is_web
from thresher.source.source import Source

_LINKS_REMEMBERED = 2_000

_DOES_NOTHING = re.compile(r"javascript:\W*(void\W*0?|return false)?\W*|#", re.IGNORECASE)
_TURNS_A_PAGE = re.compile(r"next|pag(e|in)\w*\W{1,4}\d", re.IGNORECASE)
_OF_A_PAGER = re.compile(r"pag(e|in)|next|more", re.IGNORECASE)

_REFRESH = re.compile(r"(\d{1,6})[\d.]*\s*[;,\s]\s*(?:url\s*=)?\s*(.+)", re.IGNORECASE)
_SHORT_WAIT, _LONG_WAIT = 5, 30  # seconds

_MOST_STEPS = 6


class LinkExtractor:
    def __init__(self, source: Source, kind_name: str) -> None:
        kind = source.spec.pages[kind_name]
        self._known_kinds = set(source.spec.pages)
        self._follows = [
            (compile_finder(follow, "url", every_match=True), follow.page) for follow in kind.follow
        ]
        self._lists = kind_name in source.discovered_kinds and not kind.needs_browser

    def extract(
        self, document: Document, followed: list[Link]
    ) -> tuple[tuple[Link, ...], Flaw | None, list[DeadLetter]]:
        """Return the links, any sign that some are missing, and a letter if one did not decode."""
        for link in followed:
            if link.kind is not None and link.kind not in self._known_kinds:
                raise BadPage("the parser followed a link to an unknown kind of page", link.kind)
        spot, links, flaw = SearchScope(document), [], None
        undecoded: dict[str, str] = {}
        try:
            for find, kind in self._follows:
                found = take_at_most(limits.LINKS_PER_PAGE, "links", find(spot))
                references = [one if type(one) is str else _as_reference(one) for one in found]
                if not "".join(references).isascii():
                    undecoded |= _undecoded(references, document)
                    references = [one for one in references if one not in undecoded]
                links += _resolved(references, kind, document)
                flaw = flaw or (_find_script_link(references, document) if self._lists else None)
        except Unreadable as error:
            raise BadPage(f"follow: {error}") from error
        links = take_at_most(limits.LINKS_PER_PAGE, "links", links + followed)
        letters = [
            DeadLetter("parse", f"follow: a link {why}", value=excerpt(one))
            for one, why in undecoded.items()
        ]
        return _mark_possible_loops(links, document), flaw, letters[:1]


@lru_cache(maxsize=16)
def _links_from(root: str | None, kind: str | None) -> dict[str, Link]:
    """A site's menus are on every page, and a path from its root means the same on each."""
    return {}


def _resolved(references: list[str], kind: str | None, document: Document) -> list[Link]:
    known = _links_from(document.resolve("/"), kind)

    def link(reference: str) -> Link | None:
        if not (reference.strip() and (url := document.resolve(reference))):
            return None
        new = Link(url, kind)
        if reference[0] == "/" and reference.isascii() and len(known) < _LINKS_REMEMBERED:
            known[reference] = new
        return new

    return list(filter(None, [known.get(one) or link(one) for one in references]))


def _undecoded(references: list[str], document: Document) -> dict[str, str]:
    """Return the links to web pages that did not decode, each with its fault."""
    faults = {link: why for link in references if (why := document.decoding_fault(link))}
    return {link: why for link, why in faults.items() if is_web(document.resolve(link) or "")}


def _as_reference(found: Any) -> str:
    if found and isinstance(found, dict | list):
        reason = "follow: found an object or a list. Lengthen its path to the URL"
        raise BadPage(reason, excerpt(found))
    return str(found) if isinstance(found, str) or type(found) is int else ""


def _find_script_link(references: Sequence[str], document: Document) -> Flaw | None:
    """Among all that one `follow` found, a link to more rows that only a browser can follow."""
    if "#" not in references and "javascript:" not in "".join(references).lower():
        return None  # the usual case, told cheaply
    scripts = [one for one in references if one[:11].lower() == "javascript:" or one == "#"]
    is_all = len(scripts) == len(references)
    for script in scripts:
        if not _DOES_NOTHING.fullmatch(script):
            if is_all or _TURNS_A_PAGE.search(script):
                return Flaw(Cause.SCRIPT_LINK, excerpt(script))
        elif is_all and _has_a_handler(script, document):
            return Flaw(Cause.SCRIPT_LINK, excerpt(script))
    return None


def _has_a_handler(reference: str, document: Document) -> bool:
    """A last page's "Next" does nothing either, but has no script behind it."""
    links = document.markup.root.select("a[href]") if document.format == "html" else []
    return any(
        link.attr("href") == reference
        and _OF_A_PAGER.search(link.html)
        and "disabled" not in link.html
        and any(name == "onclick" or name.startswith("data-") for name in link.attrs)
        for link in links
    )


def refresh_target(document: Document, *, at_once: bool) -> str | None:
    """Where a refresh sends a browser. `at_once` leaves out those that wait, as for a time-out."""
    said = document.response.header("refresh")
    if not said and document.format == "html":
        tags = document.markup.root.select('meta[http-equiv="refresh" i]:not(noscript *)')
        said = tags[0].attr("content") if tags else None
    found = _REFRESH.fullmatch((said or "").strip())
    if not found or int(found[1]) > (_SHORT_WAIT if at_once else _LONG_WAIT):
        return None
    url = urls.without_fragment(document.resolve(found[2].strip("'\" ")) or "")
    return url if urls.is_web(url) and url != document.response.url else None


def _mark_possible_loops(links: Sequence[Link], document: Document) -> tuple[Link, ...]:
    """Give the deeper links of a page its likeness, if it offers the very path that led to it.

    A page whose links have the likeness of the link to it is a copy of the page before.
    """
    folder = document.response.url.partition("?")[0].rpartition("/")[0]
    steps = folder.split("/")[3:][-_MOST_STEPS:]
    repeats = tuple(f"{folder}/{'/'.join(steps[at:])}/" for at in range(len(steps)))
    if not (repeats and any(link.url.startswith(repeats) for link in links)):
        return tuple(links)
    deeper = {link for link in links if "/" in link.url.removeprefix(f"{folder}/")}
    deeper = {link for link in deeper if link.url.startswith(f"{folder}/")}
    paths = sorted(link.url.removeprefix(folder) for link in deeper)
    text = main_lines(document) if document.format == "html" else [document.text]
    likeness = digest(*paths, *(line.replace("/".join(steps), "") for line in text))[:8].hex()
    return tuple(
        msgspec.structs.replace(link, likeness=likeness) if link in deeper else link
        for link in links
    )
