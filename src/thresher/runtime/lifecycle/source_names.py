"""Keep a file from publishing over the tables of another file that has the same name.

A name belongs to the file that first ran under it, for as long as that file has the name. Another
file may use it too while it is a copy or a version of that one.
"""

import os
import shlex
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from thresher.model import jsontext
from thresher.model.errors import UsageError
from thresher.publish.changes import stored_definition
from thresher.source.comparison import has_similar_starts, is_same_source
from thresher.source.load import load, read_name
from thresher.source.source import Source
from thresher.store import properties, sources
from thresher.store.published import sharing


def check_name(conn: Connection, source: Source) -> None:
    """Raise UsageError if the source's name is that of a shared table, or of another source."""
    sharing.refuse_as_source(conn, source.name)
    check_file(conn, source)


def check_file(conn: Connection, source: Source) -> None:
    """Raise UsageError if the source's name belongs to a file that is another source."""
    if not (source.path and (owner := other_owner(conn, source.name, source.path))):
        return
    other = _definition(conn, source.name, owner)
    if not (other and is_same_source(source, other)):
        raise UsageError(
            f'"{source.name}" is already the name of {owner}, and {source.path} differs from '
            "it. Give this source its own `name`, or let it take over the other's data: "
            f"thresher add --replace {shlex.quote(str(source.path))}"
        )


def other_owner(conn: Connection, name: str, path: Path) -> Path | None:
    """Return the file that owns the name, unless there is none or it is the one at `path`."""
    stored = sources.find(conn, name)
    for written in (properties.get(conn, _owner_key(name)), stored and stored.path):
        if written and _has_the_name(owner := Path(written), name):
            return None if _is_the_same(conn, owner, path) else owner
    return None


def taken_over_from(conn: Connection, source: Source) -> str | None:
    """Return the file that last had the name, if it is gone and this one has other start pages."""
    stored = sources.find(conn, source.name)
    if not (stored and stored.path and source.path) or stored.path == str(source.path):
        return None
    other = _definition(conn, source.name, Path(stored.path))
    is_gone = not other_owner(conn, source.name, source.path)
    return stored.path if is_gone and other and not has_similar_starts(source, other) else None


def remember_owner(conn: Connection, source: Source) -> None:
    """Store which file owns the name, so that a copy's later edits are compared with that too."""
    if source.path:
        owner = other_owner(conn, source.name, source.path) or source.path
        properties.put(conn, _owner_key(source.name), jsontext.storable(str(owner)))


def set_owner(conn: Connection, source: Source) -> None:
    """Give the name to this source's file."""
    if source.path:
        properties.put(conn, _owner_key(source.name), jsontext.storable(str(source.path)))


def scheduled_elsewhere(conn: Connection, source: Source) -> Path | None:
    """Return the other file whose schedule is running, which a trial run of a copy must not end."""
    stored = sources.find(conn, source.name)
    if not (stored and stored.path and source.path):
        return None
    file = Path(stored.path)
    if not _has_the_name(file, source.name) or _is_the_same(conn, file, source.path):
        return None
    other = _definition(conn, source.name, file)
    return file if other and other.spec.schedule else None


def _owner_key(name: str) -> str:
    return f"file of {name}"


def _has_the_name(file: Path, name: str) -> bool:
    try:
        return read_name(file) == name
    except UsageError:  # a file that is being edited keeps its name
        return os.path.isfile(file)  # noqa: PTH113 (Path.is_file raises where access is denied)


def _is_the_same(conn: Connection, other: Path, path: Path) -> bool:
    """Return True for one file by two paths, or its original in a project that was copied."""
    with suppress(OSError):
        # A link in another folder has other inputs beside it.
        if other.samefile(path) and other.parent.samefile(path.parent):
            return True
        if conn.dialect.name == "sqlite" and other.name == path.name:
            database = Path(conn.engine.url.database or "").resolve()
            way = os.path.relpath(database, path.parent.resolve())
            return not (other.parent / way).samefile(database)
    return False


def _definition(conn: Connection, name: str, file: Path) -> Source | None:
    """Load the file or, while that is broken, the revision that last ran."""
    with suppress(UsageError):
        return load(file)
    stored = sources.find(conn, name)
    return stored_definition(conn, name, stored.revision) if stored else None
