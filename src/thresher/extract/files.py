"""Describe a downloaded file without reading it whole: its name, its type and its metadata."""

import io
import mimetypes
import re
import warnings
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote_to_bytes

from thresher.extract.document import BadPage, Document
from thresher.extract.pdf import pdf_metadata
from thresher.model.charsets import is_utf8
from thresher.model.errors import UsageError, import_extra
from thresher.model.extraction import Extraction, Part
from thresher.model.filenames import OFFICE, UNKNOWN_TYPE, type_of_name
from thresher.model.ids import key_of
from thresher.model.jsontext import storable
from thresher.model.table import FILES

READ_BYTES = 32_000_000  # of any one file, to learn its metadata
READS = 4_000_000  # readers look for their next mark a byte at a time

_SNIFF_BYTES = 65_536
_PROLOGUE = rb"(?:\xef\xbb\xbf)?(?>\s+|<\?.*?\?>|<!--.*?-->)*+"
# Only marks that cannot be there by chance: a wrong type is worse than the server's.
_SIGNATURES = {
    "application/pdf": rb"(?:\xef\xbb\xbf)?[\s\0]*%PDF-",
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF.{4}WEBP",
    "image/tiff": rb"II\*\0|MM\0\*",
    "image/bmp": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "image/avif": rb".{4}ftypavi[fs]",
    "image/heic": rb".{4}ftyphei[cx]",
    "audio/mp4": rb".{4}ftypM4[AB] ",
    "video/quicktime": rb".{4}ftypqt  ",
    "video/mp4": rb".{4}ftyp(?:iso|mp4|avc1|M4V|dash)",
    "video/webm": rb"\x1aE\xdf\xa3.{,60}webm",
    "video/x-matroska": rb"\x1aE\xdf\xa3",
    "video/x-msvideo": rb"RIFF.{4}AVI ",
    "video/ogg": rb"OggS\0.{23}(?:\x80theora|fishead)",
    "audio/ogg": rb"OggS\0",
    "audio/wav": rb"RIFF.{4}WAVE",
    "audio/aiff": rb"FORM.{4}AIF[FC]",
    "audio/flac": rb"fLaC",
    "audio/mpeg": rb"ID3[\x02-\x04]\0|\xff[\xfb\xfa\xf3\xf2\xe3][\x10-\xeb]",
    "font/woff": rb"wOFF",
    "font/woff2": rb"wOF2",
    "application/zip": rb"PK(?:\x03\x04|\x05\x06)",
    "application/gzip": rb"\x1f\x8b\x08",
    "application/x-bzip2": rb"BZh[1-9]1AY&SY",
    "application/x-xz": rb"\xfd7zXZ\0",
    "application/zstd": rb"\x28\xb5\x2f\xfd",
    "application/x-7z-compressed": rb"7z\xbc\xaf\x27\x1c",
    "application/vnd.rar": rb"Rar!\x1a\x07",
    "application/x-tar": rb".{257}ustar(?:\0|  \0)",
    "application/vnd.sqlite3": rb"SQLite format 3\0",
    "application/vnd.apache.parquet": rb"PAR1\x15",
    "application/vnd.microsoft.portable-executable": rb"MZ.{62,1024}PE\0\0",
    "application/rtf": rb"\{\\rtf1",
    "image/svg+xml": _PROLOGUE + rb"(?:<!DOCTYPE svg|<svg[\s>])",
    "text/html": _PROLOGUE + rb"(?i:<(?:!doctype html|html|head|body)[\s>])",
}
_OFFICE_MEMBERS = {
    b"word/document.xml": f"{OFFICE}wordprocessingml.document",
    b"xl/workbook.xml": f"{OFFICE}spreadsheetml.sheet",
    b"ppt/presentation.xml": f"{OFFICE}presentationml.presentation",
}
_ZIP_MIMETYPE = re.compile(rb"PK.{28}mimetype(application/[a-z.+-]{1,80})PK", re.DOTALL)
_MEDIA_TYPE = re.compile(r"[\w.+-]{1,60}/[\w.+-]{1,120}", re.ASCII)
_GENERIC_TYPE = re.compile(r".*/((x-|force-)?download|octet-?stream|binary|unknown)")
_PARAMETER = re.compile(r'(?:^|;)\s*([\w*-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*+)"|([^;]*))')
_IMAGES = {f"image/{name}" for name in ("png", "jpeg", "gif", "webp", "tiff", "bmp", "avif")}
_AUDIO = {"mpeg": "mp3", "mp4": "m4a"} | {name: name for name in ("wav", "flac", "ogg", "aiff")}


def read_file(document: Document, path: Path) -> Extraction:
    """Return the row of the `files` table for a download, whose `path` is named by its SHA-256."""
    response, link = document.response, document.context.file
    assert link is not None
    headers = (response.header("content-type"), response.header("content-disposition"))
    found = describe_file(path, response.url, *headers)
    expected, _ = mimetypes.guess_type(link.url.partition("?")[0])
    is_meant = expected == "text/html" or "attachment" in (headers[1] or "")
    with path.open("rb") as file:  # servers call all sorts of files text/html
        is_markup = file.read(200).lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")
    if found["mime_type"] == "text/html" and is_markup and not is_meant:
        raise BadPage("the site sent a web page in place of the file", expected)
    facts = {
        "url": link.url,
        "size": path.stat().st_size,
        "sha256": path.name,
        "pages": [link.page],
    }
    row = {column.name: (found | facts)[column.name] for column in FILES.columns}
    return Extraction(parts=(Part(FILES.name, key_of([link.url]), row),))


