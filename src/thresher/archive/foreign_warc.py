"""Read WARC files as other tools write them, telling a whole record from a torn one.

warcio cannot stand in for this. It returns a torn record as if it were whole, and gives up on a
file at the first junk between records, or if the file was gzipped as one piece.
"""

import base64
import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Container, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple

from thresher.model.errors import UsageError

TORN = "cut short"
DAMAGED = "damaged"

_VERSION = re.compile(rb"WARC/[01]\.\d+\s*")
_CHUNK = 1 << 20
_LONGEST_HEAD = 16 << 20
_IN_MEMORY = 8 << 20
_BROKEN = (gzip.BadGzipFile, zlib.error)
_HINTS = {
    b"PK\x03\x04": "If it is WACZ, unzip it and import the files in archive/.",
    b"\x28\xb5\x2f\xfd": "Unpack it with zstd first.",
    b"\x5d\x2a\x4d\x18": "Unpack it with zstd first.",
    b"filedesc:": "Convert it from ARC first, as `warcio recompress` does.",
}


class ForeignRecord(NamedTuple):
    """One record of a file. `fault` is TORN or DAMAGED if it cannot be trusted."""

    fields: list[tuple[str, str]]  # with names in lower case
    block: IO[bytes]  # it lasts until the next is read
    fault: str | None = None

    def get(self, name: str) -> str:
        """Return a field's first value, or ""."""
        return next(iter(self.get_all(name)), "")

    def get_all(self, name: str) -> list[str]:
        """Return a field's values, without the angle brackets around an id or a URI."""
        found = (value for key, value in self.fields if key == name)
        return [value[1:-1] if value[:1] + value[-1:] == "<>" else value for value in found]


class DamagedCompression(Exception):
    """The file's gzip stream is broken, so nothing more can be read from it."""


def records(path: Path, types: Container[str] | None = None) -> Iterator[ForeignRecord]:
    """Yield a file's records. Only those of `types` come with their blocks.

    Raises UsageError at the start for a file that is not WARC, and later DamagedCompression.
    """
    with ExitStack() as stack:
        file = _open(path, stack)
        more = True
        while more:
            with SpooledTemporaryFile(_IN_MEMORY) as block:
                try:
                    fields, fault = _read_record(file, block, types)
                except EOFError:
                    yield ForeignRecord([], block, TORN)
                    return
                except _BROKEN as error:
                    raise DamagedCompression from error
                broken = None
                try:
                    more, is_clean = _skip_to_next(file)
                    fault = fault if is_clean else DAMAGED
                except (EOFError, *_BROKEN) as error:
                    broken = error
                    fault = DAMAGED if "CRC" in str(error) else fault
                block.seek(0)
                yield ForeignRecord(fields, block, fault)
                if isinstance(broken, EOFError):
                    yield ForeignRecord([], block, TORN)
                    return
                if broken:
                    raise DamagedCompression from broken


def _open(path: Path, stack: ExitStack) -> IO[bytes] | gzip.GzipFile:
    """Open a file, gzipped or not, and read past the first record's version line."""
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a plain file. Name the WARC files themselves.")
        raw = stack.enter_context(path.open("rb"))
        is_packed = raw.peek(2)[:2] == b"\x1f\x8b"
        file = stack.enter_context(gzip.GzipFile(fileobj=raw)) if is_packed else raw
        first = file.readline(100)
    except (EOFError, *_BROKEN):
        first = b""
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
    if not _VERSION.fullmatch(first):
        hints = (hint for start, hint in _HINTS.items() if first.startswith(start))
        raise UsageError(f"{path} is not WARC. {next(hints, 'Give a .warc or .warc.gz file.')}")
    return file


def _read_record(
    file: io.BufferedIOBase | IO[bytes], block: IO[bytes], types: Container[str] | None
) -> tuple[list[tuple[str, str]], str | None]:
    lines = head_lines(file)
    if lines is None:
        raise EOFError
    fields = [(name.decode("latin-1").lower(), text_of(value)) for name, value in pairs(lines)]
    entry = ForeignRecord(fields, block)
    if not re.fullmatch(r"[0-9]{1,18}", entry.get("content-length")):
        return fields, DAMAGED
    is_wanted = types is None or entry.get("warc-type").lower() in types
    # Tools disagree on what the digest of a revisit's block covers.
    stated = entry.get("warc-block-digest") if entry.get("warc-type") != "revisit" else ""
    hashed = hasher_for(stated) if is_wanted else None
    left = int(entry.get("content-length"))
    while left:
        if not (chunk := file.read(min(left, _CHUNK))):
            raise EOFError
        left -= len(chunk)
        if is_wanted:
            block.write(chunk)
        if hashed:
            hashed.update(chunk)
    return fields, DAMAGED if hashed and not matches_digest(stated, hashed.digest()) else None


def _skip_to_next(file: io.BufferedIOBase | IO[bytes]) -> tuple[bool, bool]:
    """Read past the next version line. Return whether there was one, and only blanks before it."""
    is_clean = True
    while line := file.readline(_CHUNK):
        if line.endswith(b"\n") and _VERSION.fullmatch(line):
            return True, is_clean
        if b"WARC/1.0\r".startswith(line) or b"WARC/1.1\r".startswith(line):
            raise EOFError
        is_clean &= not line.strip(b"\r\n\0")
    return False, is_clean


def head_lines(file: io.BufferedIOBase | IO[bytes]) -> list[bytes] | None:
    """Read header lines up to a blank one, joining folded lines. Return None if none comes."""
    lines: list[bytes] = []
    room = _LONGEST_HEAD
    while (line := file.readline(room)).endswith(b"\n"):
        room -= len(line)
        if not line.strip(b"\r\n"):
            return lines
        if lines and line[:1] in b" \t":
            lines[-1] += b" " + line.strip()
        else:
            lines.append(line.strip())
    return None


def pairs(lines: list[bytes]) -> list[tuple[bytes, bytes]]:
    """Split header lines into names and values, leaving out the malformed ones."""
    split = (line.partition(b":") for line in lines)
    return [(name.strip(), value.strip()) for name, colon, value in split if colon and name]


def text_of(raw: bytes) -> str:
    """Decode a header's bytes, whatever they hold, into text that can be stored."""
    return re.sub(r"[\0\r]", " ", raw.decode(errors="replace"))


def hasher_for(stated: str) -> Any:
    """Return a new hash of the algorithm that a digest field names, or None if it is unknown."""
    name = stated.partition(":")[0].lower().replace("-", "")
    is_known = name in ("md5", "sha1", "sha256", "sha512")
    return hashlib.new(name, usedforsecurity=False) if is_known else None


def matches_digest(stated: str, digest: bytes) -> bool:
    """Return True if a digest field states this digest, in base 16, 32 or 64."""
    value = stated.partition(":")[2].strip().rstrip("=")
    in_any_case = (base64.b32encode(digest).decode().rstrip("=").lower(), digest.hex())
    as_written = (base64.b64encode(digest), base64.urlsafe_b64encode(digest))
    return value.lower() in in_any_case or value in (
        form.decode().rstrip("=") for form in as_written
    )
