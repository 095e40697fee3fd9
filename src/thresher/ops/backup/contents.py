"""Write, read and check what a manifest points to.

A table is stored as gzip pieces. Each holds MessagePack arrays of rows, and each array follows its
length in four bytes.
"""

import gzip
import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import msgspec

from thresher.ops.backup.manifest import ArchiveEntry, Blob, Manifest, TableDump
from thresher.ops.backup.repository import BackupDamaged, Repository
from thresher.ops.verification import temporary_errors

_PIECE_BYTES = 32 << 20
_BATCH_ROWS = 500


def write_table(
    repository: Repository, name: str, columns: Sequence[str], rows: Iterable[Any]
) -> TableDump:
    """Store rows in the repository, and return their entry for the manifest."""
    left, count, pieces = iter(rows), 0, []
    batches = iter(lambda: list(islice(left, _BATCH_ROWS)), [])
    path = repository.scratch / "piece"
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
        repository.store(path, pieces[-1])
    return TableDump(str(name), list(map(str, columns)), count, pieces)


def read_batches(
    repository: Repository, table: TableDump, row_type: Any = list[Any]
) -> Iterator[list[Any]]:
    """Yield a table's rows in batches. Raises BackupDamaged."""
    decoder, count = msgspec.msgpack.Decoder(list[row_type]), 0
    what = f"the table {table.name}"
    try:
        for piece in table.pieces:
            # Once open, it outlasts its name, and so whatever the caller fetches meanwhile.
            path = repository.fetch(piece, what)
            with temporary_errors(), gzip.open(path) as packed:
                path.unlink()
                while length := _read(packed, 4):
                    batch = decoder.decode(_read(packed, int.from_bytes(length, "big")))
                    if not batch or any(len(row) != len(table.columns) for row in batch):
                        raise ValueError("its rows do not fit its columns")
                    count += len(batch)
                    yield batch
        if count != table.count:
            raise ValueError(f"it has {count:,} rows in place of {table.count:,}")
    except (ValueError, msgspec.MsgspecError) as error:
        raise BackupDamaged(f"{what} is damaged: {error}") from error


def _read(packed: gzip.GzipFile, size: int) -> bytes:
    try:
        return packed.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(error) from error


def archive_entries(repository: Repository, manifest: Manifest) -> Iterator[ArchiveEntry]:
    """Yield the segments and downloads of a backup."""
    return chain.from_iterable(read_batches(repository, manifest.archive, ArchiveEntry))


def needed_blobs(repository: Repository, manifest: Manifest) -> Iterator[Blob]:
    """Yield every blob that a backup needs."""
    for table in (*manifest.tables, manifest.archive):
        yield from table.pieces
    yield from (entry.blob for entry in archive_entries(repository, manifest))


def find_damage(repository: Repository, manifest: Manifest) -> Iterator[str]:
    """Read a whole backup back, and yield a sentence for each thing that is wrong."""
    for table in manifest.tables:
        try:
            for _ in read_batches(repository, table):
                pass
        except BackupDamaged as error:
            yield str(error)
    try:
        for entry in archive_entries(repository, manifest):
            try:
                repository.check(entry.blob, entry.name)
            except BackupDamaged as error:
                yield str(error)
    except BackupDamaged as error:
        yield str(error)


def raise_if_damaged(
    problems: Iterable[object], headline: str, remedy: str, most: int = 10
) -> None:
    """Raise BackupDamaged with the first few problems, if there are any."""
    left = iter(problems)
    if lines := [f"  {problem}" for problem in islice(left, most)]:
        if more := sum(1 for _ in left):
            lines.append(f"  and {more:,} more")
        raise BackupDamaged("\n".join([f"{headline}:", *lines, remedy]))
