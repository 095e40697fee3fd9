"""Back up the database and the archive, and restore them on either back end."""

import os

from thresher.api.lookup import Folder
from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.model.table import Row
from thresher.ops.backup import create, lock, prune, repository
from thresher.ops.backup.manifest import Manifest
from thresher.ops.backup.repository import BackupDamaged, raise_if_damaged
from thresher.ops.backup.restore import restore_backup
from thresher.store import driver_errors
from thresher.store.accounts import access
from thresher.store.schema.outbox_tables import webhooks

Place = str | os.PathLike[str]


def backup(
    destination: Place,
    *,
    keep: int | None = None,
    skip_damaged: bool = False,
    quick: bool = False,
    home: Folder = None,
) -> Row:
    """Add a backup to a folder or to `s3://bucket/prefix`, and read it back.

    `keep` then prunes all but that many. `skip_damaged` goes on without what cannot be read.
    `quick` trusts the objects of the last backup by their size.
    """
    if keep is not None:
        _check_keep(keep)
    found = Home.find(home)
    create.require_database(found)
    with repository.open_repository(destination, create=True) as place, lock.held(place) as confirm:
        manifest, copied = create.create_backup(
            found, place, confirm, skip_damaged=skip_damaged, quick=quick
        )
        try:
            done = prune.prune_repository(place, keep) if keep else {}
        except BackupDamaged as error:
            raise BackupDamaged(f"the backup {manifest.id} is whole, but {error}") from error
        made = _described(manifest) | {"place": place.location, "copied": copied}
        return made | {name: done.get(name, []) for name in ("pruned", "spared")}


def restore(origin: Place, *, id: str | None = None, home: Folder = None) -> Row:
    """Restore the newest backup, or the one with that `id`, to a database without data."""
    found = Home.find(home)
    with repository.open_repository(origin) as place:
        manifest = restore_backup(found, place, id)
    hooks = sum(rows.count for rows in manifest.tables if rows.name == webhooks.name)
    with found.open() as database, database.read() as conn:
        keys = [key.name for key in access.all_keys(conn) if key.revoked_at is None]
    return _described(manifest) | {"webhooks": hooks, "keys": keys, **_places(found)}


def backups(origin: Place) -> list[Row]:
    """List the backups, oldest first. One with a damaged manifest has only `id` and `error`."""
    found = []
    with repository.open_repository(origin) as place:
        for id in place.ids():
            try:
                found.append(_described(place.manifest(id)))
            except BackupDamaged as error:
                found.append({"id": id, "error": str(error)})
    return found


def verify_backups(origin: Place, *, id: str | None = None, every: bool = False) -> list[Row]:
    """Read back the newest backup, the one with that `id`, or every one. Each has `damage`."""
    if id and every:
        raise UsageError("give --id or --all, not both.")
    with repository.open_repository(origin) as place:
        chosen = place.choose(id)
        ids = place.ids() if every else [chosen]
        return [{"id": backup_id, "damage": _damage(place, backup_id)} for backup_id in ids]


def prune_backups(origin: Place, *, keep: int) -> Row:
    """Keep that many of the newest backups, once the very newest has been read back."""
    _check_keep(keep)
    with repository.open_repository(origin) as place:
        place.choose(None)
        with lock.held(place):
            raise_if_damaged(
                _damage(place, place.choose(None)),
                "nothing was pruned, as the newest backup is damaged",
                "Take a new backup first.",
            )
            return prune.prune_repository(place, keep)


def _places(home: Home) -> Row:
    archive = str(home.s3 or home.archive.folder)
    return {"database": driver_errors.database_name(home.database_url), "archive": archive}


def _damage(place: repository.Repository, id: str) -> list[str]:
    try:
        return list(place.find_damage(place.manifest(id)))
    except BackupDamaged as error:
        return [str(error)]


def _check_keep(keep: int) -> None:
    if type(keep) is not int or keep < 1:
        raise UsageError("--keep is a number of backups. Give 1 or more.")


def _described(manifest: Manifest) -> Row:
    stored = sum(piece.size for rows in manifest.tables for piece in rows.pieces)
    return {
        "id": manifest.id,
        "taken_at": manifest.taken_at,
        "revision": manifest.revision,
        "rows": sum(rows.count for rows in manifest.tables),
        "parts": manifest.archive.count,
        "bytes": stored + manifest.archive_bytes,
        "spooled": manifest.spooled,
        "flaws": manifest.flaws,
        "problems": manifest.problems,
    }
