"""Delete older backups, and then the objects that no backup needs."""

import re

from thresher.archive import temporary
from thresher.model.table import Row
from thresher.ops.backup import contents
from thresher.ops.backup.installations import origins
from thresher.ops.backup.repository import OBJECTS, Damaged, Vault, key_of, manifest_key
from thresher.store.notebook import notebook

# The place may hold other things too, and they are not ours to delete.
_OBJECT = re.compile(rf"{OBJECTS}/[0-9a-f]{{2}}/([0-9a-f]{{64}}|{temporary.NAME.pattern})")


def prune(vault: Vault, keep: int) -> Row:
    """Keep that many of the installation that made the newest. The caller holds the lock."""
    own, *others = origins(vault)
    ids, spared = own.ids, sorted(id for other in others for id in other.ids)
    kept = ids[-keep:]
    with notebook(bool) as needed:
        try:
            kept += _last_without_flaws(vault, ids, kept)
            for id in kept + spared:
                for blob in contents.blobs(vault, vault.manifest(id)):
                    needed.put(key_of(blob), True)
        except Damaged as error:
            raise Damaged(
                f"nothing was pruned, as a backup to keep cannot be read: {error}. "
                "Find it with `thresher backups verify --all`, and delete its file in backups/."
            ) from error
        dropped = [id for id in ids if id not in kept]
        for id in dropped:
            vault.objects.delete(manifest_key(id))
        freed = 0
        for entry in vault.objects.entries(OBJECTS):
            if _OBJECT.fullmatch(entry.name) and not needed.get(entry.name):
                vault.objects.delete(entry.name)
                freed += entry.size
    return {"kept": sorted(kept), "pruned": dropped, "spared": spared, "freed_bytes": freed}


def _last_without_flaws(vault: Vault, ids: list[str], kept: list[str]) -> list[str]:
    """It may have the only good copy of what later backups had to skip."""
    found = next((id for id in reversed(ids) if not vault.manifest(id).flaws), None)
    return [found] if found and found not in kept else []
