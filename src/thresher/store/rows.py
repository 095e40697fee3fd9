"""Convert the model's values to columns, and rows back to values."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec
from isal import isal_zlib

from thresher.model import jsontext
from thresher.model.capture import ArchiveRange, Capture
from thresher.model.extraction import DeadLetter, Flaw, Link, Paging, Reading
from thresher.model.job import Job, JobMeta, PageState
from thresher.model.request import Request
from thresher.store.schema import captures, extractions

CAPTURE_COLUMNS = tuple(column.label(f"capture_{column.name}") for column in captures.c)
READING_COLUMNS = tuple(column.label(f"reading_{column.name}") for column in extractions.c)

_MANY_LINKS_BYTES = 8_000
_NO_META = JobMeta()
_meta = msgspec.json.Decoder(JobMeta)
_paging = msgspec.json.Decoder(Paging)
_flaw = msgspec.json.Decoder(Flaw)
_links = msgspec.msgpack.Decoder(tuple[Link, ...])
_letters = msgspec.json.Decoder(tuple[DeadLetter, ...], float_hook=Decimal)
_letter = msgspec.json.Decoder(DeadLetter, float_hook=Decimal)


def request_columns(request: Request) -> dict[str, Any]:
    """Return the `url` and `request` columns. A plain GET needs only its URL."""
    return {"url": request.url, "request": None if request.is_plain else jsontext.dumps(request)}


def to_request(row: Any) -> Request:
    """Read the request of a row of jobs or pages."""
    return msgspec.json.decode(row.request, type=Request) if row.request else Request(row.url)


def to_job(row: Any, known: PageState | None = None, previous: Capture | None = None) -> Job:
    """Read a row of jobs, given what is known of its page."""
    return Job(
        row.page,
        row.page_kind,
        to_request(row),
        row.kind,
        row.priority,
        row.depth,
        row.parent_id,
        row.flow_id,
        _meta.decode(row.trail) if row.trail else _NO_META,
        row.context or "",
        row.level,
        row.refusal,
        id=row.id,
        paid_failures=row.paid_failures or 0,
        attempts=row.attempts,
        crashes=row.crashes,
        fetched_as=row.fetched_as,
        known=known,
        previous=previous,
    )


def meta_column(meta: JobMeta) -> str | None:
    """Return a job's metadata as the `trail` column, which is null for the default."""
    return None if meta == _NO_META else jsontext.dumps(meta)


def capture_columns(capture: Capture) -> dict[str, Any]:
    """Return a capture as a row, but for its source and its run."""
    record, body = capture.record, capture.body
    return {
        "id": capture.id,
        "url": capture.url,
        "status": capture.status,
        "fetched_at": capture.fetched_at,
        "body_digest": capture.body_digest,
        "etag": capture.etag,
        "last_modified": capture.last_modified,
        "segment": record and record.segment,
        "start": record and record.offset,
        "length": record and record.length,
        "body_segment": body and body.segment,
        "body_start": body and body.offset,
        "body_length": body and body.length,
        "level": None if capture.level == "http" else capture.level,
    }


def to_capture(row: Any) -> Capture | None:
    """Read the CAPTURE_COLUMNS of a row. Return None if an outer join found no capture."""
    if row.capture_id is None:
        return None
    record = ArchiveRange(row.capture_segment, row.capture_start, row.capture_length)
    body = ArchiveRange(row.capture_body_segment, row.capture_body_start, row.capture_body_length)
    return Capture(
        row.capture_id,
        row.capture_url,
        row.capture_status,
        row.capture_fetched_at,
        row.capture_body_digest,
        row.capture_etag,
        row.capture_last_modified,
        record if record.segment else None,
        body if body.segment else None,
        row.capture_level or "http",
    )


def reading_columns(reading: Reading) -> dict[str, Any]:
    """Return the columns of an extraction that its reading gives."""
    links = reading.links
    return {
        "id": reading.id,
        "version": reading.version,
        "status": reading.status,
        "verdict": reading.verdict,
        "row_count": reading.rows,
        "partial": reading.partial,
        "context_id": reading.context_id,
        "fingerprint": reading.fingerprint,
        "flaw": reading.flaw and jsontext.dumps(reading.flaw),
        "paging": reading.paging and jsontext.dumps(reading.paging),
        "links": pack_links(links) if links else None,
        "dead": jsontext.dumps(reading.dead) if reading.dead else None,
    }


def to_reading(row: Any) -> Reading | None:
    """Read the READING_COLUMNS of a row. Return None if an outer join found no extraction."""
    if row.reading_id is None:
        return None
    return Reading(
        row.reading_id,
        row.reading_version,
        row.reading_status,
        row.reading_verdict,
        row.reading_row_count,
        row.reading_partial,
        _to_links(row.reading_links),
        _letters.decode(row.reading_dead) if row.reading_dead else (),
        to_paging(row.reading_paging),
        row.reading_context_id,
        row.reading_fingerprint,
        to_flaw(row.reading_flaw),
    )


def to_paging(text: str | None) -> Paging | None:
    """Decode an extraction's `paging` column."""
    return _paging.decode(text) if text else None


def to_flaw(text: str | None) -> Flaw | None:
    """Decode an extraction's `flaw` column."""
    return _flaw.decode(text) if text else None


def _to_links(packed: bytes | None) -> Sequence[Link]:
    if not packed:
        return ()
    return unpack_links(packed) if len(packed) < _MANY_LINKS_BYTES else _PackedLinks(packed)


def pack_links(links: Sequence[Link]) -> bytes:
    """Encode and compress links for an extraction's `links` column."""
    return isal_zlib.compress(msgspec.msgpack.encode(tuple(links)), 1)


def unpack_links(packed: bytes) -> tuple[Link, ...]:
    """Decode an extraction's `links` column."""
    return _links.decode(isal_zlib.decompress(packed))


class _PackedLinks(Sequence[Link]):
    """Links that are unpacked for each use, since a worker may hold hundreds of sitemaps."""

    def __init__(self, packed: bytes) -> None:
        self._packed = packed

    def __iter__(self) -> Iterator[Link]:
        return iter(unpack_links(self._packed))

    def __getitem__(self, at: Any) -> Any:
        return unpack_links(self._packed)[at]

    def __len__(self) -> int:
        return self._count

    @cached_property
    def _count(self) -> int:
        return len(unpack_links(self._packed))


def to_dead_letter(text: str) -> DeadLetter:
    """Decode a dead letter's `letter` column."""
    return _letter.decode(text)
