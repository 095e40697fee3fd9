"""Turn another tool's records into a source's own exchanges: in its scope, with no credentials."""

import hashlib
import re
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from thresher.archive import downloads, foreign_warc
from thresher.archive.foreign_warc import ForeignRecord
from thresher.extract.document import Document
from thresher.extract.extractor import says_noarchive
from thresher.fetch.request_builder import RequestBuilder, archived_body
from thresher.fetch.responses import sanitize_for_archive
from thresher.model import limits
from thresher.model.capture import ArchiveRange, Exchange, Response
from thresher.model.request import Pairs, Request
from thresher.ops.warc import http
from thresher.ops.warc.exporter import NOTE_FIELD, ExportNote
from thresher.ops.warc.http import ResponseHead, SentRequest, SkipRecord
from thresher.ops.warc.pages import PageMatcher
from thresher.source.proxies import pool
from thresher.source.source import Source
from thresher.store.disk_collections import DiskDict

RESPONSE_TYPES = ("response", "revisit", "resource")
_KEPT_FIELDS = "record-id", "payload-digest", "refers-to", "refers-to-target-uri", "refers-to-date"
_DAY = 86_400


class ResponseRecord(msgspec.Struct, frozen=True):
    """A response, revisit or resource record, without its body."""

    fields: dict[str, str]  # its id and digest, and those by which it names an original
    url: str
    at: float
    head: ResponseHead | None  # None for a revisit that repeats its original's
    sent: SentRequest
    request: Request
    note: ExportNote | None
    level: str


class RecordParser:
    """Parses WARC records for one source, once `scan` has seen them all."""

    def __init__(self, source: Source, requests: DiskDict[SentRequest]) -> None:
        self._source, self._requests = source, requests
        first = next((proxy.url for proxy in pool(source.spec.fetch.proxy, source.secrets)), None)
        self._secrets = RequestBuilder(source, first).all_secrets
        self.pages = PageMatcher(source)
        self.has_start = False
        self.exported_sources: set[str] = set()

    def scan(self, entries: Iterable[ForeignRecord]) -> None:
        """Pair requests with their responses, and note start pages and exported sources.

        A request may come before its response or after it, and either may name the other.
        """
        request: tuple[str, SentRequest] | None = None
        response: tuple[str, str] | None = None
        for entry in entries:
            kind, id = entry.get("warc-type").lower(), entry.get("warc-record-id")
            uri, partners = entry.get("warc-target-uri"), entry.get_all("warc-concurrent-to")
            if kind == "request":
                sent = http.read_request(entry.block)
                if not partners and response and response[0] == uri:
                    partners = [response[1]]
                for key in filter(None, (id, *partners)):
                    self._requests.put(key, sent)
                request, response = None if partners else (uri, sent), None
            elif kind in RESPONSE_TYPES:
                is_paired = request is not None and request[0] == uri
                if request and is_paired:
                    self._requests.put(id, request[1])
                request, response = None, None if is_paired else (uri, id)
                self.has_start = self.has_start or self.pages.is_start(uri)
                if note := ExportNote.decode(entry.get(NOTE_FIELD.lower())):
                    self.exported_sources.add(note.source)

    def parse(self, entry: ForeignRecord) -> ResponseRecord:
        """Read a response record up to its body. Raises SkipRecord."""
        note, name = ExportNote.decode(entry.get(NOTE_FIELD.lower())), self._source.name
        if note and note.source != name and name in self.exported_sources:
            raise SkipRecord("of another source")
        url, kind = self.pages.url_of(entry.get("warc-target-uri")), entry.get("warc-type").lower()
        if entry.get("warc-segment-number"):
            raise SkipRecord("split over several records")
        if entry.get("warc-truncated") and kind != "revisit":
            raise SkipRecord(foreign_warc.TORN)
        at = parse_date(entry.get("warc-date"))
        if at is None or not 0 <= at < time.time() + _DAY:
            raise SkipRecord("no date, or one in the future")
        ids = filter(None, (entry.get("warc-record-id"), *entry.get_all("warc-concurrent-to")))
        sent = next(filter(None, map(self._requests.get, ids)), SentRequest())
        request = Request(url) if note else self.pages.request_for(url, sent)
        if not note:
            sent = sent._replace(body=archived_body(request))
        head: ResponseHead | None = None
        if kind == "resource":
            head = ResponseHead(200, "OK", (("Content-Type", entry.get("content-type")),))
        elif kind == "response" or int(entry.get("content-length")):
            head = http.read_head(entry.block)
        fields = {name: entry.get(f"warc-{name}") for name in _KEPT_FIELDS}
        level = entry.get("thresher-level")
        level = level if re.fullmatch(r"[\w-]{1,50}", level) else "http"
        return ResponseRecord(fields, url, at, head, sent, request, note, level)

    def exchange(self, record: ResponseRecord, entry: ForeignRecord, download: Path) -> Exchange:
        """Read a record's body, and return the exchange. Raises SkipRecord.

        A body too large for a page is written to `download`.
        """
        head, settings = record.head, self._source.spec.fetch
        assert head
        size, cap = int(entry.get("content-length")), max(settings.max_size, limits.SITEMAP_BYTES)
        payload = http.read_payload(entry.block, head)
        is_large = record.note.is_download if record.note else size > settings.max_size
        is_plain = head.value("content-encoding").lower() in ("", "identity")
        if is_large and is_plain and head.status == 200:
            if size > settings.max_file_size + limits.HEADER_BYTES:
                raise SkipRecord("too large")
            return self.exchange_without_body(record, head, _save_download(payload, download))
        if size > cap:
            raise SkipRecord("too large")
        wire = b"".join(payload)
        headers, body = http.decode_body(head, wire, cap)
        return self._exchange(
            record, head, *sanitize_for_archive(headers, wire, body, self._secrets)
        )

    def exchange_without_body(
        self, record: ResponseRecord, head: ResponseHead, file: ArchiveRange | None = None
    ) -> Exchange:
        """Return the exchange of a revisit, or of a download that is stored as `file`."""
        fit = sanitize_for_archive(head.headers, b"", b"", self._secrets)
        return msgspec.structs.replace(self._exchange(record, head, *fit), file=file)

    def _exchange(
        self, record: ResponseRecord, head: ResponseHead, headers: Pairs, wire: bytes, body: bytes
    ) -> Exchange:
        response = Response(record.url, head.status, headers, body, record.at)
        mask = self._secrets.mask
        must_obey = self._source.spec.fetch.noarchive == "obey" and not record.note
        if must_obey and _has_noarchive(response):
            raise SkipRecord("it says noarchive")
        return Exchange(
            record.sent.method,
            tuple((name, mask(value)) for name, value in record.sent.headers),
            self._secrets.mask_bytes(record.sent.body),
            response,
            f"HTTP/1.1 {head.status} {mask(head.reason)}",
            wire,
            level=record.level,
        )


def parse_date(written: str) -> float | None:
    """Return a WARC date as Unix seconds, or None if it is not one."""
    try:
        moment = datetime.fromisoformat(written)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def _has_noarchive(response: Response) -> bool:
    """Return True if a response forbids archiving. It is parsed only if it has the word."""
    body = response.body if b"noarchive" in response.body.lower() else b""
    return says_noarchive(Document(msgspec.structs.replace(response, body=body)))


def _save_download(chunks: Iterable[bytes], path: Path) -> ArchiveRange:
    hashed = hashlib.sha256()
    with path.open("wb") as file:
        for chunk in chunks:
            hashed.update(chunk)
            file.write(chunk)
        return ArchiveRange(downloads.name_for(hashed.hexdigest()), 0, file.tell())
