"""Parse RSS, Atom and JSON Feed into entries of one shape."""

import base64
import html
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from thresher.extract import jsondata
from thresher.extract.dates.parser import read_datetime
from thresher.extract.document import BadPage, Document, base_resolver
from thresher.extract.indexes.lenient_xml import Tag, XmlStream, text_of
from thresher.extract.markup import CDATA, Markup, collapse, without_controls
from thresher.model import urls
from thresher.model.charsets import decode, detect_encoding
from thresher.model.errors import Unreadable
from thresher.model.jsontext import storable

ROOTS = ("rss", "feed", "rdf")

_ENTRIES = ("item", "entry", "atom:entry")
_TITLE = ("title", "dc:title", "atom:title", "media:title", "itunes:title")
_SUMMARY = ("description", "summary", "atom:summary", "dc:description", "itunes:summary")
_CONTENT = ("content:encoded", "content", "atom:content", "xhtml:body", "body")
_PUBLISHED = ("pubdate", "published", "issued", "atom:published", "dcterms:issued", "dc:date")
_CREATED = ("created", "dcterms:created")
_UPDATED = ("updated", "modified", "atom:updated", "dcterms:modified")
_AUTHOR = ("dc:creator", "author", "atom:author", "dc:author", "itunes:author")
# RSS does not say whether a title is HTML, and "Vec<T>" is not.
_LOOKS_LIKE_HTML = re.compile(r"</\w+>|<(br|img|p)\b[^<>]*>|&#?\w+;", re.IGNORECASE)
_WEB = re.compile(r"https?://\S+", re.IGNORECASE)
_ADDRESS_AND_NAME = re.compile(r"^[^\s@]+@\S+ \((.+)\)$")  # RSS writes "jo@example.org (Jo)"
_WEEKDAY = re.compile(r"^[^\W\d]+\.?,\s*")


def read_feed(document: Document) -> list[dict[str, Any]]:
    """Return a feed's entries, without their empty values. Raise BadPage if it is no whole feed."""
    data = document.utf8
    if re.match(rb"\s*[{\[]", data):
        entries = _from_json(text_of(data), document)
    else:
        entries = _from_xml(XmlStream(data, "feed"), document)
    for entry in entries:
        entry["updated"] = _iso_timestamp(entry["updated"], document)
        entry["published"] = _iso_timestamp(entry["published"], document) or entry["updated"]
        entry["categories"] = list(dict.fromkeys(filter(None, entry["categories"])))
    return [{key: value for key, value in entry.items() if value} for entry in entries]


def as_sitemap_entries(stream: XmlStream, document: Document) -> Iterator[dict[str, str]]:
    """Yield the URL and `lastmod` of each entry, for a feed that serves as a sitemap."""
    for tag in stream.entries(_ENTRIES):
        changed = _child_text(tag, *_UPDATED, *_PUBLISHED)
        yield {"url": _entry_url(tag, document)} | ({"lastmod": changed} if changed else {})


def wrong_format_error(what: str, stream: XmlStream) -> BadPage:
    """Return the error for a page that is not a feed or a sitemap, saying what it is."""
    root = stream.root.name if stream.root else None
    if not stream.data.strip():
        cause = "it is empty"
    elif root in ("html", "head", "body", "meta", "script", "div", "p", "h1"):
        cause = "it is an HTML page"
    elif root in ("urlset", "sitemapindex"):
        cause = "it is a sitemap; list it under `sitemaps`"
    else:
        cause = f"it starts with <{root[:40]}>" if root else "it is not XML"
    return BadPage(f"the page is not a {what}: {cause}", text_of(stream.data[:200]))


def _from_xml(stream: XmlStream, document: Document) -> list[dict[str, Any]]:
    root = stream.root
    if root is None or root.name not in ROOTS:
        raise wrong_format_error("feed", stream)
    entries = [_xml_entry(tag, stream, document) for tag in stream.entries(_ENTRIES)]
    channel = next(iter(root.all("channel")), root)
    if channel is root and root.name == "rdf" and not entries:
        raise BadPage("the page is not a feed: it has no <channel>")
    title = _plain_text(channel.all(*_TITLE), stream)
    author = _xml_author(root)  # in Atom, the feed's author is that of every entry without one
    return [entry | {"feed": title, "author": entry["author"] or author} for entry in entries]


