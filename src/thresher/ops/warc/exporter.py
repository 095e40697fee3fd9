"""Write captures as one WARC that needs no other: each revisit follows its original."""

import hashlib
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from typing import BinaryIO

import msgspec

from thresher.archive import downloads, integrity, object_store, warc
from thresher.archive.captures import Archive
from thresher.archive.downloads import is_download
from thresher.archive.integrity import Read, VerifiedRecord
from thresher.model.capture import ArchiveRange, Capture
from thresher.model.errors import ThresherError
from thresher.model.table import Row
from thresher.ops import verification
from thresher.store.database import Database
from thresher.store.disk_collections import DiskDict, disk_dict
from thresher.store.maintenance import archive_index, dump, warc_pages
from thresher.store.maintenance.warc_pages import ArchivedPage
from thresher.store.pages import segments, staging
from thresher.store.sources import StoredSource

NOTE_FIELD = "Thresher-Export"

_READ_AHEAD = 1 << 20
_ONLY_WITHOUT_BODY = ("WARC-Truncated", "Thresher-File")
_OF_A_REVISIT = ("WARC-Profile", "WARC-Refers-To", "WARC-Payload-Digest")

Fields = dict[str, str]


class ExportNote(msgspec.Struct, frozen=True, omit_defaults=True):
    """What an export adds to each response, so that an import gives it the same pages."""

    source: str
    pages: tuple[ArchivedPage, ...] = ()
    is_download: bool = False

    def encode(self) -> str:
        """Return the note as the value of a WARC field."""
        return json.dumps(msgspec.to_builtins(self), separators=(",", ":"))  # one line of ASCII

    @classmethod
    def decode(cls, text: str) -> "ExportNote | None":
        """Parse a WARC field's value. Return None if it is not a note."""
        try:
            return msgspec.json.decode(text, type=cls)
        except (msgspec.MsgspecError, RecursionError):
            return None


class _Unreadable(Exception):
    """A capture's bytes are missing from the archive, or damaged."""


