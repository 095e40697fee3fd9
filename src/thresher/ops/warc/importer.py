"""Import WARC files into a source's archive, for a replay to read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from uuid import UUID

from thresher.archive import foreign_warc, warc
from thresher.archive.captures import Archive, body_digest
from thresher.archive.downloads import is_download
from thresher.archive.foreign_warc import ForeignRecord
from thresher.crawl.jobs.reader import is_readable
from thresher.home import Home
from thresher.model.capture import Capture, Exchange
from thresher.model.ids import digest, timed_id
from thresher.model.table import Row
from thresher.ops import verification
from thresher.ops.warc.http import ResponseHead, SentRequest, SkipRecord
from thresher.ops.warc.records import RESPONSE_TYPES, RecordParser, ResponseRecord, parse_date
from thresher.ops.warc.writer import ImportWriter, open_import
from thresher.source.source import Source
from thresher.store.database import Database
from thresher.store.disk_collections import DiskDict, disk_dict
from thresher.store.maintenance import warc_pages
from thresher.store.maintenance.warc_pages import ImportedCapture
from thresher.store.pages import staging

_NO_CONTENT = ("warcinfo", "request", "metadata")


def import_files(home: Home, source: Source, paths: Sequence[Path], *, unlinked: bool) -> Row:
    """Import WARC files into a source's archive. Return the counts and the problems."""
    with ExitStack() as stack:
        stack.enter_context(verification.temporary_errors())
        parser = RecordParser(source, stack.enter_context(disk_dict(SentRequest)))
        # First, so that nothing changes if one of the files is not WARC.
        for path in paths:
            with suppress(foreign_warc.DamagedCompression):
                parser.scan(foreign_warc.records(path, ["request"]))
        scratch, archive = stack.enter_context(verification.scratch_folder()), home.archive
        database = stack.enter_context(home.open())
        with open_import(database, archive, source, scratch) as writer:
            importer = _Importer(database, archive, parser, writer, stack, scratch)
            # Without a start page, or under a watermark, a replay has no links to follow.
            importer.unlinked = unlinked or not parser.has_start or bool(source.spec.watermark)
            importer.trusts_notes = source.name in parser.exported_sources or (
                len(parser.exported_sources) == 1
            )
            importer.import_all(paths)
    return {
        "source": source.name,
        "imported": writer.added,
        "known": importer.known,
        "skipped": dict(importer.skipped.most_common()),
        "problems": importer.problems,
    }


