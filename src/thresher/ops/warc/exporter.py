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

from thresher.archive import audit, files, objects, warc
from thresher.archive.audit import Read, Stored
from thresher.archive.captures import Archive
from thresher.model.capture import ArchiveRange, Capture
from thresher.model.errors import ThresherError
from thresher.model.table import Row
from thresher.ops import verification
from thresher.store.database import Database
from thresher.store.notebook import Notebook, notebook
from thresher.store.pages import staging
from thresher.store.sources import StoredSource
from thresher.store.upkeep import dump, imports, inventory
from thresher.store.upkeep.imports import Standing

FIELD = "Thresher-Export"


class Note(msgspec.Struct, frozen=True, omit_defaults=True):
    source: str
    pages: tuple[Standing, ...] = ()
    is_download: bool = False

    def encode(self) -> str:
        return json.dumps(msgspec.to_builtins(self), separators=(",", ":"))  # one line of ASCII

    @classmethod
    def decode(cls, text: str) -> "Note | None":
        try:
            return msgspec.json.decode(text, type=cls)
        except (msgspec.MsgspecError, RecursionError):
            return None


_READ_AHEAD = 1 << 20
_ONLY_WITHOUT_BODY = ("WARC-Truncated", "Thresher-File")
_OF_A_REVISIT = ("WARC-Profile", "WARC-Refers-To", "WARC-Payload-Digest")

Fields = dict[str, str]


class _Lost(Exception):
    pass


