"""The kinds of page that thresher reads by itself: sitemaps, feeds, robots.txt and files."""

import mimetypes
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import regex

from thresher.extract.document import BadPage, Document
from thresher.extract.feeds import read_feed
from thresher.extract.files import describe_file
from thresher.extract.sitemaps import PartialSitemap, read_sitemap, sitemaps_in_robots
from thresher.model import limits, urls
from thresher.model.context import FEED, ROBOTS, SITEMAP, Context
from thresher.model.extraction import DeadLetter, Extraction, Link, Part
from thresher.model.keys import key_of
from thresher.model.table import FILES
from thresher.source.source import Source


def read_index(document: Document, kind: str, source: Source) -> Extraction:
    entry_kind = document.context.entry_kind
    onward = Context(entry_kind=entry_kind).encode()
    if kind == ROBOTS:
        usual = f"{urls.origin_of(document.response.url)}/sitemap.xml"
        found = sitemaps_in_robots(document) or [usual]
        return Extraction(links=tuple(Link(url, SITEMAP, onward) for url in found))
    if kind == FEED:
        return _entries(read_feed(document), document, source, is_feed=True)
    dead: tuple[DeadLetter, ...] = ()
    try:
        sitemap = read_sitemap(document)
    except PartialSitemap as error:
        sitemap, dead = error.partial, (DeadLetter("parse", error.reason, value=error.value),)
    if sitemap.is_index:
        links = tuple(Link(entry["url"], SITEMAP, onward) for entry in sitemap.entries)
    else:
        links = _entries(sitemap.entries, document, source, is_feed=False).links
    return Extraction(links=links, dead=dead, partial=bool(dead))


def _entries(
    entries: Sequence[Mapping[str, Any]], document: Document, source: Source, *, is_feed: bool
) -> Extraction:
    links, wanted = [], sorted(source.entry_keys)
    for number, entry in enumerate(entries, 1):
        known = {**entry, "link": entry.get("url")}
        context = Context(entry={key: known[key] for key in wanted if known.get(key)}).encode()
        url = entry.get("url") or f"{document.response.url}#entry-{number}"
        left_out = _why_left_out(entry, source) if is_feed else None
        links.append(
            Link(url, document.context.entry_kind, context, entry.get("lastmod"), left_out)
        )
    return Extraction(links=tuple(links))


def _why_left_out(entry: Mapping[str, Any], source: Source) -> str | None:
    if "url" not in entry:
        return "an entry with no link"
    rules = source.spec.entries
    text = "\n".join(
        [entry.get("title", ""), entry.get("summary", ""), *entry.get("categories", ())]
    )

    def holds(patterns: tuple[str, ...]) -> bool:
        seconds = limits.REGEX_SECONDS
        return any(regex.search(one, text, regex.IGNORECASE, timeout=seconds) for one in patterns)

    if rules and (holds(rules.exclude) or (rules.include and not holds(rules.include))):
        return "left out by `entries`"
    return None


def read_file(document: Document, path: Path) -> Extraction:
    """The file is named by its SHA-256."""
    response, link = document.response, document.context.file
    assert link is not None
    headers = (response.header("content-type"), response.header("content-disposition"))
    found = describe_file(path, response.url, *headers)
    expected, _ = mimetypes.guess_type(link.url.partition("?")[0])
    is_meant = expected == "text/html" or "attachment" in (headers[1] or "")
    with path.open("rb") as file:  # servers call all sorts of files text/html
        is_markup = file.read(200).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    if found["mime_type"] == "text/html" and is_markup and not is_meant:
        raise BadPage("the site sent a web page in place of the file", expected)
    facts = {
        "url": link.url,
        "size": path.stat().st_size,
        "sha256": path.name,
        "pages": [link.page],
    }
    row = {column.name: (found | facts)[column.name] for column in FILES.columns}
    return Extraction(parts=(Part(FILES.name, key_of([link.url]), row),))
