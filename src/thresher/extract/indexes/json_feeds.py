"""JSON Feed's items, with their dates as written."""

import html
from collections.abc import Iterable
from typing import Any

from thresher.extract import jsondata
from thresher.extract.document import BadPage, Document
from thresher.extract.markup import collapse
from thresher.model import urls
from thresher.model.jsontext import storable


def json_entries(text: str, document: Document) -> list[dict[str, Any]]:
    try:
        feed = jsondata.parse(text)
    except ValueError as error:
        raise BadPage("the feed is cut short, or not valid JSON", text[:200], str(error)) from error
    version = _string(feed, "version")
    if "jsonfeed.org" not in version and not (version in ("1", "1.0", "1.1") and "title" in feed):
        raise BadPage("the page is not a feed: it is JSON with no JSON Feed `version`", text[:200])
    items = feed.get("items", False)
    items = [] if items is None else items
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise BadPage("the feed's `items` is not a list of entries")
    return [_entry(item, feed, document) for item in items]


def _entry(item: dict[str, Any], feed: Any, document: Document) -> dict[str, Any]:
    name = _string(item, "id")
    pages = (_string(item, "url"), _string(item, "external_url"), name if urls.is_web(name) else "")
    files = (_string(one, "url") for one in _several(item, "attachments"))
    plain = html.escape(_string(item, "content_text"), quote=False)
    return {
        "url": _first_url(pages, document),
        "id": name,
        "title": collapse(_string(item, "title")),
        "summary": collapse(_string(item, "summary")),
        "content": _string(item, "content_html") or plain,
        "author": _author(item) or _author(feed),
        "categories": [collapse(_string(tag)) for tag in _several(item, "tags")],
        "published": _string(item, "date_published"),
        "updated": _string(item, "date_modified"),
        "enclosure": _first_url(files, document),
        "feed": collapse(_string(feed, "title")),
    }


def _author(holder: dict[str, Any]) -> str:
    people = _several(holder, "authors") or _several(holder, "author")
    return ", ".join(filter(None, (_string(one, "name") or _string(one) for one in people)))


def _several(holder: dict[str, Any], key: str) -> list[Any]:
    value = holder.get(key) or []
    return value if isinstance(value, list) else [value]


def _string(value: Any, key: str | None = None) -> str:
    if key:
        value = value.get(key) if isinstance(value, dict) else None
    return "" if isinstance(value, dict | list | None) else storable(str(value)).strip()


def _first_url(references: Iterable[str], document: Document) -> str | None:
    resolved = map(urls.resolver(document.response.url), filter(None, references))
    return next((url for url in resolved if url and urls.is_web(url)), None)
