"""Extract a page's links: those that `follow` finds, and the target of a refresh."""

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
from thresher.source.source import Source

_CACHED_LINKS = 2_000

_DOES_NOTHING = re.compile(r"javascript:\W*(void\W*0?|return false)?\W*|#", re.IGNORECASE)
_PAGE_TURN = re.compile(r"next|pag(e|in)\w*\W{1,4}\d", re.IGNORECASE)
_PAGER_WORDS = re.compile(r"pag(e|in)|next|more", re.IGNORECASE)

_REFRESH = re.compile(r"(\d{1,6})[\d.]*\s*[;,\s]\s*(?:url\s*=)?\s*(.+)", re.IGNORECASE)
_SHORT_WAIT, _LONG_WAIT = 5, 30  # seconds

_MAX_STEPS = 6


class LinkExtractor:
    """Applies the `follow` rules of one kind of page."""

    def __init__(self, source: Source, kind_name: str) -> None:
        kind = source.spec.pages[kind_name]
        self._known_kinds = set(source.spec.pages)
        self._follows = [
            (compile_finder(follow, "url", every_match=True), follow.page) for follow in kind.follow
        ]
        self._is_listing = kind_name in source.discovered_kinds and not kind.needs_browser

    def extract(
        self, document: Document, parser_links: list[Link]
    ) -> tuple[tuple[Link, ...], Flaw | None, list[DeadLetter]]:
        """Return the links, any hint that some are missing, and a dead letter if one is garbled."""
        for link in parser_links:
            if link.kind is not None and link.kind not in self._known_kinds:
                raise BadPage("the parser followed a link to an unknown kind of page", link.kind)
        scope, links, flaw = SearchScope(document), [], None
        undecoded: dict[str, str] = {}
        try:
            for find, kind in self._follows:
                found = take_at_most(limits.LINKS_PER_PAGE, "links", find(scope))
                references = [
                    value if type(value) is str else _as_reference(value) for value in found
                ]
                if not "".join(references).isascii():
                    undecoded |= _decoding_faults(references, document)
                    references = [ref for ref in references if ref not in undecoded]
                links += _resolve_all(references, kind, document)
                if self._is_listing and not flaw:
                    flaw = _find_script_link(references, document)
        except Unreadable as error:
            raise BadPage(f"follow: {error}") from error
        links = take_at_most(limits.LINKS_PER_PAGE, "links", links + parser_links)
        letters = [
            DeadLetter("parse", f"follow: a link {why}", value=excerpt(value))
            for value, why in undecoded.items()
        ]
        return _mark_crawler_traps(links, document), flaw, letters[:1]


@lru_cache(maxsize=16)
def _link_cache(root: str | None, kind: str | None) -> dict[str, Link]:
    """Return a site's cache of links by path. Its menus are on every page, and resolve alike."""
    return {}


def _resolve_all(references: list[str], kind: str | None, document: Document) -> list[Link]:
    known = _link_cache(document.resolve("/"), kind)

    def link(reference: str) -> Link | None:
        if not (reference.strip() and (url := document.resolve(reference))):
            return None
        new = Link(url, kind)
        if reference[0] == "/" and reference.isascii() and len(known) < _CACHED_LINKS:
            known[reference] = new
        return new

    return list(filter(None, [known.get(ref) or link(ref) for ref in references]))


def _decoding_faults(references: list[str], document: Document) -> dict[str, str]:
    """Return the links to web pages that did not decode, each with its fault."""
    faults = {link: why for link in references if (why := document.decoding_fault(link))}
    return {link: why for link, why in faults.items() if urls.is_web(document.resolve(link) or "")}


def _as_reference(found: Any) -> str:
    if found and isinstance(found, dict | list):
        reason = "follow: found an object or a list. Lengthen its path to the URL"
        raise BadPage(reason, excerpt(found))
    return str(found) if isinstance(found, str) or type(found) is int else ""


def _find_script_link(references: Sequence[str], document: Document) -> Flaw | None:
    """Return a flaw if one `follow` found a link to more rows that only a browser can follow."""
    if "#" not in references and "javascript:" not in "".join(references).lower():
        return None  # the usual case, told cheaply
    scripts = [ref for ref in references if ref[:11].lower() == "javascript:" or ref == "#"]
    is_all = len(scripts) == len(references)
    for script in scripts:
        if not _DOES_NOTHING.fullmatch(script):
            if is_all or _PAGE_TURN.search(script):
                return Flaw(Cause.SCRIPT_LINK, excerpt(script))
        elif is_all and _has_click_handler(script, document):
            return Flaw(Cause.SCRIPT_LINK, excerpt(script))
    return None


def _has_click_handler(reference: str, document: Document) -> bool:
    """Return True if a pager's dead link has a script behind it, unlike a last page's "Next"."""
    links = document.markup.root.select("a[href]") if document.format == "html" else []
    return any(
        link.attr("href") == reference
        and _PAGER_WORDS.search(link.html)
        and "disabled" not in link.html
        and any(name == "onclick" or name.startswith("data-") for name in link.attrs)
        for link in links
    )


def refresh_target(document: Document, *, at_once: bool) -> str | None:
    """Return the URL that a Refresh header or meta tag sends a browser to, if any.

    With `at_once`, one that waits, as for a session's time-out, does not count.
    """
    refresh = document.response.header("refresh")
    if not refresh and document.format == "html":
        tags = document.markup.root.select('meta[http-equiv="refresh" i]:not(noscript *)')
        refresh = tags[0].attr("content") if tags else None
    found = _REFRESH.fullmatch((refresh or "").strip())
    if not found or int(found[1]) > (_SHORT_WAIT if at_once else _LONG_WAIT):
        return None
    url = urls.without_fragment(document.resolve(found[2].strip("'\" ")) or "")
    return url if urls.is_web(url) and url != document.response.url else None


def _mark_crawler_traps(links: Sequence[Link], document: Document) -> tuple[Link, ...]:
    """Set `likeness` on a page's deeper links, if it offers the very path that led to it.

    Some sites serve the same page at every depth, so its relative links never end. A page whose
    links have the likeness of the link to it is a copy of the page before.
    """
    folder = document.response.url.partition("?")[0].rpartition("/")[0]
    steps = folder.split("/")[3:][-_MAX_STEPS:]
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
