"""Restore a backup: check it, put the archive in place, then fill the database in one step."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlalchemy import Connection

from thresher.archive import object_store
from thresher.archive.captures import Archive
from thresher.crawl import archive_location
from thresher.home import Home
from thresher.model.errors import ThresherError, TooOld
from thresher.ops.backup import installations
from thresher.ops.backup.manifest import ARCHIVE_NAME, ArchiveEntry, Manifest
from thresher.ops.backup.repository import BackupDamaged, Repository, raise_if_damaged
from thresher.runtime.lifecycle.start import abort_unfinished_runs
from thresher.store import migrations, runs, sources
from thresher.store.accounts import access
from thresher.store.database import Database, now
from thresher.store.disk_collections import DiskDict, disk_dict
from thresher.store.maintenance import archive_index, dump, restoration
from thresher.store.outbox import consumers, webhooks

_TRIES = 10  # workers that wait on the empty database take its tables in another order
_REMEDY = "Nothing was changed. To find an earlier one for --id: thresher backups list"


def restore_backup(home: Home, repository: Repository, id: str | None) -> Manifest:
    """Restore the backup `id`, or the newest, to a database without data. Return its manifest."""
    if id is None:
        installations.require_one_installation(repository)
    id = repository.choose(id)
    if home.exists:
        with closing(Database(home.database_url)) as database, database.read() as conn:
            _require_empty(conn)
    manifest = _verified_manifest(repository, id)
    with home.open(migrate=True) as database, disk_dict(bool) as restored:
        if bucket := home.archive.bucket:
            object_store.create_if_missing(bucket)
        archive = object_store.store_of(home.archive)
        for entry in repository.archive_entries(manifest):
            _restore_file(repository, entry, archive)
            restored.put(entry.name, True)
        for tries_left in reversed(range(_TRIES)):
            try:
                _restore_database(database, home.archive, repository, manifest, restored)
                break
            except ThresherError as error:
                if not (tries_left and restoration.was_deadlock(error)):
                    raise
    return manifest


def _restore_database(
    database: Database,
    archive: Archive,
    repository: Repository,
    manifest: Manifest,
    restored: DiskDict[bool],
) -> None:
    with database.write() as conn:
        restoration.lock(conn)
        _require_empty(conn)
        with _preserving_consumers(conn):
            _load_tables(conn, repository, manifest)
            _reset_runtime_state(conn, restored)
        archive_location.record_restored(conn, archive)


def _require_empty(conn: Connection) -> None:
    if found := restoration.tables_with_data(conn):
        raise ThresherError(
            f"the database already has data (in {', '.join(found[:3])}), and a restore never "
            "replaces any. Set THRESHER_HOME or THRESHER_DATABASE_URL to a new one."
        )


@contextmanager
def _preserving_consumers(conn: Connection) -> Iterator[None]:
    """Keep the consumers that the empty database already has.

    Workers that wait on it may begin a restored run before they would subscribe again.
    """
    hooks, others = webhooks.by_name(conn), consumers.list_all(conn)
    yield
    for name in hooks.keys() - webhooks.by_name(conn).keys():
        webhooks.save(conn, hooks[name])
    for consumer in others:
        consumers.create(conn, consumer.name)


def _verified_manifest(repository: Repository, id: str) -> Manifest:
    headline = f"the backup {id} is damaged"
    try:
        manifest = repository.manifest(id)
    except BackupDamaged as error:
        raise_if_damaged([error], headline, _REMEDY)
    if migrations.is_unreleased(manifest.revision):
        raise ThresherError(
            f"this backup is of revision {manifest.revision}, from before release 0.1. "
            "Restore it with release 0.1, and then run `thresher db migrate` with this one."
        )
    if manifest.revision not in migrations.REVISIONS:
        raise TooOld("this backup is from a newer thresher. Upgrade thresher.")
    raise_if_damaged(repository.find_damage(manifest), headline, _REMEDY)
    return manifest


def _restore_file(
    repository: Repository, entry: ArchiveEntry, archive: object_store.ObjectStore
) -> None:
    found = _digest_in(archive, entry)
    if found == entry.sha256 or (found and not entry.is_sound):
        return
    archive.upload(repository.fetch(entry.blob, entry.name), entry.name)
    if _digest_in(archive, entry) != entry.sha256:
        raise ThresherError(
            f"{entry.name} did not read back as it was written. "
            "Check the archive's storage, then run the same command."
        )


def _digest_in(archive: object_store.ObjectStore, entry: ArchiveEntry) -> str | None:
    """Return the SHA-256 of the archive's copy of a file, or None if it cannot be read.

    An archive that outlived its database may have more of a segment, which is left alone.
    """
    hashed, most = hashlib.sha256(), entry.size if entry.name.endswith(".warc") else None
    try:
        for chunk in object_store.first_bytes(archive.chunks(entry.name), most):
            hashed.update(chunk)
    except OSError:
        return None
    return hashed.hexdigest()


def _load_tables(conn: Connection, repository: Repository, manifest: Manifest) -> None:
    """Load the rows at the backup's own revision, and let the migrations bring them up to date."""
    restoration.clear(conn, manifest.revision)
    known = dump.table_names(conn)
    for name in (*(table.name for table in manifest.tables), *manifest.last_ids):
        if name not in known:
            raise BackupDamaged(
                f'the backup names a table "{name}", which its revision does not have.'
            )
    for table in manifest.tables:
        count = restoration.fill(conn, table.name, table.columns, repository.read_batches(table))
        if count != table.count:
            raise ThresherError(
                f"{table.name} took {count:,} rows in place of {table.count:,}, so nothing is "
                "restored. Restore to a new database."
            )
    restoration.restore_sequences(conn, manifest.last_ids)
    migrations.upgrade(conn)


def _reset_runtime_state(conn: Connection, restored: DiskDict[bool]) -> None:
    """End the old server's leases, sessions and runs, and fit the rows to this one."""
    restoration.reorder_outbox(conn)
    restoration.release_all(conn)
    access.end_all_sessions(conn)  # some may have been ended since
    absent = [name for name in archive_index.object_names(conn) if not restored.get(name)]
    if stray := next((name for name in absent if not ARCHIVE_NAME.match(name)), None):
        raise BackupDamaged(
            f'the backup names "{stray}", which is no part of an archive. {_REMEDY}'
        )
    restoration.close_segments(conn, absent, now(conn))
    restoration.rebuild_views(conn)
    for source in sources.all_with_archive(conn):
        if runs.unended(conn, source.id):
            abort_unfinished_runs(conn, source.name, source.id)
    restoration.analyze(conn)
