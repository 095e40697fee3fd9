"""WARC 1.1 records, to and from bytes."""

from base64 import b32encode
from datetime import UTC, datetime
from hashlib import sha1
from typing import NamedTuple
from uuid import UUID, uuid4

from thresher.model.capture import Exchange
from thresher.model.request import Pairs

_PROFILES = "http://netpreserve.org/warc/1.1/revisit"
END = b"\r\n\r\n"
_REFERRED_TO = {"WARC-Record-ID", "WARC-Target-URI", "WARC-Date", "WARC-Payload-Digest"}


class Record(NamedTuple):
    fields: dict[str, str]
    headers: Pairs
    payload: bytes

    def is_of(self, capture_id: bytes) -> bool:
        return self.fields.get("WARC-Record-ID") == f"<{UUID(bytes=capture_id).urn}>"

    def is_original_of(self, other: "Record") -> bool:
        named = other.fields.get("WARC-Refers-To") or other.fields.get("WARC-Record-ID")
        return self.fields.get("WARC-Record-ID") == named and self.fields.keys() >= _REFERRED_TO


def info() -> bytes:
    fields = [("Content-Type", "application/warc-fields")]
    block = b"software: thresher\r\nformat: WARC File Format 1.1\r\n"
    return _record("warcinfo", uuid4(), datetime.now(UTC).timestamp(), fields, block)


def request(exchange: Exchange, capture_id: bytes) -> bytes:
    response = exchange.response
    _, _, host, path = response.url.split("/", 3)
    head = head_of(
        f"{exchange.method} /{path} HTTP/1.1", (("Host", host), *exchange.request_headers)
    )
    fields = [
        ("WARC-Target-URI", response.url),
        ("WARC-Concurrent-To", f"<{UUID(bytes=capture_id).urn}>"),
        ("Content-Type", "application/http; msgtype=request"),
    ]
    return _record("request", uuid4(), response.fetched_at, fields, head + exchange.request_body)


def response(exchange: Exchange, capture_id: bytes) -> bytes:
    fields = [("WARC-Payload-Digest", digest(exchange.wire))]
    if exchange.file:
        fields += [("WARC-Truncated", "unspecified"), ("Thresher-File", exchange.file.segment)]
    return _answer("response", exchange, capture_id, fields, exchange.wire)


def revisit(exchange: Exchange, capture_id: bytes, original: dict[str, str]) -> bytes:
    """A response whose body is that of an earlier record."""
    fields = reference(original, exchange.response.status)
    return _answer("revisit", exchange, capture_id, fields, b"")


def reference(original: dict[str, str], status: int) -> list[tuple[str, str]]:
    """The fields by which a revisit names its original."""
    profile = "server-not-modified" if status == 304 else "identical-payload-digest"
    return [
        ("WARC-Profile", f"{_PROFILES}/{profile}"),
        ("WARC-Refers-To", original["WARC-Record-ID"]),
        ("WARC-Refers-To-Target-URI", original["WARC-Target-URI"]),
        ("WARC-Refers-To-Date", original["WARC-Date"]),
        ("WARC-Payload-Digest", original["WARC-Payload-Digest"]),
    ]


def date(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat().replace("+00:00", "Z")


def digest(data: bytes) -> str:
    return labelled(sha1(data, usedforsecurity=False).digest())


def labelled(sha1_digest: bytes) -> str:
    return "sha1:" + b32encode(sha1_digest).decode()


def parse(data: bytes) -> Record:
    """Raises ValueError for a record that is torn or damaged."""
    warc_head, _, block = data.partition(END)
    first, *lines = warc_head.decode().split("\r\n")
    fields = dict(_pairs(lines))
    if first != "WARC/1.1" or fields.get("Content-Length") != str(len(block) - len(END)):
        raise ValueError("the record is cut short")
    block = block[: -len(END)]
    if digest(block) != fields.get("WARC-Block-Digest"):
        raise ValueError("the record does not match its digest")
    head, _, payload = block.partition(END)
    return Record(fields, _pairs(head.decode().split("\r\n")[1:]), payload)


def _answer(
    type: str, exchange: Exchange, capture_id: bytes, fields: list[tuple[str, str]], payload: bytes
) -> bytes:
    answer = exchange.response
    fields = [
        ("WARC-Target-URI", answer.url),
        *fields,
        *([("Thresher-Level", exchange.level)] if exchange.level != "http" else []),
        ("Content-Type", "application/http; msgtype=response"),
    ]
    block = head_of(exchange.status_line, answer.headers) + payload
    return _record(type, UUID(bytes=capture_id), answer.fetched_at, fields, block)


def _record(type: str, id: UUID, at: float, fields: list[tuple[str, str]], block: bytes) -> bytes:
    own = (("WARC-Type", type), ("WARC-Record-ID", f"<{id.urn}>"), ("WARC-Date", date(at)))
    of_block = (("WARC-Block-Digest", digest(block)), ("Content-Length", str(len(block))))
    head = head_of("WARC/1.1", (*own, *fields, *of_block))
    return b"".join((head, block, END))


def head_of(first_line: str, headers: Pairs) -> bytes:
    return (
        "\r\n".join([first_line, *(f"{name}: {value}" for name, value in headers)]).encode() + END
    )


def _pairs(lines: list[str]) -> Pairs:
    return tuple((name, value) for name, _, value in (line.partition(": ") for line in lines))
