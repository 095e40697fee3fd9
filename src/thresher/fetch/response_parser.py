"""Reads the HTTP/1 responses that a browser reads, which aiohttp's strict parser would refuse.

An irregular head is rewritten before the parser sees it. A page that is seen to run past its stated
length is refused, where a browser would cut it.
"""

import re
from typing import Any

from aiohttp import ClientPayloadError
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError

from thresher.fetch import failures
from thresher.fetch.failures import FetchError
from thresher.model import limits
from thresher.model.reasons import FailureKind

_TOKEN = rb"[\w!#$%&'*+.^`|~-]+"
_NAME = re.compile(_TOKEN)
_END_OF_HEAD = re.compile(rb"\n\r?\n")
_REGULAR = re.compile(rb"HTTP/1\.[01] [1-9]\d\d(?: [ -~]*)?\r\n(?:%b:[ -~]*\r\n)*\r\n" % _TOKEN)
_FRAMING = re.compile(rb"\n(content-length|transfer-encoding): *([^\r]*)")
_START = re.compile(rb"\s*+.{0,4}?HTTP", re.IGNORECASE | re.DOTALL)
_STATUS = re.compile(rb"(/1\.0)?\S*+ *+([1-9]\d\d)?(?!\d)(.*)")
_CONTROLS = re.compile(rb"[\0-\x08\x0a-\x1f\x7f]")
_CHUNK_SIZE = re.compile(rb"[0-9a-fA-F]{1,15}")
_LAST_BYTES_KEPT = 64
_BLANK = b" \t\r\n\0"
_MAX_DIGITS = 18
_PARSER_LIMITS = dict.fromkeys(
    ("max_line_size", "max_field_size", "max_headers"), limits.HEADER_BYTES
)
_TRY_A_BROWSER = failures.irregular_http_reason("browser")
_ENOUGH_TO_TELL = re.compile(rb"\s*+.{8}", re.DOTALL)  # whether a reply starts as HTTP does


class LenientResponseHandler(ResponseHandler):
    """aiohttp's protocol for one connection, which mends what it receives.

    aiohttp has no hook before its parser, so this uses its private `_parser`, `_payload` and
    `_skip_payload`.
    """

    _head: bytearray | None = None  # what has come of a head that is awaited
    _left: int | None = None  # of a body that states its length
    _ends_at_close = False
    _is_page = False  # and not an error or a redirect
    _last_bytes = b""  # the last bytes so far of a body that states its length
    _chunks: "_ChunkNormalizer | None" = None

    def set_response_params(self, **params: Any) -> None:
        self._head, self._left, self._ends_at_close = bytearray(), None, False
        self._last_bytes, self._chunks = b"", None
        params |= _PARSER_LIMITS
        super().set_response_params(**params)

    def data_received(self, data: bytes) -> None:
        try:
            while self._head is not None and data:
                data = self._take_head(self._head, data)
                if not data:
                    return
            data = self._chunks.normalize(data) if self._chunks else self._within_length(data)
            super().data_received(data)
        except FetchError as error:
            self._fail_the_body(error)
            self.set_exception(error)
            self._head = self._parser = None
            if self.transport:
                self.transport.abort()

    def set_exception(self, exc: BaseException, *cause: BaseException) -> None:
        if isinstance(exc, HttpProcessingError):  # of odd chunks, which the reader is never told
            self._fail_the_body(FetchError.of(FailureKind.IRREGULAR_HTTP, _TRY_A_BROWSER))
        super().set_exception(exc, *cause)

    def connection_lost(self, exc: BaseException | None) -> None:
        if exc and self._ends_at_close:
            self._fail_the_body(ClientPayloadError(f"the connection broke: {exc!r}"))
        super().connection_lost(exc)

    def _fail_the_body(self, error: Exception) -> None:
        if self._payload is not None and not self._payload.is_eof():
            self._payload.set_exception(error)
            self._parser = None  # which would take the end of the connection for the body's

    def _take_head(self, so_far: bytearray, data: bytes) -> bytes:
        """Pass on a head once it is whole, and return what follows it."""
        searched = max(len(so_far) - 2, 0)
        so_far += data
        start = _START.match(so_far)
        end = start and _END_OF_HEAD.search(so_far, max(searched, start.end()))
        if (end.end() if end else len(so_far)) > limits.HEADER_BYTES:
            raise FetchError.of(FailureKind.LONG_HEADERS)
        if not start and _ENOUGH_TO_TELL.match(so_far):
            raise FetchError.of(FailureKind.NOT_HTTP)
        if not (start and end):
            return b""
        head, rest = bytes(so_far[: end.end()]), bytes(so_far[end.end() :])
        framing = _FRAMING.findall(head.lower())
        if not (_REGULAR.fullmatch(head) and _has_regular_framing(framing)):
            head = normalize_head(head)
            framing = _FRAMING.findall(head.lower())
        status = int(head[9:12])
        if status < 200 and status != 101:
            so_far.clear()
            return rest
        self._head, self._ends_at_close, self._is_page = None, not framing, status < 300
        if self._skip_payload or status in (204, 304):
            self._left = 0
        elif framing and framing[0][1].isdigit():
            self._left = int(framing[0][1])
        elif framing:
            self._chunks = _ChunkNormalizer()
        super().data_received(head)
        return rest

    def _within_length(self, data: bytes) -> bytes:
        """Drop what follows a body, unless it may be the rest of it."""
        if self._left is None:
            return data
        data, surplus = data[: self._left], data[self._left :]
        self._left -= len(data)
        self._last_bytes = (self._last_bytes + data[-_LAST_BYTES_KEPT:])[-_LAST_BYTES_KEPT:]
        if surplus:
            self.force_close()
            is_whole = self._last_bytes.rstrip().lower().endswith(b"</html>")
            if self._is_page and data and surplus.strip(_BLANK) and not is_whole:
                raise FetchError.of(FailureKind.PAST_ITS_LENGTH)
        return data


