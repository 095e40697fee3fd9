"""Unpack a zip within limits, and tell it from the documents that are zips inside."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator

from thresher.model import compression, limits

STARTS = (b"PK\x03\x04", b"PK\x05\x06")  # the second is an empty one

_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError)
_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\.[^/.]|(thumbs\.db|desktop\.ini)$|~\$)", re.IGNORECASE)
_DOCUMENT_PARTS = {
    b"[Content_Types].xml",
    b"xl/workbook.xml",
    b"META-INF/manifest.xml",
    b"mimetype",
}
_ENTRY = b"PK\x01\x02"
_ENCRYPTED = 1


class BadZip(Exception):
    """The zip cannot be unpacked. The message is a dead letter's reason."""


def is_archive(body: bytes) -> bool:
    """Return True for a zip of files, as against a workbook or another document in that form."""
    if not body.startswith(STARTS):
        return False
    if not any(part in body for part in _DOCUMENT_PARTS):
        return True
    try:
        with _open(body) as archive:
            return _DOCUMENT_PARTS.isdisjoint(name.encode() for name in archive.namelist())
    except (BadZip, *_DAMAGED):
        return False


def unzip(body: bytes) -> list[tuple[str, bytes]]:
    """Return each file's name and content, without what systems add. A .gz file is inflated."""
    try:
        with _open(body) as archive:
            files = [
                entry
                for entry in archive.infolist()
                if not (entry.is_dir() or _CLUTTER.search(entry.filename))
            ]
            return list(_unpack(archive, files))
    except compression.TooLarge:
        raise BadZip(f"the zip unpacks to more than {limits.ZIP_BYTES // 10**6} MB") from None
    except (*_DAMAGED, NotImplementedError, compression.BadCoding) as error:
        raise BadZip("the zip is damaged or cut short") from error


def _unpack(archive: zipfile.ZipFile, files: list[zipfile.ZipInfo]) -> Iterator[tuple[str, bytes]]:
    room = limits.ZIP_BYTES - sum(entry.file_size for entry in files)
    if room < 0:
        raise compression.TooLarge
    for entry in files:
        name, body = entry.filename, _read(archive, entry)
        while body.startswith(compression.GZIP_MAGIC):
            name, body = name.removesuffix(".gz"), compression.gunzip(body, room)
            room -= len(body)
        yield name, body


def _open(body: bytes) -> zipfile.ZipFile:
    if body.count(_ENTRY) > limits.ZIP_FILES:  # before the list of them is parsed
        raise BadZip(f"the zip has more than {limits.ZIP_FILES:,} files")
    return zipfile.ZipFile(io.BytesIO(body))


def _read(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    if entry.flag_bits & _ENCRYPTED:
        raise BadZip("the zip is encrypted: it needs a password")
    # zipfile inflates the other methods without a cap, whatever size the entry states.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise BadZip("the zip is compressed with another method than deflate. Use a `parser`")
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1)
