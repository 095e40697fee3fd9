"""Register sources, and choose between a source's file and the database's copy of it.

Until a database has had a worker, its copies follow their files.
"""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection

from thresher.model import jsontext
from thresher.model.errors import DatabaseAway, UsageError
from thresher.runtime import firings
from thresher.runtime.calls import describe
from thresher.runtime.lifecycle import source_names
from thresher.runtime.status import Log
from thresher.runtime.timetable import Timetable
from thresher.source.bases import base_paths
from thresher.source.load import gone_base_warning, load, load_known, load_stored
from thresher.source.source import Source
from thresher.store import sources
from thresher.store.database import Database
from thresher.store.runtime import schedules
from thresher.store.sources import StoredSource


def register(conn: Connection, source: Source, *, as_added: bool = False) -> int:
    """Store a source and its timetable, and return its id. Any backoff ends, as this may be a
    repair.
    """
    source_id = sources.lock(conn, source.name)
    source_names.check_name(conn, source)
    stored = sources.by_id(conn, source_id)
    if source.path or stored.revision is None:
        sources.save_revision(conn, source_id, source)
    if as_added:
        sources.change(conn, source_id, added=True)
        source_names.set_owner(conn, source)
    state = schedules.lock(conn, source_id)
    error = state.error if state.failures else None
    schedules.change(
        conn, source_id, timetable=Timetable.of(source).encode(), retry_at=0, error=error
    )
    firings.plan(conn, source_id)
    return source_id


def would_replace(conn: Connection, source: Source) -> bool:
    """Return True if registering this source would change one that was added."""
    return bool(source.path) and sources.differs_from_added(conn, source)


def current(conn: Connection, stored: StoredSource, *, from_file: bool = True) -> Source:
    """Load the definition to run: the source's file, or else the database's copy."""
    copy = sources.revision(conn, stored.revision or b"")
    return _load(stored, copy) if from_file else from_copy(stored, copy)


def from_copy(stored: StoredSource, copy: tuple[str, dict[str, str]]) -> Source:
    """Load the database's copy. What it lacks, such as a credential, may come from an identical
    file.
    """
    with suppress(UsageError):
        if not (source := load_stored(stored.name, *copy, stored.path)).unset:
            return source
    file = _file_of(stored)
    return (
        replace(file, path=None)
        if file and file.stored_copy == copy
        else load_stored(stored.name, *copy, stored.path)
    )


def is_stored_code(source: Source, stored: StoredSource) -> bool:
    """Return True if the source has a parser that no file on this machine vouches for."""
    file = _file_of(stored) if source.parsers else source
    return not (file and file.parsers == source.parsers)


def _file_of(stored: StoredSource) -> Source | None:
    with suppress(UsageError):
        return load(stored.path) if stored.path else None
    return None


def _load(stored: StoredSource, copy: tuple[str, dict[str, str]]) -> Source:
    if not (stored.path and _stamp(Path(stored.path))):
        return load_stored(stored.name, *copy, stored.path)
    source = load_known(Path(stored.path), copy[1])
    if source.name != stored.name:
        raise UsageError(
            f'{stored.path} is now the source "{source.name}". '
            f'Add that file again, and pause "{stored.name}".'
        )
    return source


class Watcher:
    """Takes up edits to sources. A file is read when it, a base or a `.env` is written."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._seen: dict[int, object] = {}
        self._bases: dict[int, list[Path]] = {}
        self.with_stored_parsers: set[int] = set()

    def refresh(self, *, from_files: bool = True) -> Iterator[tuple[str, str | None]]:
        """Read each source that has changed, and yield its name with what is wrong with it, if
        anything.
        """
        with self._database.read() as conn:
            known = sources.all_defined(conn)
        for stored in known:
            if self._seen.get(stored.id) != self._version(stored, from_files):
                self._bases[stored.id] = base_paths(Path(stored.path)) if stored.path else []
                version = self._version(stored, from_files)
                problem = self._read(stored, from_files)
                self._seen[stored.id] = version
                yield stored.name, problem

    def _version(self, stored: StoredSource, from_file: bool) -> object:
        files = [Path(stored.path), *self._bases.get(stored.id, ())] if stored.path else []
        files += [*(file.with_name(".env") for file in files), Path(".env")]
        return from_file, stored.path, stored.revision, *map(_stamp, files)

    def _read(self, stored: StoredSource, from_file: bool) -> str | None:
        with self._database.read() as conn:
            copy = sources.revision(conn, stored.revision or b"")
        try:
            source = (_load if from_file else from_copy)(stored, copy)
            with self._database.read() as conn:
                source_names.check_file(conn, source)
        except DatabaseAway:
            raise
        except Exception as error:  # whatever one file does, the other sources go on
            problem = jsontext.storable(describe(error))
            with self._database.write() as conn:
                schedules.lock(conn, stored.id)
                schedules.change(conn, stored.id, error=problem)
            return problem
        self.with_stored_parsers.discard(stored.id)
        if not from_file and is_stored_code(source, stored):
            self.with_stored_parsers.add(stored.id)
        with self._database.write() as conn:
            # An `add` meanwhile stands, and the next look reads it.
            latest = sources.by_id(conn, sources.lock(conn, stored.name))
            if (latest.path, latest.revision) != (stored.path, stored.revision):
                return None
            is_replaced = would_replace(conn, source)
            register(conn, source)
        if is_replaced:
            edited = stored.path if source.text != copy[0] or not source.bases else "its base"
            Log().say(f"{stored.name}: {edited} was edited, and replaces what was added")
        if not from_file:
            return _unadded_edit(stored, copy)
        if stored.path and not source.path and source.spec.schedule and not stored.paused:
            return f"{stored.path} is gone, so its stored copy is run. To stop that, pause it."
        return gone_base_warning(source)


def _unadded_edit(stored: StoredSource, copy: tuple[str, dict[str, str]]) -> str | None:
    if (file := _file_of(stored)) and file.stored_copy != copy:
        edited = "base" if file.bases and file.text == copy[0] else "file"
        remedy = f"For that to be run: thresher add {shlex.quote(str(file.path))}"
        return f"its {edited} is edited. {remedy}"
    return None


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_mtime_ns, found.st_ctime_ns, found.st_size, found.st_ino