class Exporter:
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
        names = ("captures", "downloads", "spooled", "damaged")
        return {name: self._counts[name] for name in names}

    def export(self, source: StoredSource) -> None:
        with ExitStack() as stack:
            captures: Notebook[Capture] = stack.enter_context(notebook(Capture))
            self._pages: Notebook[Standing] = stack.enter_context(notebook(Standing))
            self._written: Notebook[Fields] = stack.enter_context(notebook(Fields))
            self._scratch = stack.enter_context(verification.scratch_folder())
            with dump.snapshot(self._database) as conn:
                for one in inventory.archived(conn, source.id):
                    assert one.record
                    captures.put(_by_run(one.record.segment), one, one.record.offset)
                for number, (capture_id, page) in enumerate(imports.standings(conn, source.id)):
                    self._pages.put(warc.urn(capture_id), page, number)
            for one in captures.values():
                own = tuple(self._pages.under(warc.urn(one.id)))
                self._try(one, Note(source.name, own, audit.is_download(one.body)))

    def _try(self, capture: Capture, note: Note) -> None:
        try:
            self._capture(capture, note)
        except _Lost as lost:
            with self._database.read() as conn:
                moved = staging.capture(conn, capture.id)
                places = (capture.record, capture.body)
                is_unclosed = any(imports.is_unclosed(conn, one.segment) for one in places if one)
            is_missing = isinstance(lost.__cause__, FileNotFoundError)
            if moved != capture:  # gc has been at work
                return self._try(moved, note) if moved else None
            if is_missing and is_unclosed and self._archive.bucket:
                self._counts["spooled"] += 1
            elif self._skip:
                self._counts["damaged"] += 1
            else:
                raise ThresherError(
                    f"cannot export {capture.url}: {lost}. Add --skip-damaged to go on without "
                    "it. To list all such: thresher archive verify"
                ) from None

    def _capture(self, capture: Capture, note: Note) -> None:
        record, body = capture.record, capture.body
        assert record and body
        stored = self._stored(record, capture)
        if note.is_download:
            self._download(capture, body, stored, note)
        else:
            # Its original may come later in the same run, or be only a body that gc has kept.
            original_id = stored.record.fields.get("WARC-Refers-To")
            if original_id and self._written.get(original_id) is None:
                pages = tuple(self._pages.under(original_id))
                self._as_it_is(self._stored(body, None), Note(note.source, pages))
            if stored.record.is_brief:  # other tools find an original by its URL, date and digest
                stored.record.fields.update(warc.reference(self._original(original_id), 304))
            self._as_it_is(stored, note)
        self._counts["captures"] += 1

    def _original(self, id: str | None) -> Fields:
        if not (fields := self._written.get(id or "")):
            raise _Lost("its record refers to another that is not in the archive")
        return fields

    def _as_it_is(self, stored: Stored, note: Note) -> None:
        fields = stored.record.fields
        if self._written.get(fields["WARC-Record-ID"]) is None:
            self._written.put(fields["WARC-Record-ID"], fields)
            self._answer(fields, [_block(stored)], note, stored)

    def _download(self, capture: Capture, file: ArchiveRange, stored: Stored, note: Note) -> None:
        fields, key = stored.record.fields, f"{file.segment} {capture.url}"
        if fields["WARC-Type"] == "revisit":
            fields = {k: v for k, v in fields.items() if not k.startswith(_OF_A_REVISIT)}
            original = self._written.get(key)
            # Once gc has taken its original, it is a bare 304.
            fields |= warc.reference(original, 304) if original else {"WARC-Type": "response"}
            self._answer(fields, [_block(stored)], note, stored)
            return
        status_line = _block(stored).partition(b"\r\n")[0].decode()
        headers = [pair for pair in stored.record.headers if pair[0].lower() != "content-length"]
        head = warc.head_of(status_line, (*headers, ("Content-Length", str(file.length))))
        fields = {name: value for name, value in fields.items() if name not in _ONLY_WITHOUT_BODY}
        with verification.temporary_errors(), (self._scratch / "download").open("w+b") as copy:
            fields |= self._copy(file, head, copy)
        with (self._scratch / "download").open("rb") as copy:
            self._answer(fields, chain([head], objects.chunks_of(copy)), note, stored)
        self._written.put(key, fields)
        self._counts["downloads"] += 1

    def _copy(self, file: ArchiveRange, head: bytes, copy: BinaryIO) -> Fields:
        """Its digests come before it, so it is read once for them, and checked."""
        payload, block, name = hashlib.sha1(), hashlib.sha1(head), hashlib.sha256()
        for chunk in self._chunks(file.segment):
            copy.write(chunk)
            for one in (payload, block, name):
                one.update(chunk)
        if files.name_for(name.hexdigest()) != file.segment:
            raise _Lost(f"{file.segment} is damaged")
        return {
            "WARC-Payload-Digest": warc.labelled(payload.digest()),
            "WARC-Block-Digest": warc.labelled(block.digest()),
            "Content-Length": str(len(head) + copy.tell()),
        }

    def _chunks(self, name: str) -> Iterator[bytes]:
        try:
            yield from objects.chunks_in(self._archive, name)
        except OSError as error:
            raise _Lost(f"cannot read {name}: {error.strerror}") from error

    def _stored(self, place: ArchiveRange, capture: Capture | None) -> Stored:
        try:
            read = self._reader(place.segment, _READ_AHEAD if capture else 0)
            return audit.checked(self._archive, read, place, capture)
        except OSError as error:
            raise _Lost(f"cannot read {place.segment}: {error.strerror}") from error
        except ValueError as error:
            raise _Lost(f"{place.segment} is damaged at byte {place.offset:,}: {error}") from error

    def _reader(self, segment: str, ahead: int) -> Read:
        """A bucket takes a request for each megabyte, rather than for each record."""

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

    def _answer(self, fields: Fields, block: Iterable[bytes], note: Note, stored: Stored) -> None:
        head = warc.head_of("WARC/1.1", (*fields.items(), (FIELD, note.encode())))
        self._write(chain([head], block, [warc.END]))
        if stored.request:
            self._write([stored.request])

    def _write(self, record: Iterable[bytes]) -> None:
        """Each record is a gzip member of its own, so that tools can seek to it."""
        if not self._packed:
            self._out.writelines(record)
            return
        packer = zlib.compressobj(wbits=31)
        self._out.writelines(map(packer.compress, record))
        self._out.write(packer.flush())


def _block(stored: Stored) -> bytes:
    return stored.answer.partition(warc.END)[2][: -len(warc.END)]


def _by_run(segment: str) -> str:
    """So that names sort as their runs were made."""
    return re.sub(r"(?<=/)\d+", lambda run: run[0].zfill(19), segment)
