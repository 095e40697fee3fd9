"""Find the frames and style sheets that a page names, which only a browser loads with it."""

from collections.abc import Iterable, Iterator

import msgspec
from turbohtml import Element

from thresher.extract.document import Document
from thresher.extract.layout.css import fits_the_screen
from thresher.model import urls
from thresher.source.source import Source, url_matches

_FRAMES = """:is(iframe, frame):not(
    noscript *, [width="0"], [width="1"], [height="0"], [height="1"], [title^="advertis" i]
)"""
_SHEETS = 'link[rel~="stylesheet" i][href]:not(noscript *, [rel~="alternate" i], [disabled])'


def _select(document: Document, selector: str, word: bytes) -> list[Element]:
    """Return the selector's matches, without parsing a page that lacks the word."""
    may_match = document.format == "html" and word in document.response.body.lower()
    return document.markup.select(document.markup.root, selector) if may_match else []


def frame_urls(document: Document, source: Source) -> Iterator[str]:
    """Yield the URL of each frame that is shown, and that a browser would read."""
    left_out = (*source.spec.deny, *source.spec.fetch.browser.ignore)
    for frame in _select(document, _FRAMES, b"frame"):
        url = document.resolve(frame.attr("data-src") or frame.attr("src") or "about:blank") or ""
        is_wanted = urls.is_web(url) and source.scope.trusts(url)
        is_shown = document.markup.appearance(frame) != "hidden"
        if is_wanted and is_shown and not any(url_matches(pattern, url) for pattern in left_out):
            yield url


def style_sheet_urls(document: Document) -> list[str]:
    """Return the URLs of the style sheets that apply on a screen."""
    links = _select(document, _SHEETS, b"stylesheet")
    applied = (link for link in links if fits_the_screen(link.attr("media") or "all"))
    return list(filter(None, (document.resolve(link.attr("href") or "") for link in applied)))


def with_styles(document: Document, sheets: Iterable[Document], source: Source) -> Document:
    """Return the page as it would be with those sheets written into it."""
    css = b"\n".join(sheet.response.body for sheet in sheets).replace(b"</", b"")
    body = b"%b<style>%b</style>" % (document.response.body, css.decode("ascii", "ignore").encode())
    return Document(msgspec.structs.replace(document.response, body=body), source=source)
