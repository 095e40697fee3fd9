"""Parse a sitemap, which may be XML, an index of others, plain text or a feed."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from thresher.extract.document import BadPage, Document
from thresher.extract.indexes import feeds
from thresher.extract.indexes.lenient_xml import Tag, TruncatedXml, XmlStream, text_of
from thresher.model import limits, urls

_DETAILS = ("lastmod", "changefreq", "priority")
_LINE = re.compile(rb"[^\s][^\r\n]*")
_TEXT_START = re.compile(rb"\s*(#|https?://)", re.IGNORECASE)
_IN_ROBOTS = re.compile(r"[ \t]*site-?maps?[ \t]*:[ \t]*([^#]+)", re.IGNORECASE)

_Resolve = Callable[[str], str | None]


class Sitemap(NamedTuple):
    """The entries of a sitemap. Those of an index are further sitemaps."""

    is_index: bool
    entries: list[dict[str, str]]


class PartialSitemap(BadPage):
    """Only part of the sitemap could be read. The entries in `partial` may still be followed."""

    def __init__(self, reason: str, value: str | None, partial: Sitemap) -> None:
        super().__init__(reason, value)
        self.partial = partial


def read_sitemap(document: Document) -> Sitemap:
    """Return a sitemap's entries with absolute URLs. Raise PartialSitemap or BadPage."""
    data = document.utf8
    if _TEXT_START.match(data):
        return _collect(False, _text_entries(data), urls.absolute, document)
    stream = XmlStream(data, "sitemap")
    root = stream.root.name if stream.root else None
    found: Iterator[dict[str, str]]
    if root in ("urlset", "sitemapindex"):
        tags = stream.entries(("url", "sitemap", "loc"))
        found = (entry for tag in tags for entry in _tag_entries(tag))
    elif root in feeds.ROOTS:
        found = feeds.as_sitemap_entries(stream, document)
    else:
        raise feeds.wrong_format_error("sitemap", stream)
    return _collect(root == "sitemapindex", found, urls.resolver(document.response.url), document)


def sitemaps_in_robots(document: Document) -> list[str]:
    """Return the URLs of the sitemaps that a robots.txt names."""
    resolve = urls.resolver(document.response.url)
    lines = text_of(document.utf8).splitlines()
    named = (found[1].strip() for line in lines if (found := _IN_ROBOTS.match(line)))
    resolved = (resolve(reference) for reference in named if reference)
    return list(dict.fromkeys(url for url in resolved if url and urls.is_web(url)))


def _collect(
    is_index: bool, found: Iterator[dict[str, str]], resolve: _Resolve, document: Document
) -> Sitemap:
    sitemap = Sitemap(is_index, [])
    unusable: tuple[str, str] | None = None
    seen = 0
    try:
        for seen, entry in enumerate(found, 1):
            if seen > limits.ROWS_PER_PAGE:
                reason = f"the sitemap has more than {limits.ROWS_PER_PAGE:,} entries"
                raise PartialSitemap(reason, None, sitemap)
            if not entry["url"]:
                continue
            if fault := document.decoding_fault(entry["url"]):
                unusable = unusable or (fault, entry["url"][:200])
            elif url := resolve(entry["url"]):
                if urls.is_web(url):
                    entry["url"] = url
                    sitemap.entries.append(entry)
            else:
                unusable = unusable or ("is not a URL", entry["url"][:200])
    except TruncatedXml as error:
        raise PartialSitemap(error.reason, None, sitemap) from None
    if unusable:
        raise PartialSitemap(f"the sitemap has an entry that {unusable[0]}", unusable[1], sitemap)
    if seen and not sitemap.entries:
        raise BadPage("no entry of the sitemap has a web address")
    return sitemap


def _text_entries(data: bytes) -> Iterator[dict[str, str]]:
    for line in _LINE.finditer(data):
        if not line[0].startswith(b"#"):
            yield {"url": text_of(line[0]).partition("\t")[0].strip()}


def _tag_entries(tag: Tag) -> list[dict[str, str]]:
    """Return a tag's entry, or several where a careless template put several URLs in it."""
    entries = [{"url": ""}]
    for part in tag.parts:
        if isinstance(part, str):
            continue
        if part.name == "loc":
            if entries[-1]["url"]:
                entries.append({})
            entries[-1]["url"] = part.text or "".join(inner.text for inner in part.all("url"))
        elif part.name in _DETAILS and (text := part.text):
            entries[-1][part.name] = text
    entries[0]["url"] = entries[0]["url"] or tag.text
    return entries
