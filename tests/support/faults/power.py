"""What a power cut takes, worked out from a command's writes: whatever it had not synced.

The folder is taken to be durable when the command starts. Deleted files do not come back.
"""

import os
import shutil
from pathlib import PurePosixPath

from support.faults.launcher import shape_of

KINDS = ("power: cut short", "power: garbled", "power: names lost", "power: all lost")


class Unsynced:
    def __init__(self, writes, sizes):
        """`sizes` are those of the files that were there before."""
        self.files = {}  # by path, how much of it is safe
        self.names = {}  # by path, its name before, or None if it had none
        self._commits = sum(
            write.verb == "commit" or (write.verb == "write" and write.path.endswith(".db-wal"))
            for write in writes
        )
        safe = dict(sizes)
        for _, verb, path, detail in writes:
            if verb == "write":
                self.files[path] = safe.get(path, 0)
            elif verb == "sync":
                self.files.pop(path, None)
                safe[path] = int(detail)
                self.names = {new: old for new, old in self.names.items() if _folder(new) != path}
            elif verb in ("create", "mkdir", "link") and not detail:
                self.names[path] = None
            elif verb == "unlink":
                for known in (self.files, self.names, safe):
                    known.pop(path, None)
            elif verb == "rename":
                how, old = detail.split(" ", 1)
                for known in (self.files, safe):
                    known.pop(path, None)
                    if old in known:
                        known[path] = known.pop(old)
                first = self.names.pop(old, old)
                if how == "anew":  # otherwise one file or the other has the name
                    self.names[path] = first

    def cuts(self):
        """Each kind that would do more than a kill, with a mark of what it would leave."""
        data, names = (
            frozenset(map(shape_of, filter(_matters, paths))) for paths in (self.files, self.names)
        )
        has_log = any(path.endswith(".db-wal") for path in self.files)
        at_stake = zip(KINDS, (data, data, names, has_log and (data, names)), strict=True)
        return {(kind, (self._commits, paths)) for kind, paths in at_stake if paths}

    def lose(self, root, kind):
        """All but the last kind spare SQLite's log, so that rows outlive what they name."""
        for path, safe in self.files.items():
            is_lost = _matters(path) or (kind == "power: all lost" and path.endswith(".db-wal"))
            if is_lost and kind != "power: names lost" and (root / path).is_file():
                _spoil(root / path, safe, garble=kind == "power: garbled")
        if kind in ("power: names lost", "power: all lost"):
            for path, old in reversed(self.names.items()):
                if _matters(path) and (root / path).exists():
                    _unname(root / path, old and root / old)


def _folder(path):
    return str(PurePosixPath(path).parent)


def _matters(path):
    """SQLite sees to its own files, and nothing in the temporary folder is read again."""
    return "thresher.db" not in path and not path.startswith("tmp/")


def _spoil(path, safe, *, garble):
    size = path.stat().st_size
    if size > safe:
        os.truncate(path, safe)
        with path.open("ab") as file:
            file.write(b"\xa5" * (size - safe) * garble)


def _unname(path, old):
    if old and old.parent.exists():
        path.rename(old)
    elif path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
