"""A site's response: as it is extracted, as it is archived, and as the database refers to it."""

from html import escape

import msgspec

from thresher.model.request import Pairs

GONE = (404, 410)
THROTTLING = (429, 503)  # the host asks to be left alone for a while
TEMPORARY_REDIRECTS, PERMANENT_REDIRECTS = (302, 303, 307), (301, 308)
REDIRECTS = (*PERMANENT_REDIRECTS, *TEMPORARY_REDIRECTS)

SIGNED_OUT = "Thresher-Signed-Out"  # a header: the request had no cookie of the login's
UNFRAMED = "Thresher-Unframed"  # a header: only the end of the connection ended the body
# What a browser learnt of a page goes into its capture, so that a replay needs no browser.
UNFINISHED = "Thresher-Unfinished"  # a header: why the page has more rows than it shows
NOTE = "Thresher-Note"  # a header: what may explain a page that is not whole
DECODED = "Thresher-Decoded"  # a header: a browser decoded the page, and its bytes are lost
SCREENSHOT = "screenshot:"  # before a page's URL: the capture is a picture of a step that failed
RESPONSE = "data-thresher-response"  # the attribute of a script that holds a response's JSON


class Response(msgspec.Struct, frozen=True):
    """A response as extraction sees it. `body` has its Content-Encoding undone."""

    url: str
    status: int
    headers: Pairs
    body: bytes
    fetched_at: float

    def header(self, name: str) -> str | None:
        """Return the value of the first header with this lower-case name."""
        for key, value in self.headers:
            if key.lower() == name:
                return value
        return None

    def header_values(self, name: str) -> list[str]:
        """Return the values of all headers with this lower-case name."""
        return [value for key, value in self.headers if key.lower() == name]


class ArchiveRange(msgspec.Struct, frozen=True):
    """The bytes of an archive segment that hold one record, or one downloaded file."""

    segment: str
    offset: int
    length: int


class Exchange(msgspec.Struct, frozen=True):
    """A request and its response as they may be archived: no secret, credential or cookie."""

    method: str
    request_headers: Pairs
    request_body: bytes
    response: Response
    status_line: str
    wire: bytes  # the body before it was decoded
    file: ArchiveRange | None = None  # in place of a body, for a download
    level: str = "http"

    def with_header(self, name: str, value: str) -> "Exchange":
        """Return a copy whose response has one more header."""
        headers = (*self.response.headers, (name, value))
        response = msgspec.structs.replace(self.response, headers=headers)
        return msgspec.structs.replace(self, response=response)


class Capture(msgspec.Struct, frozen=True):
    """One archived response. An unchanged body lies in the record of an earlier capture."""

    id: bytes
    url: str
    status: int
    fetched_at: float
    body_digest: bytes
    etag: str | None = None
    last_modified: str | None = None
    record: ArchiveRange | None = None  # None where the page says noarchive
    body: ArchiveRange | None = None
    level: str = "http"

    @property
    def is_screenshot(self) -> bool:
        """Whether it is a picture of a page, and not a response."""
        return self.url.startswith(SCREENSHOT)

    @property
    def has_own_body(self) -> bool:
        """Whether the body is in this capture's own record, and not in an earlier one's."""
        return self.record is not None and self.record == self.body


def with_responses(html: bytes, responses: Pairs) -> bytes:
    """Append the JSON that a page's scripts fetched to its HTML, as script elements."""
    # In JSON a "<" stands only within a string, where its escape means the same.
    texts = ((escape(url), text.replace("<", "\\u003c")) for url, text in responses)
    scripts = (f'<script type="application/json" {RESPONSE}="{u}">{t}</script>' for u, t in texts)
    return html + "".join(scripts).encode(errors="replace")
