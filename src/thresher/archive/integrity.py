"""Verify that a record is as it was written. Its digest covers the block, but not the fields."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from thresher.archive import warc
from thresher.archive.captures import Archive, MissingCapture
from thresher.archive.downloads import is_download
from thresher.model.capture import ArchiveRange, Capture
from thresher.model.secrets import PLACEHOLDER

Read = Callable[[int, int], bytes]  # an offset and a length in one segment

_LONGEST_HEAD = 16_384  # a URL has at most half of that
_LENGTH = re.compile(rb"\r\nContent-Length: (\d{1,12})\r\n\r\n")


class VerifiedRecord(NamedTuple):
    """A response or revisit record that has passed, with its bytes and its request's."""

    record: warc.Record
    answer: bytes
    request: bytes  # the record that follows it; empty after a brief revisit


def read_verified(
    archive: Archive, read: Read, location: ArchiveRange, capture: Capture | None
) -> VerifiedRecord:
    """Read a record and its request, and compare them with the capture. Raises ValueError.

    `capture` is None for a record that is kept only for its body.
    """
    answer = read(location.offset, location.length)
    record = _parse(answer)
    _expect(record, {"Content-Type": "application/http; msgtype=response"})
    if record.fields.get("WARC-Type") != "revisit":
        digest = warc.digest(record.payload)
        _expect(record, {"WARC-Type": "response", "WARC-Payload-Digest": digest})
    if capture:
        _compare(archive, record, capture)
    elif not record.is_original_of(record):
        raise ValueError("the record lacks a field")
    request = b"" if record.is_brief else _request_at(read, location.offset + location.length)
    return VerifiedRecord(record, answer, request)


def _compare(archive: Archive, record: warc.Record, capture: Capture) -> None:
    own = {
        "WARC-Record-ID": warc.urn(capture.id),
        "WARC-Date": warc.date(capture.fetched_at),
        "Thresher-Level": None if capture.level == "http" else capture.level,
    }
    _expect(record, own)
    if not _is_same_url(record.fields.get("WARC-Target-URI", ""), capture.url):
        raise ValueError("the record's WARC-Target-URI is wrong")
    if capture.body and is_download(capture.body):
        if record.fields["WARC-Type"] == "response":
            name = capture.body.segment
            _expect(record, {"WARC-Truncated": "unspecified", "Thresher-File": name})
    elif capture.body and capture.body != capture.record:
        with suppress(MissingCapture, KeyError):  # which the original's own check reports
            original = archive.record_at(capture.body).fields
            reference = warc.revisit_fields(original, capture.status)
            _expect(record, dict(reference[:2] if record.is_brief else reference))


def _is_same_url(archived: str, known: str) -> bool:
    """Compare URLs, where the known one may have a variable for a credential that 0.1 archived."""
    if archived == known:
        return True
    return bool(re.fullmatch("[^&]+".join(map(re.escape, PLACEHOLDER.split(known)[::2])), archived))


def _request_at(read: Read, start: int) -> bytes:
    data = read(start, _LONGEST_HEAD)
    if not (found := _LENGTH.search(data)):
        raise ValueError("its request is cut short")
    size = found.end() + int(found[1]) + len(warc.END)
    data = data[:size] if size <= len(data) else read(start, size)
    _expect(_parse(data), {"WARC-Type": "request"})
    return data


def _parse(data: bytes) -> warc.Record:
    if not data.endswith(warc.END):
        raise ValueError("the record is cut short")
    try:
        return warc.parse(data)
    except UnicodeDecodeError:
        raise ValueError("the record's fields are not text") from None


def _expect(record: warc.Record, fields: dict[str, str | None]) -> None:
    for name, value in fields.items():
        if record.fields.get(name) != value:
            raise ValueError(f"the record's {name} is wrong")