class Exporter:
    """Writes sources' captures to one WARC stream."""

    def __init__(
        self, database: Database, archive: Archive, out: BinaryIO, *, packed: bool, skip: bool
    ) -> None:
        self._database, self._archive, self._out = database, archive, out
        self._packed, self._skip = packed, skip
        self._window = "", 0, b""  # a segment, an offset, and the bytes from there
        self._counts: Counter[str] = Counter()
        self._write([warc.info()])

    @property
    def report(self) -> Row:
        """The counts of what has been written and left out."""
        names = ("captures", "downloads", "spooled", "damaged")
        return {name: self._counts[name] for name in names}

    def export(self, source: StoredSource) -> None:
        """Write one source's captures, in the order of its runs."""
        with ExitStack() as stack:
            captures: DiskDict[Capture] = stack.enter_context(disk_dict(Capture))
            self._pages: DiskDict[ArchivedPage] = stack.enter_context(disk_dict(ArchivedPage))
            self._written: DiskDict[Fields] = stack.enter_context(disk_dict(Fields))
            self._scratch = stack.enter_context(verification.scratch_folder())
            with dump.snapshot(self._database) as conn:
                for capture in archive_index.archived_captures(conn, source.id):
                    assert capture.record
                    captures.put(_by_run(capture.record.segment), capture, capture.record.offset)
                for number, (capture_id, page) in enumerate(
                    warc_pages.archived_pages(conn, source.id)
                ):
                    self._pages.put(warc.urn(capture_id), page, number)
            for capture in captures.values():
                own = tuple(self._pages.get_all(warc.urn(capture.id)))
                self._export_or_skip(
                    capture, ExportNote(source.name, own, is_download(capture.body))
                )

    def _export_or_skip(self, capture: Capture, note: ExportNote) -> None:
        try:
            self._export_capture(capture, note)
        except _Unreadable as error:
            with self._database.read() as conn:
                moved = staging.capture(conn, capture.id)
                unfinished = {segment.name for segment in segments.unfinished(conn)}
            places = filter(None, (capture.record, capture.body))
            is_unclosed = any(place.segment in unfinished for place in places)
            is_missing = isinstance(error.__cause__, FileNotFoundError)
            if moved != capture:  # gc has been at work
                return self._export_or_skip(moved, note) if moved else None
            if is_missing and is_unclosed and self._archive.bucket:
                self._counts["spooled"] += 1
            elif self._skip:
                self._counts["damaged"] += 1
            else:
                raise ThresherError(
                    f"cannot export {capture.url}: {error}. Add --skip-damaged to go on without "
                    "it. To list all such: thresher archive verify"
                ) from None

    def _export_capture(self, capture: Capture, note: ExportNote) -> None:
        record, body = capture.record, capture.body
        assert record and body
        stored = self._read_record(record, capture)
        if note.is_download:
            self._export_download(capture, body, stored, note)
        else:
            # Its original may come later in the same run, or be only a body that gc has kept.
            original_id = stored.record.fields.get("WARC-Refers-To")
            if original_id and self._written.get(original_id) is None:
                pages = tuple(self._pages.get_all(original_id))
                self._write_once(self._read_record(body, None), ExportNote(note.source, pages))
            if stored.record.is_brief:  # other tools find an original by its URL, date and digest
                stored.record.fields.update(warc.revisit_fields(self._original(original_id), 304))
            self._write_once(stored, note)
        self._counts["captures"] += 1

    def _original(self, id: str | None) -> Fields:
        if not (fields := self._written.get(id or "")):
            raise _Unreadable("its record refers to another that is not in the archive")
        return fields

    def _write_once(self, stored: VerifiedRecord, note: ExportNote) -> None:
        fields = stored.record.fields
        if self._written.get(fields["WARC-Record-ID"]) is None:
            self._written.put(fields["WARC-Record-ID"], fields)
            self._write_response(fields, [_block(stored)], note, stored)

    def _export_download(
        self, capture: Capture, file: ArchiveRange, stored: VerifiedRecord, note: ExportNote
    ) -> None:
        fields, key = stored.record.fields, f"{file.segment} {capture.url}"
        if fields["WARC-Type"] == "revisit":
            fields = {k: v for k, v in fields.items() if not k.startswith(_OF_A_REVISIT)}
            original = self._written.get(key)
            # Once gc has taken its original, it is a bare 304.
            fields |= warc.revisit_fields(original, 304) if original else {"WARC-Type": "response"}
            self._write_response(fields, [_block(stored)], note, stored)
            return
        status_line = _block(stored).partition(b"\r\n")[0].decode()
        headers = [pair for pair in stored.record.headers if pair[0].lower() != "content-length"]
        head = warc.http_head(status_line, (*headers, ("Content-Length", str(file.length))))
        fields = {name: value for name, value in fields.items() if name not in _ONLY_WITHOUT_BODY}
        with verification.temporary_errors(), (self._scratch / "download").open("w+b") as copy:
            fields |= self._copy_download(file, head, copy)
        with (self._scratch / "download").open("rb") as copy:
            self._write_response(fields, chain([head], object_store.chunks_of(copy)), note, stored)
        self._written.put(key, fields)
        self._counts["downloads"] += 1

    def _copy_download(self, file: ArchiveRange, head: bytes, copy: BinaryIO) -> Fields:
        """Copy and check a download. Return its digests, which the record needs before its body."""
        payload, block, name = hashlib.sha1(), hashlib.sha1(head), hashlib.sha256()
        for chunk in self._chunks(file.segment):
            copy.write(chunk)
            for hasher in (payload, block, name):
                hasher.update(chunk)
        if downloads.name_for(name.hexdigest()) != file.segment:
            raise _Unreadable(f"{file.segment} is damaged")
        return {
            "WARC-Payload-Digest": warc.format_digest(payload.digest()),
            "WARC-Block-Digest": warc.format_digest(block.digest()),
            "Content-Length": str(len(head) + copy.tell()),
        }

    def _chunks(self, name: str) -> Iterator[bytes]:
        try:
            yield from object_store.chunks_in(self._archive, name)
        except OSError as error:
            raise _Unreadable(f"cannot read {name}: {error.strerror}") from error

    def _read_record(self, place: ArchiveRange, capture: Capture | None) -> VerifiedRecord:
        try:
            read = self._reader(place.segment, _READ_AHEAD if capture else 0)
            return integrity.read_verified(self._archive, read, place, capture)
        except OSError as error:
            raise _Unreadable(f"cannot read {place.segment}: {error.strerror}") from error
        except ValueError as error:
            raise _Unreadable(
                f"{place.segment} is damaged at byte {place.offset:,}: {error}"
            ) from error

    def _reader(self, segment: str, ahead: int) -> Read:
        """Return a reader that reads ahead, so that a bucket is not asked for each record."""

        def read(offset: int, length: int) -> bytes:
            name, start, data = self._window
            if name != segment or not start <= offset <= start + len(data) - length:
                taken = min(max(length, ahead), self._archive.size(segment) - offset)
                data = (
                    self._archive.read(ArchiveRange(segment, offset, taken)) if taken > 0 else b""
                )
                start = offset
                self._window = (segment, start, data) if ahead else self._window
            return data[offset - start : offset - start + length]

        return read

    def _write_response(
        self, fields: Fields, block: Iterable[bytes], note: ExportNote, stored: VerifiedRecord
    ) -> None:
        head = warc.http_head("WARC/1.1", (*fields.items(), (NOTE_FIELD, note.encode())))
        self._write(chain([head], block, [warc.END]))
        if stored.request:
            self._write([stored.request])

    def _write(self, record: Iterable[bytes]) -> None:
        """Write one record, as a gzip member of its own if packed, so that tools can seek to it."""
        if not self._packed:
            self._out.writelines(record)
            return
        packer = zlib.compressobj(wbits=31)
        self._out.writelines(map(packer.compress, record))
        self._out.write(packer.flush())


def _block(stored: VerifiedRecord) -> bytes:
    return stored.answer.partition(warc.END)[2][: -len(warc.END)]


def _by_run(segment: str) -> str:
    """Pad the run's id in a segment's name, so that names sort in the order of their runs."""
    return re.sub(r"(?<=/)\d+", lambda run: run[0].zfill(19), segment)
