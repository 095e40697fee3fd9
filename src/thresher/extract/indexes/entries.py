"""Turn the entries of a sitemap, a feed or robots.txt into links."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import unquote

import regex
from msgspec.structs import replace

from thresher.extract.document import Document
from thresher.extract.fields import excerpt
from thresher.extract.indexes.feeds import read_feed
from thresher.extract.indexes.sitemaps import PartialSitemap, read_sitemap, sitemaps_in_robots
from thresher.extract.jsondata import as_text
from thresher.model import limits, urls
from thresher.model.context import FEED, ROBOTS, SITEMAP, Context
from thresher.model.extraction import DeadLetter, Extraction, Link
from thresher.model.secrets import disarm
from thresher.source.source import Source

_FILTERED = ("title", "summary", "categories")


def read_index(document: Document, kind: str, source: Source) -> Extraction:
    """Return a link for each entry, with the values that `entry` finders need as its context."""
    extraction = _read_index(document, kind, source)
    if not (spelled := document.spelled_variables):
        return extraction
    links = (replace(link, target=disarm(link.url, spelled)) for link in extraction.links)
    return replace(extraction, links=tuple(links))


def _read_index(document: Document, kind: str, source: Source) -> Extraction:
    entry_kind = document.context.entry_kind
    context = Context(entry_kind=entry_kind).encode()
    if kind == ROBOTS:
        usual = f"{urls.origin_of(document.response.url)}/sitemap.xml"
        found = sitemaps_in_robots(document) or [usual]
        return Extraction(links=tuple(Link(url, SITEMAP, context) for url in found))
    if kind == FEED:
        return _entry_links(read_feed(document), document, source, is_feed=True)
    dead: tuple[DeadLetter, ...] = ()
    try:
        sitemap = read_sitemap(document)
    except PartialSitemap as error:
        sitemap, dead = error.partial, (DeadLetter("parse", error.reason, value=error.value),)
    if sitemap.is_index:
        links = tuple(Link(entry["url"], SITEMAP, context) for entry in sitemap.entries)
    else:
        listed = _entry_links(sitemap.entries, document, source, is_feed=False)
        links, dead = listed.links, dead + listed.dead
    return Extraction(links=links, dead=dead, partial=bool(dead))


def _entry_links(
    entries: Sequence[Mapping[str, Any]], document: Document, source: Source, *, is_feed: bool
) -> Extraction:
    links, dead, wanted = [], [], sorted(source.entry_keys)
    read = {*wanted, *(_FILTERED if source.spec.entries else ()), "url"} if is_feed else set(wanted)
    for number, entry in enumerate(entries, 1):
        known = {**entry, "link": entry.get("url")}
        if read and (letter := _damaged_value(known, read, document)):
            dead.append(letter)
            continue
        context = Context(entry={key: known[key] for key in wanted if known.get(key)}).encode()
        url = entry.get("url") or f"{document.response.url}#entry-{number}"
        left_out = _why_left_out(entry, source) if is_feed else None
        links.append(
            Link(url, document.context.entry_kind, context, entry.get("lastmod"), left_out)
        )
    return Extraction(links=tuple(links), dead=tuple(dead), partial=bool(dead))


def _damaged_value(
    entry: Mapping[str, Any], keys: set[str], document: Document
) -> DeadLetter | None:
    """Return a dead letter if a value that the source uses is garbled or masked."""
    texts = {key: as_text(entry[key]) for key in sorted(keys) if entry.get(key)}
    if "url" in texts:
        texts["url"] = unquote(texts["url"], errors="ignore")
    for key, text in texts.items():
        fault = document.decoding_fault(text) or (key != "url" and document.masking_fault(text))
        if fault:
            return DeadLetter("parse", f"an entry's {key} {fault}", value=excerpt(text))
    return None


def _why_left_out(entry: Mapping[str, Any], source: Source) -> str | None:
    if "url" not in entry:
        return "an entry with no link"
    rules = source.spec.entries
    text = "\n".join(
        [entry.get("title", ""), entry.get("summary", ""), *entry.get("categories", ())]
    )

    def matches_any(patterns: tuple[str, ...]) -> bool:
        seconds = limits.REGEX_SECONDS
        return any(
            regex.search(pattern, text, regex.IGNORECASE, timeout=seconds) for pattern in patterns
        )

    if rules and (matches_any(rules.exclude) or (rules.include and not matches_any(rules.include))):
        return "left out by `entries`"
    return None
