"""A backup repository: a folder or bucket with a manifest for each backup, and shared objects.

Objects are named by their SHA-256. A manifest is written last, so a backup without one does not
exist. A table is stored as gzip pieces. Each holds MessagePack arrays of rows, and each array
follows its length in four bytes.
"""

import gzip
import hashlib
import os
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

import msgspec

from thresher.archive import object_store
from thresher.archive.bucket import Bucket
from thresher.archive.bucket_address import BucketAddress
from thresher.model import filesystem
from thresher.model.errors import ThresherError, UsageError
from thresher.ops.backup.manifest import ArchiveEntry, Blob, Manifest, TableDump
from thresher.ops.verification import scratch_folder, temporary_errors
from thresher.store.disk_collections import DiskDict, disk_dict

ID_FORMAT = "%Y%m%dT%H%M%SZ"
OBJECTS = "objects"

FOLDERS = ("backups", "locks", OBJECTS)
_FOLDERS = re.compile("|".join(FOLDERS))
_MANIFEST = re.compile(r"backups/(\d{8}T\d{6}Z)\.json", re.ASCII)
_PIECE_BYTES = 32 << 20
_BATCH_ROWS = 500
_PROBLEMS_SHOWN = 10


class BackupDamaged(ThresherError):
    """Part of a backup is missing, or is not as it was written."""


def object_key(blob: Blob) -> str:
    """Return where a blob is stored in a repository."""
    return f"{OBJECTS}/{blob.sha256[:2]}/{blob.sha256}"


def manifest_key(id: str) -> str:
    """Return where a backup's manifest is stored in a repository."""
    return f"backups/{id}.json"


class Repository:
    """An open backup repository. Every object that it reads is checked against its digest."""

    def __init__(
        self, name: str, place: object_store.ObjectStore, scratch: Path, verified: DiskDict[bool]
    ) -> None:
        self.name, self.objects, self.scratch = name, place, scratch
        self._verified = verified  # what has been read back, which need not be read twice

    @property
    def location(self) -> str:
        """The folder, or the bucket with its server, for messages."""
        place = self.objects
        return f"{self.name} at {place.server}" if isinstance(place, Bucket) else self.name

    def ids(self) -> list[str]:
        """Return the ids of the finished backups, oldest first."""
        found = (_MANIFEST.fullmatch(entry.name) for entry in self.objects.entries("backups"))
        return sorted(match[1] for match in found if match)

    def choose(self, id: str | None) -> str:
        """Check that a backup of that id exists, and return the id. None stands for the newest."""
        if not (ids := self.ids()):
            place = self.objects
            advice = place.address.advice_if_missing if isinstance(place, Bucket) else ""
            raise ThresherError(
                f"there is no finished backup in {self.location}. "
                f"Name the place given to `backup`. {advice}".rstrip()
            )
        if id is not None and id not in ids:
            raise UsageError(f'there is no backup "{id}" in {self.name}. The newest is {ids[-1]}.')
        return id or ids[-1]

    def manifest(self, id: str) -> Manifest:
        """Read a backup's manifest. Raises BackupDamaged."""
        with self._reading("the manifest", manifest_key(id)):
            manifest = Manifest.decode(b"".join(self.objects.chunks(manifest_key(id))))
            if manifest.id != id:
                raise ValueError("it is that of another backup")
        return manifest

    def write(self, key: str, data: bytes) -> None:
        """Store a small file, such as a manifest."""
        path = self.scratch / key.replace("/", "-")
        with temporary_errors():
            path.write_bytes(data)
        self.objects.upload(path, key)

    def store(self, path: Path, blob: Blob) -> bool:
        """Upload a file as that blob, unless an intact copy is there. Return True if it did."""
        if self.holds(blob):
            return False
        self.objects.upload(path, object_key(blob))
        return True

    def holds(self, blob: Blob, *, by_size: bool = False) -> bool:
        """Return True if an intact copy of the blob is there. `by_size` trusts its size alone."""
        with suppress(OSError, BackupDamaged):
            if self.objects.size(object_key(blob)) == blob.size:
                if by_size:
                    self._verified.put(blob.sha256, True)
                self.check(blob, "an object")
                return True
        return False

    def check(self, blob: Blob, what: str) -> None:
        """Read a blob back, unless that has been done. Raises BackupDamaged, which names `what`."""
        if not self._verified.get(blob.sha256):
            for _ in self._chunks(blob, what):
                pass

    def fetch(self, blob: Blob, what: str) -> Path:
        """Download a blob and check it. The file lasts until the next fetch."""
        path = self.scratch / "fetched"
        with temporary_errors(), path.open("wb") as file:
            file.writelines(self._chunks(blob, what))
        return path

    def write_table(self, name: str, columns: Sequence[str], rows: Iterable[Any]) -> TableDump:
        """Store rows in the repository, and return their entry for the manifest."""
        left, count, pieces = iter(rows), 0, []
        batches = iter(lambda: list(islice(left, _BATCH_ROWS)), [])
        path = self.scratch / "piece"
        for first in batches:
            with temporary_errors(), path.open("w+b") as file:
                # With no name and no time, the same rows make the same object.
                with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as packed:
                    for batch in chain([first], batches):
                        data = msgspec.msgpack.encode(batch)
                        packed.write(len(data).to_bytes(4, "big") + data)
                        count += len(batch)
                        if file.tell() >= _PIECE_BYTES:
                            break
                size = file.tell()
                file.seek(0)
                pieces.append(Blob(hashlib.file_digest(file, "sha256").hexdigest(), size))
            self.store(path, pieces[-1])
        return TableDump(str(name), list(map(str, columns)), count, pieces)

    def read_batches(self, table: TableDump, row_type: Any = list[Any]) -> Iterator[list[Any]]:
        """Yield a table's rows in batches. Raises BackupDamaged."""
        decoder, count = msgspec.msgpack.Decoder(list[row_type]), 0
        what = f"the table {table.name}"
        try:
            for piece in table.pieces:
                # Once open, it outlasts its name, and so whatever the caller fetches meanwhile.
                path = self.fetch(piece, what)
                with temporary_errors(), gzip.open(path) as packed:
                    path.unlink()
                    while length := _unpack(packed, 4):
                        batch = decoder.decode(_unpack(packed, int.from_bytes(length, "big")))
                        if not batch or any(len(row) != len(table.columns) for row in batch):
                            raise ValueError("its rows do not fit its columns")
                        count += len(batch)
                        yield batch
            if count != table.count:
                raise ValueError(f"it has {count:,} rows in place of {table.count:,}")
        except (ValueError, msgspec.MsgspecError) as error:
            raise BackupDamaged(f"{what} is damaged: {error}") from error

    def archive_entries(self, manifest: Manifest) -> Iterator[ArchiveEntry]:
        """Yield the segments and downloads of a backup."""
        return chain.from_iterable(self.read_batches(manifest.archive, ArchiveEntry))

    def needed_blobs(self, manifest: Manifest) -> Iterator[Blob]:
        """Yield every blob that a backup needs."""
        for table in (*manifest.tables, manifest.archive):
            yield from table.pieces
        yield from (entry.blob for entry in self.archive_entries(manifest))

    def find_damage(self, manifest: Manifest) -> Iterator[str]:
        """Read a whole backup back, and yield a sentence for each thing that is wrong."""
        for table in manifest.tables:
            try:
                for _ in self.read_batches(table):
                    pass
            except BackupDamaged as error:
                yield str(error)
        try:
            for entry in self.archive_entries(manifest):
                try:
                    self.check(entry.blob, entry.name)
                except BackupDamaged as error:
                    yield str(error)
        except BackupDamaged as error:
            yield str(error)

    def _chunks(self, blob: Blob, what: str) -> Iterator[bytes]:
        hashed, size = hashlib.sha256(), 0
        with self._reading(what, object_key(blob)):
            for chunk in self.objects.chunks(object_key(blob)):
                hashed.update(chunk)
                size += len(chunk)
                yield chunk
            if Blob(hashed.hexdigest(), size) != blob:
                raise ValueError("it does not match its digest")
        self._verified.put(blob.sha256, True)

    @contextmanager
    def _reading(self, what: str, key: str) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError) as error:
            state = "missing" if isinstance(error, FileNotFoundError) else "damaged"
            cause = getattr(error, "strerror", None) or error
            raise BackupDamaged(f"{what} is {state}: {self.name}/{key}: {cause}") from error


