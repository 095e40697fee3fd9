"""What a browser learnt of a page, written into its capture so that a replay needs no browser."""

from html import escape

from thresher.model.request import Pairs

UNFINISHED = "Thresher-Unfinished"  # a header: why the page has more rows than it shows
NOTE = "Thresher-Note"  # a header: what may explain a page that is not whole
DECODED = "Thresher-Decoded"  # a header: a browser decoded the page, and its bytes are lost
RESPONSE = "data-thresher-response"  # the attribute of a script that holds a response's JSON

BLOCKED, NOT_RENDERED = "blocked: ", "not rendered: "


def with_responses(html: bytes, responses: Pairs) -> bytes:
    # In JSON a "<" stands only within a string, where its escape means the same.
    texts = ((escape(url), text.replace("<", "\\u003c")) for url, text in responses)
    scripts = (f'<script type="application/json" {RESPONSE}="{u}">{t}</script>' for u, t in texts)
    return html + "".join(scripts).encode(errors="replace")


def is_block(reason: str) -> bool:
    """Whether a page failed because the site keeps bots out."""
    return reason.startswith((BLOCKED, "HTTP 403"))
