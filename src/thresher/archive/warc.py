"""Build and parse the WARC 1.1 records that thresher itself writes."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import lru_cache
from hashlib import sha1
from itertools import product
from string import ascii_uppercase
from typing import NamedTuple

import msgspec

from thresher.model.capture import Capture, Exchange
from thresher.model.ids import timed_id
from thresher.model.request import Pairs

_PROFILES = "http://netpreserve.org/warc/1.1/revisit"
END = b"\r\n\r\n"
_BASE_32_PAIRS = ["".join(pair) for pair in product(ascii_uppercase + "234567", repeat=2)]
_NEVER_NEWS = ("date", "server", "connection", "keep-alive", "content-length")
_DETAILS = {"WARC-Refers-To-Target-URI", "WARC-Refers-To-Date", "WARC-Payload-Digest"}
_REFERRED_TO = {"WARC-Record-ID", "WARC-Target-URI", "WARC-Date", "WARC-Payload-Digest"}


class Record(NamedTuple):
    """A parsed record: its WARC fields, then the headers and payload of its HTTP message."""

    fields: dict[str, str]
    headers: Pairs
    payload: bytes

    def is_of(self, capture_id: bytes) -> bool:
        """Return True if this is that capture's own record."""
        return self.fields.get("WARC-Record-ID") == urn(capture_id)

    @property
    def is_brief(self) -> bool:
        """Whether it is the short record of a 304, which `unmodified` builds."""
        is_304 = self.fields.get("WARC-Profile") == _profile(304)
        return is_304 and _DETAILS.isdisjoint(self.fields)

    def is_original_of(self, other: "Record") -> bool:
        """Return True if this record holds the other's body. It may be the same record."""
        named = other.fields.get("WARC-Refers-To") or other.fields.get("WARC-Record-ID")
        return self.fields.get("WARC-Record-ID") == named and self.fields.keys() >= _REFERRED_TO


def info() -> bytes:
    """Build the warcinfo record that opens a segment."""
    fields = "Content-Type: application/warc-fields\r\n"
    block = b"software: thresher\r\nformat: WARC File Format 1.1\r\n"
    return _record("warcinfo", timed_id(now := time.time()), now, fields, block)


def request(exchange: Exchange, capture_id: bytes) -> bytes:
    """Build the request record that follows a capture's response."""
    url, at = exchange.response.url, exchange.response.fetched_at
    _, _, host, path = url.split("/", 3)
    head = http_head(
        f"{exchange.method} /{path} HTTP/1.1", (("Host", host), *exchange.request_headers)
    )
    fields = (
        f"WARC-Target-URI: {url}\r\nWARC-Concurrent-To: {urn(capture_id)}\r\n"
        "Content-Type: application/http; msgtype=request\r\n"
    )
    return _record("request", timed_id(at), at, fields, head + exchange.request_body)


def response(exchange: Exchange, capture_id: bytes) -> bytes:
    """Build a response record. That of a download names its file, and has no payload."""
    fields = [("WARC-Payload-Digest", digest(exchange.wire))]
    if exchange.file:
        fields += [("WARC-Truncated", "unspecified"), ("Thresher-File", exchange.file.segment)]
    return _answer("response", exchange, capture_id, fields, exchange.wire)


def revisit(exchange: Exchange, capture_id: bytes, original: dict[str, str]) -> bytes:
    """Build the record of a response whose body is that of an earlier record."""
    fields = revisit_fields(original, exchange.response.status)
    return _answer("revisit", exchange, capture_id, fields, b"")


def unmodified(exchange: Exchange, capture_id: bytes, previous: Capture, original_id: str) -> bytes:
    """Build the short record of a 304, with only its new headers. No request follows it.

    A source that is checked often has little else in its archive, and this is a third of the size.
    """
    known = (("etag", previous.etag), ("last-modified", previous.last_modified))
    news = tuple(
        (name, value)
        for name, value in exchange.response.headers
        if name.lower() not in _NEVER_NEWS and (name.lower(), value) not in known
    )
    response = msgspec.structs.replace(exchange.response, headers=news)
    fields = [("WARC-Profile", _profile(304)), ("WARC-Refers-To", original_id)]
    brief = msgspec.structs.replace(exchange, response=response)
    return _answer("revisit", brief, capture_id, fields, b"")


