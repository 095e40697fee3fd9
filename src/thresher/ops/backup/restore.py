"""Restore a backup: check it, put the archive in place, then fill the database in one step."""

import hashlib
from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlalchemy import Connection

from thresher.archive import objects
from thresher.archive.captures import Archive
from thresher.crawl import archive_location
from thresher.home import Home
from thresher.model.errors import ThresherError, TooOld
from thresher.ops.backup import contents, installations
from thresher.ops.backup.manifest import ARCHIVE_NAME, Item, Manifest
from thresher.ops.backup.repository import Damaged, Vault
from thresher.runtime.lifecycle.start import abort_unfinished_runs
from thresher.store import migrations, runs, sources
from thresher.store.accounts import access
from thresher.store.database import Database, now
from thresher.store.notebook import Notebook, notebook
from thresher.store.outbox import consumers, webhooks
from thresher.store.upkeep import dump, inventory, restoring

_TRIES = 10  # workers that wait on the empty database take its tables in another order
_REMEDY = "Nothing was changed. To find an earlier one for --id: thresher backups list"


def restore_backup(home: Home, vault: Vault, id: str | None) -> Manifest:
    if id is None:
        installations.refuse_to_guess(vault)
    id = vault.choose(id)
    if home.exists:
        with closing(Database(home.database_url)) as database, database.read() as conn:
            _refuse_data(conn)
    manifest = _checked(vault, id)
    with home.open(migrate=True) as database, notebook(bool) as restored:
        if bucket := home.archive.bucket:
            objects.made_if_missing(bucket)
        archive = objects.behind(home.archive)
        for item in contents.items(vault, manifest):
            _put_back(vault, item, archive)
            restored.put(item.name, True)
        for tries_left in reversed(range(_TRIES)):
            try:
                _load(database, home.archive, vault, manifest, restored)
                break
            except ThresherError as error:
                if not (tries_left and restoring.was_deadlock(error)):
                    raise
    return manifest


def _load(
    database: Database, archive: Archive, vault: Vault, manifest: Manifest, restored: Notebook[bool]
) -> None:
    with database.write() as conn:
        restoring.lock(conn)
        _refuse_data(conn)
        with _keeping_consumers(conn):
            _fill(conn, vault, manifest)
            _make_own(conn, restored)
        archive_location.record_restored(conn, archive)


def _refuse_data(conn: Connection) -> None:
    if found := restoring.tables_with_data(conn):
        raise ThresherError(
            f"the database already has data (in {', '.join(found[:3])}), and a restore never "
            "replaces any. Set THRESHER_HOME or THRESHER_DATABASE_URL to a new one."
        )


@contextmanager
def _keeping_consumers(conn: Connection) -> Iterator[None]:
    """Workers that wait here may begin a restored run before they would subscribe again."""
    hooks, others = webhooks.every_one(conn), consumers.every_one(conn)
    yield
    for name in hooks.keys() - webhooks.every_one(conn).keys():
        webhooks.save(conn, hooks[name])
    for one in others:
        consumers.create(conn, one.name)


def _checked(vault: Vault, id: str) -> Manifest:
    headline = f"the backup {id} is damaged"
    try:
        manifest = vault.manifest(id)
    except Damaged as error:
        contents.refuse([error], headline, _REMEDY)
    if migrations.is_unreleased(manifest.revision):
        raise ThresherError(
            f"this backup is of revision {manifest.revision}, from before release 0.1. "
            "Restore it with release 0.1, and then run `thresher db migrate` with this one."
        )
    if manifest.revision not in migrations.REVISIONS:
        raise TooOld("this backup is from a newer thresher. Upgrade thresher.")
    contents.refuse(contents.check(vault, manifest), headline, _REMEDY)
    return manifest


def _put_back(vault: Vault, item: Item, archive: objects.ObjectStore) -> None:
    found = _digest_in(archive, item)
    if found == item.sha256 or (found and not item.is_sound):
        return
    archive.upload(vault.fetch(item.blob, item.name), item.name)
    if _digest_in(archive, item) != item.sha256:
        raise ThresherError(
            f"{item.name} did not read back as it was written. "
            "Check the archive's storage, then run the same command."
        )


def _digest_in(archive: objects.ObjectStore, item: Item) -> str | None:
    """An archive that outlived its database may have more of a segment, which is left alone."""
    hashed, most = hashlib.sha256(), item.size if item.name.endswith(".warc") else None
    try:
        for chunk in objects.first_bytes(archive.chunks(item.name), most):
            hashed.update(chunk)
    except OSError:
        return None
    return hashed.hexdigest()


def _fill(conn: Connection, vault: Vault, manifest: Manifest) -> None:
    """At the backup's own revision, so that the migrations bring its rows up to date."""
    restoring.clear(conn, manifest.revision)
    known = dump.table_names(conn)
    for name in (*(rows.name for rows in manifest.tables), *manifest.last_ids):
        if name not in known:
            raise Damaged(f'the backup names a table "{name}", which its revision does not have.')
    for rows in manifest.tables:
        count = restoring.fill(conn, rows.name, rows.columns, contents.batches(vault, rows))
        if count != rows.count:
            raise ThresherError(
                f"{rows.name} took {count:,} rows in place of {rows.count:,}, so nothing is "
                "restored. Restore to a new database."
            )
    restoring.carry_on_ids(conn, manifest.last_ids)
    migrations.upgrade(conn)


def _make_own(conn: Connection, restored: Notebook[bool]) -> None:
    restoring.reorder_outbox(conn)
    restoring.release_all(conn)
    access.end_every_session(conn)  # some may have been ended since
    absent = [name for name in inventory.names(conn) if not restored.get(name)]
    if stray := next((name for name in absent if not ARCHIVE_NAME.match(name)), None):
        raise Damaged(f'the backup names "{stray}", which is no part of an archive. {_REMEDY}')
    restoring.close_segments(conn, absent, now(conn))
    restoring.rebuild_views(conn)
    for source in sources.with_an_archive(conn):
        if runs.unended(conn, source.id):
            abort_unfinished_runs(conn, source.name, source.id)
    restoring.analyze(conn)
