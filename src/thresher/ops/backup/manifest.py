"""The manifest, which lists what a backup holds.

Every later release must read it, so add only fields with defaults, and rename none.
"""

import hashlib
import json
import re
from typing import Annotated, Any, NamedTuple

import msgspec

from thresher.model.errors import TooOld

FORMAT = 1

# A backup may come from anywhere, so whatever becomes part of a path has a fixed shape.
Sha256 = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{64}\Z")]
ARCHIVE_NAME = re.compile(r"\A(\d+/[\w-]+\.warc|files/[0-9a-f]{2}/[0-9a-f]{64})\Z", re.ASCII)
ArchiveName = Annotated[str, msgspec.Meta(pattern=f"(?a){ARCHIVE_NAME.pattern}")]


class Blob(msgspec.Struct, frozen=True):
    """An object in the repository."""

    sha256: Sha256
    size: int


class TableDump(msgspec.Struct, frozen=True):
    """The rows of one table, stored as a series of blobs."""

    name: str
    columns: list[str]
    count: int
    pieces: list[Blob]


class ArchiveEntry(NamedTuple):
    """A segment or a download in a backup."""

    name: ArchiveName
    sha256: Sha256
    size: int
    is_sound: bool  # if not, it was copied with its damage

    @property
    def blob(self) -> Blob:
        """The object that holds its bytes."""
        return Blob(self.sha256, self.size)


class Manifest(msgspec.Struct, frozen=True):
    """One backup: its tables, its archive, and what it had to leave out."""

    id: str
    taken_at: str
    revision: str  # of the schema
    tables: list[TableDump]
    last_ids: dict[str, int]
    archive: TableDump  # of archive entries
    archive_bytes: int
    spooled: int  # segments that were still on other machines, and are left out
    flaws: int  # parts that were missing or damaged
    problems: list[str]  # the first of those
    format: int = FORMAT

    def encode(self) -> bytes:
        """Return the manifest as JSON, with a digest of itself."""
        fields = msgspec.to_builtins(self)
        return json.dumps(fields | {"digest": _digest(fields)}, indent=1).encode() + b"\n"

    @classmethod
    def decode(cls, data: bytes) -> "Manifest":
        """Parse a manifest. Raises ValueError if it is damaged, and TooOld if it is too new."""
        try:
            fields = msgspec.json.decode(data, type=dict[str, Any])
            if fields.pop("digest", None) != _digest(fields):
                raise ValueError("it does not match its digest")
            if fields.get("format") != FORMAT:
                raise TooOld("this backup is from a newer thresher. Upgrade thresher.")
            return msgspec.convert(fields, cls)
        except (msgspec.MsgspecError, RecursionError) as error:
            raise ValueError(str(error)) from error


def _digest(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
