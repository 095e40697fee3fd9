"""Extract the title and main content of HTML, plain text or a PDF, as text or Markdown."""

import copy
import io
import logging
import re
import warnings
from functools import cache
from itertools import pairwise
from typing import Any

from thresher.extract.document import BadPage, Document
from thresher.extract.markup import Markup
from thresher.extract.pdf import is_pdf, pdf_metadata, pdf_text
from thresher.model.errors import Unreadable, import_extra
from thresher.model.jsontext import storable

_MAX_DEPTH = 200  # lxml drops, in silence, all that follows an element nested 256 deep
_SHORT = 250  # below this trafilatura stops telling content from the rest, and loses structure
_LINK_TARGET = re.compile(r"\]\(\S*")
_UNSEEN = "script, style, template, noscript, iframe, svg, img, [hidden]"
_BOILERPLATE = "nav, aside, footer, body > header, [role=navigation], #comments, .comments"
_HTML = re.compile(rb"\W*(<\?xml[^>]*>\s*)?<(!doctype html|html)", re.IGNORECASE)


def title_of(document: Document) -> str:
    """Return the title of a page or a PDF, or ""."""
    if is_pdf(document):
        return pdf_metadata(io.BytesIO(document.response.body))["title"] or ""
    has_title = document.format in ("html", "xml") and not _is_plain_text(document)
    return storable(document.markup.title) if has_title else ""


def _is_plain_text(document: Document) -> bool:
    if document.format != "html" or "html" in document.media_type:
        return document.format == "json"
    start = document.response.body[:1000]
    return not _HTML.match(start) and (document.media_type.startswith("text/") or b"<" not in start)


def main_text(document: Document, *, markdown: bool = False, roughly: bool = False) -> str:
    """Return the main content, with each paragraph on a new line. Raise Unreadable or BadPage.

    With `markdown` it is Markdown, with absolute links. With `roughly` it is judged by the markup
    alone, which needs no extra for HTML.
    """
    if is_pdf(document):
        text = pdf_text(document.response.body)
    elif document.format == "binary":
        raise Unreadable("the page has no text: it is not HTML, plain text or a PDF")
    elif _is_plain_text(document):
        text = re.sub(r"\r\n?", "\n", document.text)
    elif document.format == "xml":
        text = document.markup.paragraphs(document.markup.root)
    elif document.context.join and document.response.url.partition("?")[0].lower().endswith(".pdf"):
        raise BadPage("the site sent a web page in place of the PDF")
    else:
        text = _article(document, markdown=markdown, roughly=roughly)
    return storable(text).strip()


def _article(document: Document, *, markdown: bool, roughly: bool) -> str:
    trafilatura = None if roughly else _trafilatura()
    page = Markup(document.utf8, "UTF-8", xml=False)  # ours to change
    if markdown:
        page.root.rewrite_links(document.resolve)
    found = ""
    if trafilatura and not page.is_deeper_than(_MAX_DEPTH):
        found = trafilatura.extract(
            page.root.html,  # as a browser repairs it: lxml drops what follows a stray </html>
            fast=True,
            include_comments=False,
            include_links=markdown,
            output_format="markdown" if markdown else "txt",
        )
    if len(_LINK_TARGET.sub("", found or "")) >= _SHORT and not _is_run_together(found, page):
        return found
    page.root.remove(_UNSEEN)
    body = page.root.select_one("body") or page.root
    for unwanted in (_BOILERPLATE, "script"):  # a page may be all boilerplate
        part = copy.deepcopy(body).remove(unwanted)
        marked = (part.select(name) for name in ("main, [role=main]", "article"))
        part = next((hits[0] for hits in marked if len(hits) == 1 and page.text(hits[0])), part)
        if text := page.paragraphs(part):
            return part.to_markdown() if markdown and not page.is_deeper_than(_MAX_DEPTH) else text
    return found or ""


def _is_run_together(found: str, page: Markup) -> bool:
    """Return True if trafilatura gave each `article` as one line, as when it finds little."""
    articles = page.root.select("article")
    if len(list(filter(None, found.splitlines()))) > len(articles):
        return False
    blocks = (
        block for article in articles for block in page.paragraphs(article).splitlines() if block
    )
    return any(" ".join(pair) in found for pair in pairwise(blocks))


@cache
def _trafilatura() -> Any:
    for library in ("trafilatura", "htmldate", "courlan"):
        logger = logging.getLogger(library)
        logger.addHandler(logging.NullHandler())
        logger.propagate = False
    with warnings.catch_warnings(action="ignore"):  # about its own fetching, which is never used
        return import_extra("trafilatura", "articles", "Reading a page's main content")