class _Importer:
    unlinked = trusts_notes = False

    def __init__(
        self,
        database: Database,
        archive: Archive,
        parser: RecordParser,
        writer: ImportWriter,
        stack: ExitStack,
        scratch: Path,
    ) -> None:
        self._database, self._archive = database, archive
        self._parser, self._writer = parser, writer
        self._download = scratch / "download"
        # By each name that a revisit may know it by.
        self._originals: DiskDict[Capture] = stack.enter_context(disk_dict(Capture))
        self._revisits: DiskDict[ResponseRecord] = stack.enter_context(disk_dict(ResponseRecord))
        self.known = 0
        self.skipped: Counter[str] = Counter()
        self.problems: list[str] = []

    def import_all(self, paths: Sequence[Path]) -> None:
        entries = (entry for path in paths for entry in self._entries(path))
        for number, entry in enumerate(entries):
            try:
                self._import_entry(entry, number)
            except SkipRecord as skip:
                self.skipped[str(skip)] += 1
            self._writer.step()
        # An original may be in any of the files, so revisits wait until all are in.
        self._writer.commit()
        for record in self._revisits.values():
            try:
                self._import_revisit(record)
            except SkipRecord as skip:
                self.skipped[str(skip)] += 1
            self._writer.step()

    def _entries(self, path: Path) -> Iterator[ForeignRecord]:
        damaged = 0
        try:
            for entry in foreign_warc.records(path, RESPONSE_TYPES):
                damaged += entry.fault == foreign_warc.DAMAGED
                yield entry
        except foreign_warc.DamagedCompression:
            self.problems.append(f"{path}: its compression is damaged, so the rest is not read")
        if damaged:
            self.problems.append(f"{path}: {damaged:,} of its records are damaged")

    def _import_entry(self, entry: ForeignRecord, number: int) -> None:
        kind = entry.get("warc-type").lower()
        if entry.fault:
            raise SkipRecord(entry.fault)
        if kind in _NO_CONTENT:
            return
        if kind not in RESPONSE_TYPES:
            raise SkipRecord("not an HTTP response")
        record = self._parser.parse(entry)
        if kind == "revisit":
            self._revisits.put("", record, number)
            return
        exchange = self._parser.exchange(record, entry, self._download)
        content = exchange.file.segment if exchange.file else body_digest(exchange.response)
        id, capture = self._identify(record, exchange, content)
        if capture is None and exchange.file:
            self._writer.add_download(self._download, exchange.file.segment)
        stored = capture or self._writer.add(exchange, id)
        self._claim(record, exchange, stored, is_new=capture is None)
        if stored.status != 304:
            for name in _reference_keys(record, "record-id", record.url, record.at):
                self._originals.put(name, stored)

    def _import_revisit(self, record: ResponseRecord) -> None:
        found = self._find_original(record)
        original = self._archive.original_of(found)
        if found is None or original is None:
            raise SkipRecord("a revisit whose original is not here")
        head = record.head or ResponseHead(found.status, "", original.headers)
        file = found.body if is_download(found.body) and head.status != 304 else None
        exchange = self._parser.exchange_without_body(record, head, file)
        id, capture = self._identify(record, exchange, found.body_digest)
        stored = capture or self._writer.add(exchange, id, None if file else (found, original))
        if head.status != 304:
            self._claim(record, exchange, stored, is_new=capture is None)
        else:
            self.known += capture is not None
            if found.url == record.url and is_readable(found.status) and not record.note:
                page = self._parser.pages.page_for(
                    record.request, exchange.response, unlinked=False
                )
                self._writer.claim(ImportedCapture(page, found, is_new=False))

    def _find_original(self, record: ResponseRecord) -> Capture | None:
        fields, source_id = record.fields, self._writer.source_id
        url, at = record.url, parse_date(fields["refers-to-date"])
        with suppress(SkipRecord):
            url = self._parser.pages.url_of(fields["refers-to-target-uri"] or url)
        for name in _reference_keys(record, "refers-to", url, at):
            if found := self._originals.get(name):
                return found
        # It may have come with an earlier import.
        with self._database.read() as conn:
            dated = warc_pages.captures_near(conn, source_id, url, at) if at is not None else []
            page_id = self._parser.pages.id_of(record.request)
            page = staging.pages_among(conn, source_id, [page_id]).get(page_id)
        dated = [capture for capture in dated if capture.status != 304]
        current = [page.capture] if page and page.capture else []
        same = (capture for capture in (*dated, *current) if self._has_digest(capture, record))
        return next(same, dated[0] if len(dated) == 1 else None)

    def _has_digest(self, capture: Capture, revisit: ResponseRecord) -> bool:
        """Return True if a capture's body has the digest that a revisit states."""
        stated = revisit.fields["payload-digest"]
        hashed, original = foreign_warc.hasher_for(stated), self._archive.original_of(capture)
        if hashed is None or original is None:
            return False
        hashed.update(original.payload)
        return foreign_warc.matches_digest(stated, hashed.digest())

    def _identify(
        self, record: ResponseRecord, exchange: Exchange, content: str | bytes
    ) -> tuple[bytes, Capture | None]:
        """Return a record's id, the same in every import, and its capture if it has one."""
        source_id = self._writer.source_id
        facts = (source_id, record.url, record.at, exchange.response.status, exchange.method)
        mark = digest(repr(facts), exchange.request_body, content)
        ids = [timed_id(record.at)[:6] + UUID(bytes=mark, version=4).bytes[6:]]
        if record.note:
            with suppress(ValueError):
                ids.insert(0, UUID(record.fields["record-id"]).bytes)
        for id in ids:
            found = self._writer.find(id)
            if found is None or (found[0] == source_id and found[1].url == record.url):
                return id, found and found[1]
        raise SkipRecord("an id that another capture has")

    def _claim(
        self, record: ResponseRecord, exchange: Exchange, capture: Capture, *, is_new: bool
    ) -> None:
        self.known += not is_new
        pages = self._parser.pages
        if record.note:
            for exported in record.note.pages:
                with suppress(SkipRecord):
                    page = pages.from_export(exported, unlinked=self.trusts_notes)
                    self._writer.claim(ImportedCapture(page, capture, is_new))
        elif is_readable(capture.status):  # as in a run, an error never displaces a page
            page = pages.page_for(record.request, exchange.response, unlinked=self.unlinked)
            self._writer.claim(ImportedCapture(page, capture, is_new))


def _reference_keys(record: ResponseRecord, id_field: str, url: str, at: float | None) -> list[str]:
    """Return the keys by which a revisit may name a response, the surest first."""
    id, stated = record.fields[id_field], record.fields["payload-digest"]
    is_of_nothing = stated == warc.digest(b"") and record.head and record.head.status == 304
    content, moment = "" if is_of_nothing else stated, "" if at is None else f"{int(at)} {url}"
    # One with no headers takes its original's, which any other with the same body would get wrong.
    names = (id, content, moment) if record.head else (id, moment, content)
    return list(filter(None, names))