def _xml_entry(tag: Tag, stream: XmlStream, document: Document) -> dict[str, Any]:
    media = [tag, *tag.all("media:group")]
    summaries = tag.all(*_SUMMARY)
    summaries += [child for holder in media for child in holder.all("media:description")]
    files = [(child, "url") for child in tag.all("enclosure")]
    files += [(child, "href") for child in _links_with_rel(tag, "enclosure")]
    files += [(child, "url") for holder in media for child in holder.all("media:content")]
    enclosures = (
        _resolve(child.attributes.get(name, ""), child, document) for child, name in files
    )
    categories = tag.all("category", "atom:category", "dc:subject")
    contents = tag.all(*_CONTENT, "description")
    return {
        "url": _entry_url(tag, document),
        "id": _child_text(tag, "guid", "id", "atom:id") or tag.attributes.get("rdf:about"),
        "title": _plain_text(tag.all(*_TITLE), stream),
        "summary": _plain_text(summaries, stream),
        "content": _first_filled(_as_html(child, stream) for child in contents),
        "author": _xml_author(tag),
        "categories": [
            collapse(child.attributes.get("term") or child.text) for child in categories
        ],
        "published": _child_text(tag, *_PUBLISHED, *_CREATED),
        "updated": _child_text(tag, *_UPDATED),
        "enclosure": _first_filled(enclosures),
    }


def _from_json(text: str, document: Document) -> list[dict[str, Any]]:
    try:
        feed = jsondata.parse(text)
    except ValueError as error:
        raise BadPage("the feed is cut short, or not valid JSON", text[:200], str(error)) from error
    version = _json_string(feed, "version")
    if "jsonfeed.org" not in version and not (version in ("1", "1.0", "1.1") and "title" in feed):
        raise BadPage("the page is not a feed: it is JSON with no JSON Feed `version`", text[:200])
    items = feed.get("items", False)
    items = [] if items is None else items
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise BadPage("the feed's `items` is not a list of entries")
    return [_json_entry(item, feed, document) for item in items]


def _json_entry(item: dict[str, Any], feed: Any, document: Document) -> dict[str, Any]:
    name = _json_string(item, "id")
    pages = [_json_string(item, "url"), _json_string(item, "external_url")]
    pages += [name] if urls.is_web(name) else []
    files = (_json_string(attachment, "url") for attachment in _json_list(item, "attachments"))
    plain = html.escape(_json_string(item, "content_text"), quote=False)
    return {
        "url": _first_url(pages, document),
        "id": name,
        "title": collapse(_json_string(item, "title")),
        "summary": collapse(_json_string(item, "summary")),
        "content": _json_string(item, "content_html") or plain,
        "author": _json_author(item) or _json_author(feed),
        "categories": [collapse(_json_string(tag)) for tag in _json_list(item, "tags")],
        "published": _json_string(item, "date_published"),
        "updated": _json_string(item, "date_modified"),
        "enclosure": _first_url(files, document),
        "feed": collapse(_json_string(feed, "title")),
    }


def _json_author(holder: dict[str, Any]) -> str:
    people = _json_list(holder, "authors") or _json_list(holder, "author")
    names = (_json_string(person, "name") or _json_string(person) for person in people)
    return ", ".join(filter(None, names))


def _json_list(holder: dict[str, Any], key: str) -> list[Any]:
    value = holder.get(key) or []
    return value if isinstance(value, list) else [value]


def _json_string(value: Any, key: str | None = None) -> str:
    if key:
        value = value.get(key) if isinstance(value, dict) else None
    return "" if isinstance(value, dict | list | None) else storable(str(value)).strip()


def _first_url(references: Iterable[str], document: Document) -> str | None:
    resolved = map(urls.resolver(document.response.url), filter(None, references))
    return next((url for url in resolved if url and urls.is_web(url)), None)


def _first_filled(texts: Iterable[str]) -> str:
    return next(filter(None, texts), "")