class _ChunkNormalizer:
    """Ends each line around the chunks with CRLF, if the first ends with a bare line feed."""

    def __init__(self) -> None:
        self._line, self._left = b"", 0  # of the chunk under way
        self._is_bare: bool | None = None

    def normalize(self, data: bytes) -> bytes:
        pieces, data, at = [], self._line + data, 0
        while self._is_bare is not False and (end := data.find(b"\n", at + self._left)) >= 0:
            line = data[at + self._left : end]
            self._is_bare = self._is_bare or not line.endswith(b"\r")
            pieces += [data[at : at + self._left], line.removesuffix(b"\r"), b"\r\n"]
            size = _CHUNK_SIZE.match(line)
            self._left, at = int(size[0], 16) if size else 0, end + 1
        whole = len(data) if self._is_bare is False else min(at + self._left, len(data))
        self._line, self._left = data[whole:], self._left - (whole - at)
        if len(self._line) > limits.HEADER_BYTES:
            raise FetchError.of(FailureKind.LONG_HEADERS)
        return b"".join([*pieces, data[at:whole]])


def _has_regular_framing(framing: list[tuple[bytes, bytes]]) -> bool:
    if len(framing) != 1:
        return not framing
    name, value = framing[0]
    is_a_length = value.isdigit() and len(value) <= _MAX_DIGITS
    return is_a_length if name == b"content-length" else value == b"chunked"


def normalize_head(head: bytes) -> bytes:
    """Rewrite a reply's head as the standard would have it. Raises FetchError."""
    if not (start := _START.match(head)):
        raise FetchError.of(FailureKind.NOT_HTTP)
    unfolded = re.sub(rb"\r?\n[ \t]+", b" ", head[start.end() :])
    first, *lines = (_CONTROLS.sub(b" ", line) for line in re.split(rb"[\r\n]+", unfolded))
    if not (status := _STATUS.match(first.replace(b"\t", b" "))):
        raise FetchError.of(FailureKind.NOT_HTTP)
    kept = [b"HTTP%b %b %b" % (status[1] or b"/1.1", status[2] or b"200", status[3].strip())]
    framing: dict[bytes, set[bytes]] = {b"content-length": set(), b"transfer-encoding": set()}
    for line in lines:
        name, colon, value = (part.strip() for part in line.partition(b":"))
        if name.lower() in framing:
            framing[name.lower()] |= {item.strip() for item in value.lower().split(b",")}
        elif colon and _NAME.fullmatch(name):
            kept.append(b"%b: %b" % (name, value))
    # One that is too large for the parser stays too large for any body.
    numbers = (text.lstrip(b"0") or b"0" for text in framing[b"content-length"] if text.isdigit())
    lengths = {int(text[:_MAX_DIGITS]) for text in numbers}
    if b"chunked" in framing[b"transfer-encoding"]:
        kept.append(b"Transfer-Encoding: chunked")
    elif len(lengths) > 1:
        raise FetchError.of(FailureKind.TWO_LENGTHS)
    else:
        kept += [b"Content-Length: %d" % length for length in lengths]
    return b"\r\n".join([*kept, b"", b""])