def describe_file(
    path: Path, url: str, content_type: str | None, content_disposition: str | None
) -> dict[str, Any]:
    """Return a file's `name`, `mime_type` and `metadata`.

    The name is as the site gave it, and may be empty: `safe_name` makes it fit to write.
    """
    name = _name_in_header(content_disposition or "") or _name_in_url(url)
    stated = (content_type or "").partition(";")[0].strip().lower()
    if not _MEDIA_TYPE.fullmatch(stated) or _GENERIC_TYPE.fullmatch(stated):
        stated = type_of_name(name) or UNKNOWN_TYPE
    with _LimitedReader(io.FileIO(path)) as file:
        mime_type = _sniff_type(file) or stated
        if (mime_type, stated) == ("video/mp4", "audio/mp4"):  # they may start alike
            mime_type = stated
        file.seek(0)
        return {"name": name, "mime_type": mime_type, "metadata": _metadata(file, mime_type)}


def _name_in_header(header: str) -> str:
    parameters: dict[str, str] = {}
    for key, quoted, bare in _PARAMETER.findall(header):
        parameters.setdefault(key.lower(), re.sub(r'\\(["\\])', r"\1", quoted) or bare.strip())
    with suppress(KeyError, ValueError, LookupError):
        charset, _language, encoded = parameters["filename*"].split("'", 2)
        if name := unquote_to_bytes(encoded).decode(charset or "utf-8"):
            return storable(name)
    name = parameters.get("filename", "")
    with suppress(UnicodeError):  # the header's own bytes, however the client passed them on
        name = _decode_name(name.encode("latin-1", "surrogateescape"))
    with suppress(UnicodeError):  # as browsers do, since servers count on it
        name = unquote_to_bytes(name).decode()
    return storable(name)


def _name_in_url(url: str) -> str:
    path = re.split("[?#]", url)[0].partition("://")[2].partition("/")[2]
    return storable(_decode_name(unquote_to_bytes(storable(path.rstrip("/").rpartition("/")[2]))))


def _decode_name(name: bytes) -> str:
    return name.decode("utf-8" if is_utf8(name) else "cp1252", "replace")


def _sniff_type(file: IO[bytes]) -> str | None:
    start = file.read(_SNIFF_BYTES)
    kind = next((k for k, mark in _SIGNATURES.items() if re.match(mark, start, re.DOTALL)), None)
    if kind != "application/zip":
        return kind
    if stated := _ZIP_MIMETYPE.match(start):
        return stated[1].decode()
    file.seek(max(0, file.seek(0, io.SEEK_END) - _SNIFF_BYTES))
    # A document stored inside the archive has a listing too, which ends before this one starts.
    end = file.read(_SNIFF_BYTES)
    listing = end[end.rfind(b"PK\x05\x06", 0, max(0, end.rfind(b"PK\x05\x06"))) + 1 :]
    for member, office_type in _OFFICE_MEMBERS.items():
        if re.search(rb"PK\x01\x02.{42}" + member, listing, re.DOTALL):
            return office_type
    return kind


class _ReadLimitReached(BaseException):
    """Stops a library that reads too much. It would catch an Exception and carry on."""


class _LimitedReader(io.BufferedReader):
    """A file with a cap on reads. Libraries load all of one to repair it, or trust its lengths."""

    bytes_read = reads = 0

    def read(self, size: int | None = -1, /) -> bytes:
        return self._count(super().read(self._allowed(size)))

    def readline(self, size: int | None = -1, /) -> bytes:
        return self._count(super().readline(self._allowed(size)))

    def _allowed(self, size: int | None) -> int:
        most = max(READ_BYTES - self.bytes_read, 0) + 1
        return most if size is None or size < 0 else min(size, most)

    def _count(self, data: bytes) -> bytes:
        self.reads += 1
        self.bytes_read += len(data)
        if self.bytes_read > READ_BYTES or self.reads > READS:
            raise _ReadLimitReached
        return data


def _metadata(file: IO[bytes], mime_type: str) -> dict[str, Any]:
    family, _, subtype = mime_type.partition("/")
    try:
        if mime_type == "application/pdf":
            facts = pdf_metadata(file)
            return {"pages": facts["pages"], "title": facts["title"]}
        if mime_type in _IMAGES:
            return _image_metadata(file, subtype.upper())
        if family == "audio" and subtype in _AUDIO:
            return _audio_metadata(file, _AUDIO[subtype])
    except UsageError:
        raise
    except BadPage as error:
        return {"error": ": ".join((error.reason, *error.details))}
    except _ReadLimitReached:
        return {"error": "the file is damaged, or too much of it must be read to describe it"}
    except Exception as error:  # on bad input the readers raise errors of every kind
        cause = storable(str(error)[:200]) or type(error).__name__
        return {"error": f"the {family} is damaged: {cause}"}
    return {}


def _image_metadata(file: IO[bytes], format: str) -> dict[str, Any]:
    pillow = import_extra("PIL.Image", "files", "Reading an image's size")
    pillow.init()
    warnings.filterwarnings("ignore", module=r"PIL\.")
    if format not in pillow.OPEN:
        return {}
    # Not `open`, which refuses a very large image even though no pixel of it is decoded here.
    width, height = pillow.OPEN[format][0](file, "").size
    return {"width": width, "height": height}


def _audio_metadata(file: IO[bytes], ending: str) -> dict[str, Any]:
    tinytag = import_extra("tinytag", "files", "Reading the length of audio")
    seconds = tinytag.TinyTag.get(f"audio.{ending}", file, tags=False).duration
    if not seconds or seconds < 0:
        raise ValueError("no sound was found in it")
    return {"seconds": Decimal(f"{seconds:.3f}".rstrip("0").rstrip("."))}
