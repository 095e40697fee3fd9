"""Delete older backups, and then the objects that no backup needs."""

import re

from thresher.archive import disk
from thresher.model.table import Row
from thresher.ops.backup.installations import series_by_installation
from thresher.ops.backup.repository import (
    OBJECTS,
    BackupDamaged,
    Repository,
    manifest_key,
    object_key,
)
from thresher.store.disk_collections import disk_dict

# The folder or bucket may hold other things too, and they are not ours to delete.
_OBJECT = re.compile(rf"{OBJECTS}/[0-9a-f]{{2}}/([0-9a-f]{{64}}|{disk.TEMPORARY_NAME.pattern})")


def prune_repository(repository: Repository, keep: int) -> Row:
    """Keep the newest `keep` backups of the installation that made the newest of all.

    Other installations' backups are spared. The caller holds the lock.
    """
    own, *others = series_by_installation(repository)
    ids, spared = own.ids, sorted(id for other in others for id in other.ids)
    kept = ids[-keep:]
    with disk_dict(bool) as needed:
        try:
            kept += _last_without_flaws(repository, ids, kept)
            for id in kept + spared:
                for blob in repository.needed_blobs(repository.manifest(id)):
                    needed.put(object_key(blob), True)
        except BackupDamaged as error:
            raise BackupDamaged(
                f"nothing was pruned, as a backup to keep cannot be read: {error}. "
                "Find it with `thresher backups verify --all`, and delete its file in backups/."
            ) from error
        dropped = [id for id in ids if id not in kept]
        for id in dropped:
            repository.objects.delete(manifest_key(id))
        freed = 0
        for entry in repository.objects.entries(OBJECTS):
            if _OBJECT.fullmatch(entry.name) and not needed.get(entry.name):
                repository.objects.delete(entry.name)
                freed += entry.size
    return {"kept": sorted(kept), "pruned": dropped, "spared": spared, "freed_bytes": freed}


def _last_without_flaws(repository: Repository, ids: list[str], kept: list[str]) -> list[str]:
    """Return the newest flawless backup, if it is not kept already.

    It may have the only good copy of what later backups had to skip.
    """
    found = next((id for id in reversed(ids) if not repository.manifest(id).flaws), None)
    return [found] if found and found not in kept else []
