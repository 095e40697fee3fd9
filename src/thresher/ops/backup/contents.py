"""Rows in a backup: gzip pieces of MessagePack arrays, each after its length in four bytes."""

import gzip
import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import msgspec

from thresher.ops.backup.manifest import Blob, Item, Manifest, Rows
from thresher.ops.backup.repository import Damaged, Vault
from thresher.ops.verification import temporary_errors

_PIECE_BYTES = 32 << 20
_ROWS_A_BATCH = 500


def write(vault: Vault, name: str, columns: Sequence[str], rows: Iterable[Any]) -> Rows:
    left, count, pieces = iter(rows), 0, []
    batches = iter(lambda: list(islice(left, _ROWS_A_BATCH)), [])
    path = vault.scratch / "piece"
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
        vault.store(path, pieces[-1])
    return Rows(str(name), list(map(str, columns)), count, pieces)


def batches(vault: Vault, rows: Rows, row_type: Any = list[Any]) -> Iterator[list[Any]]:
    """Raises Damaged."""
    decoder, count = msgspec.msgpack.Decoder(list[row_type]), 0
    what = f"the table {rows.name}"
    try:
        for piece in rows.pieces:
            # Once open, it outlasts its name, and so whatever the caller fetches meanwhile.
            path = vault.fetch(piece, what)
            with temporary_errors(), gzip.open(path) as packed:
                path.unlink()
                while length := _read(packed, 4):
                    batch = decoder.decode(_read(packed, int.from_bytes(length, "big")))
                    if not batch or any(len(row) != len(rows.columns) for row in batch):
                        raise ValueError("its rows do not fit its columns")
                    count += len(batch)
                    yield batch
        if count != rows.count:
            raise ValueError(f"it has {count:,} rows in place of {rows.count:,}")
    except (ValueError, msgspec.MsgspecError) as error:
        raise Damaged(f"{what} is damaged: {error}") from error


def _read(packed: gzip.GzipFile, size: int) -> bytes:
    try:
        return packed.read(size)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise ValueError(error) from error


def items(vault: Vault, manifest: Manifest) -> Iterator[Item]:
    return chain.from_iterable(batches(vault, manifest.archive, Item))


def blobs(vault: Vault, manifest: Manifest) -> Iterator[Blob]:
    """All that a backup needs."""
    for rows in (*manifest.tables, manifest.archive):
        yield from rows.pieces
    yield from (item.blob for item in items(vault, manifest))


def check(vault: Vault, manifest: Manifest) -> Iterator[str]:
    """Read it all back. Yields what is wrong."""
    for rows in manifest.tables:
        try:
            for _ in batches(vault, rows):
                pass
        except Damaged as error:
            yield str(error)
    try:
        for item in items(vault, manifest):
            try:
                vault.check(item.blob, item.name)
            except Damaged as error:
                yield str(error)
    except Damaged as error:
        yield str(error)


def refuse(problems: Iterable[object], headline: str, remedy: str, most: int = 10) -> None:
    left = iter(problems)
    if lines := [f"  {one}" for one in islice(left, most)]:
        if more := sum(1 for _ in left):
            lines.append(f"  and {more:,} more")
        raise Damaged("\n".join([f"{headline}:", *lines, remedy]))