@contextmanager
def open_repository(place: str | os.PathLike[str], *, create: bool = False) -> Iterator[Repository]:
    """Open the repository in a folder or at `s3://bucket/prefix`. `create` makes a missing one."""
    written = os.fspath(place)
    where: object_store.ObjectStore
    if bucket := bucket_at(written):
        if create:
            _refuse_archive_bucket(bucket)
            object_store.create_if_missing(bucket)
        name, where = str(bucket.address), bucket
    else:
        folder = _folder_at(written)
        if create:
            filesystem.make_private(folder, _FOLDERS)
        name, where = str(folder), object_store.Folder(folder)
    with scratch_folder() as scratch, disk_dict(bool) as verified:
        yield Repository(name, where, scratch, verified)


def bucket_at(place: str) -> Bucket | None:
    """Return the bucket that an s3:// address names, or None for any other address.

    It is reached with the backups' own settings if there are any, and otherwise the archive's.
    """
    if not re.match(r"s3://[^/]", place):
        return None
    address = BucketAddress.of_backups(place)
    return Bucket(address, bucket="the bucket's name", region="THRESHER_BACKUP_S3_REGION")


def _folder_at(place: str) -> Path:
    if not place.strip() or "\0" in place or re.match(r"\w\w+:/", place):
        raise UsageError("name a folder for the backups, or a bucket like s3://my-bucket/dir")
    folder = Path(place).expanduser().absolute()
    if os.path.lexists(folder) and not os.path.isdir(folder):  # noqa: PTH112
        raise UsageError(f"{folder} is not a folder. Name the folder of the backups.")
    return folder


def _refuse_archive_bucket(bucket: Bucket) -> None:
    archive = BucketAddress.find()
    if archive and str(archive) == str(bucket.address) and Bucket(archive).server == bucket.server:
        raise UsageError(
            f"{archive} at {bucket.server} is the archive itself, so a backup there would be lost "
            f"with it. Name another bucket, or another server in THRESHER_BACKUP_S3_ENDPOINT."
        )


def raise_if_damaged(problems: Iterable[object], headline: str, remedy: str) -> None:
    """Raise BackupDamaged with the first few problems, if there are any."""
    left = iter(problems)
    if lines := [f"  {problem}" for problem in islice(left, _PROBLEMS_SHOWN)]:
        if more := sum(1 for _ in left):
            lines.append(f"  and {more:,} more")
        raise BackupDamaged("\n".join([f"{headline}:", *lines, remedy]))


def _unpack(packed: gzip.GzipFile, size: int) -> bytes:
    try:
        return packed.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(error) from error
