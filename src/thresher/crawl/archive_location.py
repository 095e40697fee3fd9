"""Check that a process's archive is the one that the database names, before it writes there."""

import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from thresher.archive import disk, object_store
from thresher.archive.bucket import Bucket
from thresher.archive.captures import Archive
from thresher.model.errors import BucketAway, BucketRefused, UsageError
from thresher.model.filesystem import make_private_folder
from thresher.store import properties
from thresher.store.database import Database
from thresher.store.maintenance import archive_index
from thresher.store.pages import segments
from thresher.store.runtime import nodes


def prepare_archive(database: Database, archive: Archive, *, will_write: bool = True) -> None:
    """Check the archive's bucket or folder, and create it. Raise if it cannot work.

    A bucket that is only unreachable passes, since it may come back.
    """
    _agree_on_the_bucket(database, archive)
    if will_write and archive.bucket is None and not database.is_sqlite:
        _agree_on_the_folder(database, archive.folder)
    elif will_write:
        with disk.explain_errors(archive.folder):
            make_private_folder(archive.folder)


def record_restored(conn: Connection, archive: Archive) -> None:
    """Record where a restored archive is, since a backup names its old place or none."""
    properties.put(conn, properties.BUCKET, _bucket_name(archive))
    if archive.bucket is None and conn.dialect.name != "sqlite":
        properties.put(conn, properties.FOLDER, _folder_name(archive.folder))


def is_elsewhere(database: Database, size_of: Callable[[str], int]) -> bool:
    """Return True if the database has segments, and a place has none of a sample of them."""
    with database.read() as conn:
        names = archive_index.sample_segments(conn)
    return bool(names) and not any(_holds(size_of, name) for name in names)


def _agree_on_the_folder(database: Database, folder: Path) -> None:
    """Refuse a missing folder if the database names another, whose captures it needs.

    One folder may have several paths, so any that exists is taken for the one that came first.
    """
    here = _folder_name(folder)
    with database.write() as conn, disk.explain_errors(folder):
        first = properties.put_if_absent(conn, properties.FOLDER, here)
        if first != here and not folder.is_dir():
            raise UsageError(
                f"this database's archive is in {first}, not in {folder}. Set THRESHER_HOME to "
                "that home, or give every machine one THRESHER_S3_BUCKET. If that archive is "
                f"lost, make the folder {folder}: its pages are then fetched again."
            )
        make_private_folder(folder)


def _agree_on_the_bucket(database: Database, archive: Archive) -> None:
    bucket, here = archive.bucket, _bucket_name(archive)
    with database.read() as conn:
        known = properties.get(conn, properties.BUCKET)
        if here is None and known is None:
            return
        newest, is_in_use = segments.newest_closed(conn), bool(nodes.alive(conn, "worker"))
    if known and here != known and not (_holds(archive.size, newest) if newest else not is_in_use):
        raise UsageError(
            f"this database's archive is in {known}, not in {here or archive.folder}. "
            "Set THRESHER_S3_BUCKET as on the other machines, or first copy the archive there."
        )
    if bucket:
        _check(bucket, may_create=not newest or archive.on_disk(newest) is not None)
        advice = bucket.address.advice_if_missing
        # To go on would split the archive between two servers.
        if newest and advice and not _holds(archive.size, newest):
            raise UsageError(
                f"this database's archive is not in {here} at {bucket.server}. {advice} "
                "If it is lost, unset AWS_ENDPOINT_URL_S3: its pages are then fetched again."
            )
    if here != known:
        with database.write() as conn:
            properties.put(conn, properties.BUCKET, here)


def _folder_name(folder: Path) -> str:
    return f"{folder} on {socket.gethostname()}"


def _bucket_name(archive: Archive) -> str | None:
    return str(archive.bucket.address) if archive.bucket else None


def _holds(size_of: Callable[[str], int], segment: str) -> bool:
    with suppress(FileNotFoundError):
        return size_of(segment) > 0
    return False


def _check(bucket: Bucket, *, may_create: bool) -> None:
    try:
        if may_create:
            object_store.create_if_missing(bucket)
        else:
            bucket.check()
    except BucketRefused:
        raise
    except BucketAway:
        pass