def revisit_fields(original: dict[str, str], status: int) -> list[tuple[str, str]]:
    """Return the fields by which a revisit names its original."""
    return [
        ("WARC-Profile", _profile(status)),
        ("WARC-Refers-To", original["WARC-Record-ID"]),
        ("WARC-Refers-To-Target-URI", original["WARC-Target-URI"]),
        ("WARC-Refers-To-Date", original["WARC-Date"]),
        ("WARC-Payload-Digest", original["WARC-Payload-Digest"]),
    ]


def _profile(status: int) -> str:
    return f"{_PROFILES}/{'server-not-modified' if status == 304 else 'identical-payload-digest'}"


def urn(id: bytes) -> str:
    """Format a capture's id as a WARC-Record-ID."""
    digits = id.hex()
    return f"<urn:uuid:{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}>"


@lru_cache(maxsize=1)  # a request has the date of its answer
def date(at: float) -> str:
    """Format a time as a WARC-Date."""
    return datetime.fromtimestamp(at, UTC).isoformat().replace("+00:00", "Z")


def digest(data: bytes) -> str:
    """Return the SHA-1 of the data, as WARC's digest fields write it."""
    return format_digest(sha1(data, usedforsecurity=False).digest())


def format_digest(sha1_digest: bytes) -> str:
    """Format a SHA-1 as `sha1:` and base 32. `base64` would take longer than the hashing."""
    number = int.from_bytes(sha1_digest)
    return "sha1:" + "".join([_BASE_32_PAIRS[number >> at & 1023] for at in range(150, -1, -10)])


def parse(data: bytes) -> Record:
    """Parse one record. Raises ValueError if it is torn or damaged."""
    start = data.find(END)
    first, *lines = data[: max(start, 0)].decode().split("\r\n")
    fields, block = dict(_pairs(lines)), data[start + len(END) : -len(END)]
    size = len(data) - start - 2 * len(END)
    if first != "WARC/1.1" or fields.get("Content-Length") != str(size):
        raise ValueError("the record is cut short")
    if digest(block) != fields.get("WARC-Block-Digest"):
        raise ValueError("the record does not match its digest")
    head, _, payload = block.partition(END)
    return Record(fields, _pairs(head.decode().split("\r\n")[1:]), payload)


def _answer(
    type: str, exchange: Exchange, capture_id: bytes, own: list[tuple[str, str]], payload: bytes
) -> bytes:
    answer = exchange.response
    level = f"Thresher-Level: {exchange.level}\r\n" if exchange.level != "http" else ""
    fields = (
        f"WARC-Target-URI: {answer.url}\r\n{_lines(own)}{level}"
        "Content-Type: application/http; msgtype=response\r\n"
    )
    block = http_head(exchange.status_line, answer.headers) + payload
    return _record(type, capture_id, answer.fetched_at, fields, block)


def _record(type: str, id: bytes, at: float, fields: str, block: bytes) -> bytes:
    head = (
        f"WARC/1.1\r\nWARC-Type: {type}\r\nWARC-Record-ID: {urn(id)}\r\nWARC-Date: {date(at)}\r\n"
        f"{fields}WARC-Block-Digest: {digest(block)}\r\nContent-Length: {len(block)}\r\n\r\n"
    )
    return b"".join((head.encode(), block, END))


def http_head(first_line: str, headers: Pairs) -> bytes:
    """Build the head of an HTTP message, with its closing blank line."""
    return f"{first_line}\r\n{_lines(headers)}\r\n".encode()


def _lines(pairs: Iterable[tuple[str, str]]) -> str:
    return "".join([f"{name}: {value}\r\n" for name, value in pairs])


def _pairs(lines: list[str]) -> Pairs:
    return tuple([line.partition(": ")[::2] for line in lines])