def _child_text(tag: Tag, *names: str) -> str:
    return _first_filled(child.text for child in tag.all(*names))


def _links_with_rel(tag: Tag, relation: str) -> list[Tag]:
    return [
        link
        for link in tag.all("link", "atom:link")
        if (link.attributes.get("rel") or "alternate").lower().rpartition("/")[2] == relation
    ]


def _entry_url(tag: Tag, document: Document) -> str:
    pages = _links_with_rel(tag, "alternate")
    pages.sort(key=lambda link: "html" not in link.attributes.get("type", "html"))
    found = [(link.attributes.get("href") or link.text, link) for link in pages]
    for guid in tag.all("guid"):
        # A permalink by default, but many a guid is a bare number that does not say otherwise.
        says = guid.attributes.get("ispermalink", "").strip().lower()
        if says != "false" and (_WEB.fullmatch(guid.text) or (says and guid.text[:1] == "/")):
            found.append((guid.text, guid))
    names = (tag.attributes.get("rdf:about", ""), _child_text(tag, "id"))
    found += [(name, tag) for name in names if _WEB.fullmatch(name)]
    return _first_filled(_resolve(reference, holder, document) for reference, holder in found)


def _resolve(reference: str, tag: Tag | None, document: Document) -> str:
    if not reference.strip():
        return ""
    steps = [reference.strip()]
    while tag:
        steps.append(tag.attributes.get("xml:base", ""))
        tag = tag.parent
    steps.append(document.response.header("content-location") or "")
    url: str | None = document.response.url
    for step in filter(None, reversed(steps)):
        url = base_resolver(url or document.response.url)(step)
    return url if url and urls.is_web(url) else ""


def _xml_author(tag: Tag) -> str:
    for name in _AUTHOR:
        people = (
            _child_text(person, "name", "atom:name", "email") or person.text
            for person in tag.all(name)
        )
        if names := [_ADDRESS_AND_NAME.sub(r"\1", collapse(text)) for text in people if text]:
            return ", ".join(dict.fromkeys(names))
    return ""


def _as_html(tag: Tag, stream: XmlStream) -> str:
    kind, text = tag.attributes.get("type", "").lower(), tag.text
    if inner := [part for part in tag.parts if isinstance(part, Tag)]:
        if len(inner) == 1 and not text and inner[0].name.rpartition(":")[2] == "div":
            tag = inner[0]  # Atom's wrapper is no part of the content
        written = text_of(stream.data[tag.inside])
        written = CDATA.sub(lambda c: html.escape(c[1]) if "xhtml" in kind else c[1], written)
        return re.sub(r"(</?)\w+:(?=\w)", r"\1", written).strip()
    if tag.attributes.get("mode") == "base64":
        with suppress(ValueError):
            data = base64.b64decode(text)
            text = without_controls(decode(data, detect_encoding(data)))
    elif "/" in kind and not kind.startswith("text/") and "xml" not in kind:
        return ""  # a file, in Base64
    if kind in ("text", "text/plain", "plain", "xhtml"):
        is_html = False
    elif kind or tag.name in ("description", "content:encoded"):
        is_html = True
    elif tag.name == "title" and stream.root and stream.root.name == "feed":
        is_html = False
    else:
        is_html = bool(_LOOKS_LIKE_HTML.search(text))
    return text if is_html else html.escape(text, quote=False)


def _plain_text(tags: list[Tag], stream: XmlStream) -> str:
    return _first_filled(_as_text(_as_html(tag, stream)) for tag in tags)


def _as_text(fragment: str) -> str:
    if "<" not in fragment and "&" not in fragment:
        return collapse(fragment)
    page = Markup(fragment.encode(), "UTF-8", xml=False)
    return page.text(page.root)


def _iso_timestamp(text: str, document: Document) -> str:
    """Return a date in UTC. Text that cannot be read stays, so that a date field can say why."""
    text = collapse(text)
    for attempt in (text, _WEEKDAY.sub("", text)) if text else ():
        with suppress(Unreadable):
            moment = read_datetime(
                attempt, locale=None, timezone=None, format=None, now=document.fetched_at
            )
            return moment.isoformat(timespec="seconds").replace("+00:00", "Z")
    return text
