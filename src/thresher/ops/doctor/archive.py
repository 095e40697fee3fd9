"""Check that the archive can be used, holds what the database says, and is uploaded in time."""

import secrets
import tempfile
from pathlib import Path

from thresher.archive import downloads
from thresher.archive.bucket import Bucket, NoBucket
from thresher.archive.bucket_address import BucketAddress
from thresher.archive.captures import Archive, MissingCapture
from thresher.model.capture import Capture
from thresher.model.doctor import Finding, Findings
from thresher.ops.backup import repository
from thresher.ops.doctor import queries
from thresher.ops.doctor.installation import Installation, Skipped, list_some, nearest_existing
from thresher.settings import settings
from thresher.store.database import now
from thresher.store.pages import segments

_RECENT, _SAMPLE = 5_000, 20
_LONG_WAIT = 600


def check_access(installation: Installation) -> Findings:
    """Check that the archive's folder can be written, and its bucket written and read."""
    archive = installation.home.archive
    installation.has_archive = archive.bucket is None
    try:
        # A file with no name, in a folder that is there already, leaves no trace.
        with tempfile.TemporaryFile(dir=nearest_existing(archive.folder), buffering=0) as probe:
            probe.write(b"probe")
    except OSError as error:
        remedy = "Make it writable, or set THRESHER_HOME to another folder."
        yield Finding("failed", f"cannot write in {archive.folder}: {error.strerror}", remedy)
    else:
        if archive.bucket is None:
            yield Finding("ok", f"{archive.folder} can be written")
    if bucket := archive.bucket:
        yield from _ignored_variables(bucket.address, "the archive")
        try:
            bucket.check()
        except NoBucket:
            remedy = "Check THRESHER_S3_BUCKET. For a new archive, run: thresher db migrate"
            yield Finding(
                "failed",
                f"there is no bucket {bucket.address} at {bucket.server}",
                bucket.address.advice_if_missing or remedy,
            )
            return
        installation.has_archive = True
        yield _round_trip(bucket)
        if bucket.address.region not in (None, bucket.region):
            detail = f"{bucket.address} is in {bucket.region}, not in {bucket.address.region}"
            yield Finding("warning", detail, f"Set THRESHER_S3_REGION to {bucket.region}.")


def check_backups(_: Installation) -> Findings:
    """Check the backups' own S3 settings. Only a command names their bucket, so none is called."""
    if not (settings.backup_s3.has_server_or_keys or settings.backup_s3.region):
        raise Skipped("they have no settings of their own")
    bucket = repository.bucket_at("s3://any")
    assert bucket is not None
    yield from _ignored_variables(bucket.address, "backups")
    yield Finding("ok", f"those in a bucket go to {bucket.server}")


def _ignored_variables(address: BucketAddress, what: str) -> Findings:
    return (Finding("warning", *found) for found in address.ignored_variables(what))


def _round_trip(bucket: Bucket) -> Finding:
    name, sent = f"doctor-{secrets.token_hex(8)}", secrets.token_bytes(32)
    with tempfile.NamedTemporaryFile(buffering=0) as probe:
        probe.write(sent)
        bucket.upload(Path(probe.name), name)
    try:
        (read,) = bucket.read(name, [(8, 16)])
    finally:
        bucket.delete(name)
    if read != sent[8:24]:
        detail = f"{bucket.address} gives back other bytes than were written"
        return Finding("failed", detail, "Use a store that supports ranged reads.")
    return Finding("ok", f"{bucket.address} at {bucket.server} can be listed, written and read")


def check_captures(installation: Installation) -> Findings:
    """Read back a sample of the recent captures."""
    with installation.tables() as conn:
        if not installation.has_archive:
            raise Skipped("the archive cannot be used")
        archive = installation.home.archive
        # The others may be in another machine's spool.
        recent = queries.recent_captures(conn, _RECENT, only_closed=archive.bucket is not None)
    # A segment's last record is the first to go if its file is cut short.
    lasts = {capture.record.segment: capture for capture in reversed(recent) if capture.record}
    spread = recent[:: len(recent) // _SAMPLE + 1]
    chosen = dict.fromkeys([*list(lasts.values())[-_SAMPLE:], *spread])
    faults = []
    for capture in chosen:
        yield None
        if fault := _fault(archive, capture):
            with installation.tables() as conn:
                faults += [fault] if queries.is_unchanged(conn, capture) else []
    if faults:
        elsewhere = archive.bucket and archive.bucket.address.advice_if_missing
        yield Finding(
            "failed",
            f"{len(faults)} of {len(chosen)} recent captures cannot be read, as: {faults[0]}",
            elsewhere
            or "Check that THRESHER_HOME, THRESHER_S3_BUCKET and THRESHER_S3_ENDPOINT are those "
            "that runs use. Then see what is lost with thresher archive verify, and restore a "
            "backup or run with --force.",
        )
    else:
        yield Finding("ok", f"{len(chosen)} recent captures were read" if chosen else "none yet")


def _fault(archive: Archive, capture: Capture) -> str | None:
    if capture.body and capture.body.segment.startswith(downloads.FOLDER):  # too large to read
        return None if archive.holds(capture) else f"{capture.body.segment} is missing"
    try:
        archive.load(capture)
    except MissingCapture as error:
        return str(error)
    return None


def check_uploads(installation: Installation) -> Findings:
    """Report the segments that have no live writer, or have waited long to be uploaded."""
    with installation.tables() as conn:
        if not installation.has_archive:
            raise Skipped("the archive cannot be used")
        if installation.home.s3 is None:
            raise Skipped("there is no bucket to upload to")
        at = now(conn)
        unfinished = [segment for segment in segments.unfinished(conn) if segment.size]
        lost = [segment.name for segment in unfinished if (segment.lease_until or at) < at]
        sealed = {segment.name for segment in unfinished if segment.state == segments.SEALED}
        sealed -= set(lost)
        late = sealed and sealed - queries.segments_written_since(conn, at - _LONG_WAIT)
    if lost:
        yield Finding(
            "warning",
            f"no live process has these segments, which are not uploaded: {list_some(lost)}",
            "Start the worker or the run that wrote them, with the same THRESHER_HOME. "
            "Otherwise their pages are fetched again.",
        )
    if late:
        yield Finding(
            "failed",
            f"these segments have waited over 10 minutes to be uploaded: {list_some(sorted(late))}",
            "Run thresher doctor on each worker's machine: one of them cannot write to the bucket.",
        )
    if not (lost or late):
        yield Finding("ok", f"{len(unfinished)} being written or uploaded")
