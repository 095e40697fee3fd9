"""Another tool's records as a source's own exchanges: in its scope, and with no credentials."""

import hashlib
import re
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from thresher.archive import files, foreign
from thresher.archive.foreign import Entry
from thresher.extract.document import Document
from thresher.extract.verdicts import says_noarchive
from thresher.fetch.request_builder import RequestBuilder, archived_body
from thresher.fetch.responses import sanitize_for_archive
from thresher.model import limits
from thresher.model.capture import ArchiveRange, Exchange, Response
from thresher.model.request import Pairs, Request
from thresher.ops.warc import http
from thresher.ops.warc.exporter import FIELD, Note
from thresher.ops.warc.http import Head, Sent, Skip
from thresher.ops.warc.pages import Pages
from thresher.source.source import Source
from thresher.store.notebook import Notebook

ANSWERS = ("response", "revisit", "resource")
_DAY = 86_400


class Answer(msgspec.Struct, frozen=True):
    """All of a record but its body."""

    fields: dict[str, str]  # its id and digest, and those by which it names an original
    url: str
    at: float
    head: Head | None  # None for a revisit that repeats its original's
    sent: Sent
    request: Request
    note: Note | None
    level: str


class Answers:
    def __init__(self, source: Source, requests: Notebook[Sent]) -> None:
        self._source, self._requests = source, requests
        self._secrets = RequestBuilder(source).all_secrets
        self.pages = Pages(source)
        self.has_a_start = False
        self.exported_sources: set[str] = set()

    def skim(self, entries: Iterable[Entry]) -> None:
        """A request may come before its response or after it, and either may name the other."""
        request: tuple[str, Sent] | None = None
        answer: tuple[str, str] | None = None
        for entry in entries:
            kind, id = entry.get("warc-type").lower(), entry.get("warc-record-id")
            uri, partners = entry.get("warc-target-uri"), entry.every("warc-concurrent-to")
            if kind == "request":
                sent = http.sent(entry.block)
                if not partners and answer and answer[0] == uri:
                    partners = [answer[1]]
                for key in filter(None, (id, *partners)):
                    self._requests.put(key, sent)
                request, answer = None if partners else (uri, sent), None
            elif kind in ANSWERS:
                is_paired = request is not None and request[0] == uri
                if request and is_paired:
                    self._requests.put(id, request[1])
                request, answer = None, None if is_paired else (uri, id)
                self.has_a_start = self.has_a_start or self.pages.is_start(uri)
                if note := Note.decode(entry.get(FIELD.lower())):
                    self.exported_sources.add(note.source)

    def answer(self, entry: Entry) -> Answer:
        """Raises Skip, as does `exchange`."""
        note, name = Note.decode(entry.get(FIELD.lower())), self._source.name
        if note and note.source != name and name in self.exported_sources:
            raise Skip("of another source")
        url, kind = self.pages.url_of(entry.get("warc-target-uri")), entry.get("warc-type").lower()
        if entry.get("warc-segment-number"):
            raise Skip("split over several records")
        if entry.get("warc-truncated") and kind != "revisit":
            raise Skip(foreign.TORN)
        at = time_of(entry.get("warc-date"))
        if at is None or not 0 <= at < time.time() + _DAY:
            raise Skip("no date, or one in the future")
        ids = filter(None, (entry.get("warc-record-id"), *entry.every("warc-concurrent-to")))
        sent = next(filter(None, map(self._requests.get, ids)), Sent())
        request = Request(url) if note else self.pages.request_for(url, sent)
        if not note:
            sent = sent._replace(body=archived_body(request))
        head: Head | None = None
        if kind == "resource":
            head = Head(200, "OK", (("Content-Type", entry.get("content-type")),))
        elif kind == "response" or int(entry.get("content-length")):
            head = http.head(entry.block)
        names = (
            "record-id",
            "payload-digest",
            "refers-to",
            "refers-to-target-uri",
            "refers-to-date",
        )
        fields = {name: entry.get(f"warc-{name}") for name in names}
        level = entry.get("thresher-level")
        level = level if re.fullmatch(r"[\w-]{1,50}", level) else "http"
        return Answer(fields, url, at, head, sent, request, note, level)

    def exchange(self, answer: Answer, entry: Entry, download: Path) -> Exchange:
        """A body too large for a page is written to `download`."""
        head, settings = answer.head, self._source.spec.fetch
        assert head
        size, cap = int(entry.get("content-length")), max(settings.max_size, limits.SITEMAP_BYTES)
        payload = http.payload(entry.block, head)
        is_large = answer.note.is_download if answer.note else size > settings.max_size
        is_plain = head.value("content-encoding").lower() in ("", "identity")
        if is_large and is_plain and head.status == 200:
            if size > settings.max_file_size + limits.HEADER_BYTES:
                raise Skip("too large")
            return self.bodiless(answer, head, _save(payload, download))
        if size > cap:
            raise Skip("too large")
        wire = b"".join(payload)
        headers, body = http.decoded(head, wire, cap)
        return self._exchange(
            answer, head, *sanitize_for_archive(headers, wire, body, self._secrets)
        )

    def bodiless(self, answer: Answer, head: Head, file: ArchiveRange | None = None) -> Exchange:
        fit = sanitize_for_archive(head.headers, b"", b"", self._secrets)
        return msgspec.structs.replace(self._exchange(answer, head, *fit), file=file)

    def _exchange(
        self, answer: Answer, head: Head, headers: Pairs, wire: bytes, body: bytes
    ) -> Exchange:
        response, mask = (
            Response(answer.url, head.status, headers, body, answer.at),
            self._secrets.mask,
        )
        if self._source.spec.fetch.noarchive == "obey" and not answer.note and _forbids(response):
            raise Skip("it says noarchive")
        return Exchange(
            answer.sent.method,
            tuple((name, mask(value)) for name, value in answer.sent.headers),
            self._secrets.mask_bytes(answer.sent.body),
            response,
            f"HTTP/1.1 {head.status} {mask(head.reason)}",
            wire,
            level=answer.level,
        )


def time_of(written: str) -> float | None:
    try:
        moment = datetime.fromisoformat(written)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None


def _forbids(response: Response) -> bool:
    """The page is parsed only if it has the word."""
    body = response.body if b"noarchive" in response.body.lower() else b""
    return says_noarchive(Document(msgspec.structs.replace(response, body=body)))


def _save(chunks: Iterable[bytes], path: Path) -> ArchiveRange:
    hashed = hashlib.sha256()
    with path.open("wb") as file:
        for chunk in chunks:
            hashed.update(chunk)
            file.write(chunk)
        return ArchiveRange(files.name_for(hashed.hexdigest()), 0, file.tell())
