"""An archived response in a form that is safe to show: no script, no request, no way out.

The headers stop scripts, loads, forms and refreshes. They do not stop a browser from connecting
ahead of time, nor from following a link, so the markup also loses every address.
"""

from contextlib import suppress
from typing import NamedTuple

import msgspec
from turbohtml.clean import DEFAULT_CSS_PROPERTIES, OnDisallowed, Policy, Sanitizer

from thresher.console import highlight
from thresher.console.highlight import Highlight
from thresher.extract.document import Document
from thresher.model.capture import Response
from thresher.source.source import Source

HEADERS = {
    "Content-Security-Policy": (
        "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "Referrer-Policy": "no-referrer",
}
LARGEST = 5_000_000  # bytes

_IMAGES = {b"\x89PNG": "image/png", b"GIF8": "image/gif", b"\xff\xd8\xff": "image/jpeg"}
_TAGS = """a abbr address article aside b bdi bdo blockquote br button caption center cite code col
    colgroup dd del details dfn div dl dt em fieldset figcaption figure font footer h1 h2 h3 h4 h5
    h6 header hgroup hr i img input ins kbd label legend li main mark nav ol optgroup option p pre q
    rp rt ruby s samp section select small span strong style sub summary sup table tbody td textarea
    tfoot th thead time tr tt u ul var wbr"""
_ATTRIBUTES = """align alt checked class colspan dir height hidden id lang open placeholder rowspan
    selected start style title type value width"""
_STYLES = """align-items background border border-bottom border-left border-radius border-right
    border-top box-sizing flex flex-direction flex-wrap gap grid-template-columns justify-content
    list-style margin margin-bottom margin-left margin-right margin-top max-width min-width padding
    padding-bottom padding-left padding-right padding-top text-transform"""
_UNSHOWN = "script title template iframe noembed noframes svg"
_SANITIZER = Sanitizer(
    Policy(
        tags=frozenset(_TAGS.split()),
        attributes={"*": frozenset(_ATTRIBUTES.split())},
        css_properties=DEFAULT_CSS_PROPERTIES | frozenset(_STYLES.split()),
        on_disallowed_tag=OnDisallowed.STRIP,
        remove_with_content=frozenset(_UNSHOWN.split()),
    )
)
_START = (
    '<!doctype html><meta name="viewport" content="width=device-width"><title>Archived page</title>'
    "<style>html{background:#fff;color:#111;font-family:system-ui,sans-serif}"
    f"a{{color:#1a4fb4;text-decoration:underline}}{highlight.STYLE}</style>"
)
_AS_TEXT = '<pre style="white-space:pre-wrap;overflow-wrap:anywhere">{}</pre>'


class SafeBody(NamedTuple):
    """A body that a browser may be given, and its media type."""

    body: bytes
    media_type: str = "text/plain; charset=utf-8"


def make_safe(
    response: Response, source: Source | None = None, wanted: Highlight | None = None
) -> SafeBody:
    """Make a response safe to show: HTML is cleaned, a picture stays, and all else is text.

    That goes for SVG and XML too.
    """
    body, document = response.body, Document(response, source=source)
    if len(body) > LARGEST:
        return SafeBody(f"At {len(body):,} bytes, this is too large to show. Download it.".encode())
    if image := next((kind for start, kind in _IMAGES.items() if body.startswith(start)), None):
        return SafeBody(body, image)
    if document.format == "binary":
        return SafeBody(f"This is a file of {len(body):,} bytes, not a page. Download it.".encode())
    if _is_a_page(document):
        if wanted:
            highlight.mark_in_page(document.markup.root, wanted)
        page = _SANITIZER.sanitize(document.markup.root.html)
    elif wanted:
        page = _AS_TEXT.format(highlight.marked_text(_laid_out(document), wanted))
    else:
        return SafeBody(document.text.encode(errors="replace"))
    return SafeBody((_START + page).encode(errors="replace"), "text/html; charset=utf-8")


def _is_a_page(document: Document) -> bool:
    if document.format != "html" or document.media_type == "text/plain" or document.holds_json:
        return False
    return "html" in document.media_type or document.text.lstrip().startswith("<")


def _laid_out(document: Document) -> str:
    """Return the text, which for JSON has a line for each value."""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        if document.holds_json:
            return msgspec.json.format(document.text, indent=2)
    return document.text
