"""Parse the HTTP messages in another tool's WARC records.

Some tools keep the bytes as they were sent. Others decode the body, and keep the headers as sent.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, NamedTuple

from thresher.archive import foreign_warc, object_store
from thresher.fetch.responses import decode_header
from thresher.model import compression
from thresher.model.request import Pairs
from thresher.source.credential_names import (
    is_archivable_request_header,
    is_imported_credential_header,
)

_CHUNK_SIZE = re.compile(rb"([0-9a-fA-F]{1,15})[ \t]*(;[^\r\n]*)?\r?\n")
_STATUS = re.compile(r"HTTP/[\d.]+ +([1-9]\d\d)(?: +(.*))?", re.ASCII)
_LONGEST_REQUEST = 1 << 20


class SkipRecord(Exception):
    """A record is not imported. The message is the reason that the report counts it under."""


class SentRequest(NamedTuple):
    """What a request record holds, less any header that could be a credential."""

    method: str = "GET"
    headers: Pairs = ()
    body: bytes = b""


class ResponseHead(NamedTuple):
    """A response's status line and headers."""

    status: int
    reason: str
    headers: Pairs

    def value(self, name: str) -> str:
        """Return a header's values joined by commas. `name` is in lower case."""
        return ",".join(value for key, value in self.headers if key.lower() == name)

    def without(self, *names: str) -> Pairs:
        """Return the headers but for those named, in lower case."""
        return tuple(pair for pair in self.headers if pair[0].lower() not in names)


def read_request(block: IO[bytes]) -> SentRequest:
    """Parse a request record's block."""
    first, *lines = foreign_warc.head_lines(block) or _all_lines(block) or [b"GET"]
    headers = [pair for pair in _headers(lines) if is_archivable_request_header(pair[0])]
    method = foreign_warc.text_of(first).partition(" ")[0].upper()
    return SentRequest(method, tuple(headers), block.read(_LONGEST_REQUEST))


def read_head(block: IO[bytes]) -> ResponseHead:
    """Parse a response's head, and leave the block at its body. Raises SkipRecord."""
    while True:
        first, *lines = foreign_warc.head_lines(block) or _all_lines(block) or [b""]
        if not (found := _STATUS.fullmatch(foreign_warc.text_of(first))):
            raise SkipRecord("not an HTTP response")
        if int(found[1]) >= 200:  # else the real one follows
            kept = (
                (name, value)
                for name, value in _headers(lines)
                if not is_imported_credential_header(name)
            )
            return ResponseHead(int(found[1]), found[2] or "", tuple(kept))
        if found[1] == "101" or not block.read(1):
            raise SkipRecord("not an HTTP response")
        block.seek(-1, 1)


def _all_lines(block: IO[bytes]) -> list[bytes]:
    """Return the lines of a message that ends with its last header, as some revisits do."""
    block.seek(0)
    return block.read(_LONGEST_REQUEST).strip().splitlines()


def _headers(lines: list[bytes]) -> Pairs:
    return tuple(decode_header(name, value) for name, value in foreign_warc.pairs(lines))


def read_payload(block: IO[bytes], head: ResponseHead) -> Iterator[bytes]:
    """Yield the body without any chunked framing. Raises SkipRecord if it is cut short."""
    start = block.tell()
    is_framed = _CHUNK_SIZE.fullmatch(block.readline(200))
    size = block.seek(0, 2) - start
    block.seek(start)
    if "chunked" in head.value("transfer-encoding").lower():
        return _unchunked(block) if is_framed else object_store.chunks_of(block)
    stated = head.value("content-length")
    is_plain = head.status in range(200, 300) and not head.value("content-encoding")
    if is_plain and re.fullmatch("[0-9]{1,18}", stated) and int(stated) > size:
        raise SkipRecord(foreign_warc.TORN)
    return object_store.chunks_of(block)


def _unchunked(block: IO[bytes]) -> Iterator[bytes]:
    while found := _CHUNK_SIZE.fullmatch(block.readline(4096)):
        if not (left := int(found[1], 16)):
            return
        while left and (chunk := block.read(min(left, 1 << 20))):
            left -= len(chunk)
            yield chunk
        if left or block.readline(2).strip():
            break
    raise SkipRecord(foreign_warc.TORN)


def decode_body(head: ResponseHead, wire: bytes, cap: int) -> tuple[Pairs, bytes]:
    """Return the headers that are true of these bytes, and the decoded body. Raises SkipRecord."""
    coding = head.value("content-encoding").lower()
    try:
        return head.headers, compression.decompress(wire, coding, cap)
    except compression.TooLarge:
        raise SkipRecord("too large") from None
    except compression.BadCoding:
        # A browser gives the body already decoded, under the headers that it came with.
        if not ("gzip" in coding and not wire.startswith(b"\x1f\x8b")) and not _is_text(wire):
            raise SkipRecord("a body that cannot be decoded") from None
    return head.without("content-encoding"), wire


def _is_text(data: bytes) -> bool:
    with suppress(UnicodeDecodeError):
        return "\0" not in data.decode()
    return False
