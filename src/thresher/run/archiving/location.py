"""Before it writes, each process makes sure that its archive is the one that the database names."""

from contextlib import suppress

from thresher.archive import objects
from thresher.archive.bucket import Bucket, Refused
from thresher.archive.captures import Archive
from thresher.model.errors import BucketAway, UsageError
from thresher.store import facts
from thresher.store.database import Database
from thresher.store.fleet import workers
from thresher.store.pages import segments


def prepare_archive(database: Database, archive: Archive) -> None:
    """It refuses a bucket that cannot work. One that is only away may come back."""
    bucket = archive.bucket
    here = str(bucket.address) if bucket else None
    with database.read() as conn:
        known = facts.find(conn, facts.BUCKET)
        if here is None and known is None:
            return
        newest, is_in_use = segments.newest_closed(conn), bool(workers.alive(conn))
    if known and here != known and not (_holds(archive, newest) if newest else not is_in_use):
        raise UsageError(
            f"this database's archive is in {known}, not in {here or archive.folder}. "
            "Set THRESHER_S3_BUCKET as on the other machines, or first copy the archive there."
        )
    if bucket:
        _check(bucket, may_create=not newest or archive.on_disk(newest) is not None)
    if here != known:
        with database.write() as conn:
            facts.record(conn, facts.BUCKET, here)


def _holds(archive: Archive, segment: str) -> bool:
    with suppress(FileNotFoundError):
        return archive.size(segment) > 0
    return False


def _check(bucket: Bucket, *, may_create: bool) -> None:
    try:
        if may_create:
            objects.made_if_missing(bucket)
        else:
            bucket.check()
    except Refused:
        raise
    except BucketAway:
        pass
