"""Extract a page's links: those that `follow` finds, and the target of a refresh."""

import re
from collections import defaultdict
from collections.abc import Sequence

import msgspec

from thresher.extract.document import BadPage, Document
from thresher.extract.fields import take_at_most
from thresher.extract.fingerprint import main_lines
from thresher.extract.follow import FollowReader, FoundLinks
from thresher.model import limits, urls
from thresher.model.errors import Unreadable
from thresher.model.extraction import Link
from thresher.model.ids import digest
from thresher.model.request import Request
from thresher.source.source import Source

_REFRESH = re.compile(r"(\d{1,6})[\d.]*\s*[;,\s]\s*(?:url\s*=)?\s*(.+)", re.IGNORECASE)
_SHORT_WAIT, _LONG_WAIT = 5, 30  # seconds

_MAX_STEPS = 6


class LinkExtractor:
    """Applies the `follow` rules of one kind of page."""

    def __init__(self, source: Source, kind_name: str) -> None:
        self._known_kinds = set(source.spec.pages)
        follows = source.spec.pages[kind_name].follow
        self.follows = [FollowReader(follow, kind_name, source) for follow in follows]

    def extract(self, document: Document, parser_links: list[Link]) -> FoundLinks:
        """Return the links that the rules find, then the parser's. Raises BadPage."""
        for link in parser_links:
            if link.kind is not None and link.kind not in self._known_kinds:
                raise BadPage("the parser followed a link to an unknown kind of page", link.kind)
        found = FoundLinks()
        try:
            for follow in self.follows:
                follow.read(document, found)
        except Unreadable as error:
            raise BadPage(f"follow: {error}") from error
        links = take_at_most(limits.LINKS_PER_PAGE, "links", found.links + parser_links)
        _keep_apart(links)
        found.links = _mark_crawler_traps(links, document)
        return found


def _keep_apart(links: list[Link]) -> None:
    """Identify by all that they send those requests which would otherwise be taken for one page.

    Two of them may turn the page, or may differ only in what seemed to be a token.
    """
    alike: defaultdict[Request | None, dict[int, Request]] = defaultdict(dict)
    for at, link in enumerate(links):
        if not isinstance(request := link.target, str) and (request.turn or request.same_as):
            alike[None if request.turn else request.same_as][at] = request
    for same_as, group in alike.items():
        first, *_ = group.values()
        for at, request in group.items():
            if request != first:
                apart = msgspec.structs.replace(request, turn=None)
                apart = msgspec.structs.replace(apart, same_as=None) if same_as else apart
                links[at] = msgspec.structs.replace(links[at], target=apart, likeness=None)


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


def _mark_crawler_traps(links: Sequence[Link], document: Document) -> list[Link]:
    """Set `likeness` on a page's deeper links, if it offers the very path that led to it.

    Some sites serve the same page at every depth, so its relative links never end. A page whose
    links have the likeness of the link to it is a copy of the page before.
    """
    folder = document.response.url.partition("?")[0].rpartition("/")[0]
    steps = folder.split("/")[3:][-_MAX_STEPS:]
    repeats = tuple(f"{folder}/{'/'.join(steps[at:])}/" for at in range(len(steps)))
    if not (repeats and any(link.url.startswith(repeats) for link in links)):
        return list(links)
    deeper = {link for link in links if "/" in link.url.removeprefix(f"{folder}/")}
    deeper = {link for link in deeper if link.url.startswith(f"{folder}/")}
    paths = sorted(link.url.removeprefix(folder) for link in deeper)
    text = main_lines(document) if document.format == "html" else [document.text]
    likeness = digest(*paths, *(line.replace("/".join(steps), "") for line in text))[:8].hex()
    return [
        msgspec.structs.replace(link, likeness=likeness) if link in deeper else link
        for link in links
    ]
