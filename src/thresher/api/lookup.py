"""Find a source as users name it: a loaded one, a file, or a name that has run before."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from thresher.model.errors import Problem, SourceError, UsageError, command, plural
from thresher.settings import warn_of_dotenv
from thresher.source.bases import ENDINGS
from thresher.source.load import (
    as_a_base,
    gone_base_warning,
    load,
    load_known,
    load_stored,
    read_name,
)
from thresher.source.source import Source
from thresher.source.starts import checked_url
from thresher.source.suggestions import suggestion

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from thresher.store.database import Database
    from thresher.store.sources import StoredSource

T = TypeVar("T")
Folder = str | os.PathLike[str] | None
SourceName = Source | str | os.PathLike[str]


class NeverRun(UsageError):
    """The home has no source of that name. The message suggests what was meant."""

    def __init__(self, given: SourceName, name: str, known: list[str], folder: Path) -> None:
        self.name = name
        if isinstance(given, Source) or as_path(given) or beside(name):
            remedy = f"Run it first: thresher run {getattr(given, 'path', None) or given}"
        elif known:
            remedy = suggestion(name, known) or f"Those that have: {', '.join(known)}."
        else:
            remedy = "Give the path of its file, or set THRESHER_HOME to where it ran."
        super().__init__(f'no source called "{name}" has run in {folder}. {remedy}')


def definition(given: SourceName, home: Folder = None, *, to_send: bool = False) -> Source:
    """Load a source. `to_send` also checks that it has all that it needs to fetch.

    A name stands for the file that last ran under it, or for a stored copy if that has gone.
    """
    if isinstance(given, Source):
        source = given
    elif file := as_path(given):
        source = _load(file, to_send)
    else:
        source = _by_name(str(given), home)
    warn_of_dotenv(source.path and source.path.parent)
    if to_send:
        source.require_secrets()
        source.require_extras()
        _refuse_a_shared_name(source.name, home)
    return source


def name_of(given: SourceName) -> str:
    """Return a source's name, reading no more of its file than that."""
    if isinstance(given, Source):
        return given.name
    return read_name(file) if (file := as_path(given)) else str(given)


def web_url(typed: str) -> str:
    """Return a URL that a user gave in its checked form, or raise UsageError."""
    try:
        return checked_url(typed)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _refuse_a_shared_name(name: str, folder: Folder) -> None:
    from thresher.store.published import sharing

    query(folder, lambda conn: sharing.refuse_as_source(conn, name), None)


def _load(file: Path, to_send: bool) -> Source:
    """Load a file. If that fails and it is a base, say so, as it need not be a whole source."""
    try:
        return load(file, require_secrets=to_send)
    except SourceError as error:
        if not (base := as_a_base(file)):
            raise
        first, *others = base.extended_by
        more = f" and {plural(len(others), 'other file')}" if others else ""
        folders = dict.fromkeys(other.parent for other in base.extended_by)
        hint = (
            f"this is the base of {first}{more}, and not a whole source by itself. "
            f"Name those in its place, as in: {command('check', *folders)}"
        )
        # What it lacks is reported on its first line, with a remedy that does not fit a base.
        lacks = (str(file), 1) if base.is_partial else None
        kept = [found for found in error.problems if (found.file, found.line) != lacks]
        raise SourceError([Problem(str(file), 1, hint), *kept]) from None


def _by_name(name: str, home: Folder) -> Source:
    from thresher.store import sources
    from thresher.store.published import sharing

    try:
        with reading(name, home) as (conn, found):
            sharing.refuse_as_source(conn, name)
            text, files = sources.revision(conn, found.revision or b"")
    except NeverRun:
        if file := beside(name):
            return _load(file, False)
        raise
    if not (found.path and _is_file(own := Path(found.path)) and read_name(own) == name):
        return load_stored(name, text, files, found.path)
    source = load_known(own, files)
    if warning := gone_base_warning(source):
        logging.getLogger("thresher").warning("%s: %s", name, warning)
    return source


@contextmanager
def stored(given: SourceName, folder: Folder = None) -> Iterator[tuple["Database", "StoredSource"]]:
    """Open the database, and yield it with the source's row. Raise NeverRun if there is none.

    Only its name is read from a file, so a broken source still gives up its data. A bare name may
    also be a shared table's, which has publications and no revision.
    """
    from thresher.home import Home
    from thresher.store import sources
    from thresher.store.published import sharing

    name, home = name_of(given), Home.find(folder)
    if not home.exists:
        raise NeverRun(given, name, [], home.folder)
    with home.open() as database:
        with database.read() as conn:
            found = sources.find(conn, name) if name.isprintable() else None
            if found is None or found.revision is None:
                shared = sharing.tables_by_name(conn)
                if found is None or name not in shared:
                    raise NeverRun(given, name, [*sources.names(conn), *shared], home.folder)
                if given != name:
                    sharing.refuse_as_source(conn, name)
            _refuse_anothers_data(conn, name, given)
        yield database, found


@contextmanager
def reading(
    given: SourceName, folder: Folder = None
) -> Iterator[tuple["Connection", "StoredSource"]]:
    """Yield a read connection and the source's row, as `stored` finds it."""
    with stored(given, folder) as (database, found), database.read() as conn:
        yield conn, found


def find_stored(given: SourceName, folder: Folder = None) -> "StoredSource":
    """Return the source's row, as `stored` finds it."""
    with stored(given, folder) as (_, found):
        return found


@contextmanager
def one_or_all(
    given: SourceName | None, folder: Folder = None
) -> Iterator[tuple["Database", list["StoredSource"]]]:
    """Open the database, and yield it with the source that is named, or with None every source."""
    from thresher.home import Home
    from thresher.store import sources
    from thresher.store.published import sharing

    if given is not None:
        with stored(given, folder) as (database, found):
            with database.read() as conn:
                sharing.refuse_as_source(conn, found.name)
            yield database, [found]
        return
    if not (home := Home.find(folder)).exists:
        raise UsageError(f"no source has run in {home.folder}. Set THRESHER_HOME to where one has.")
    with home.open() as database:
        with database.read() as conn:
            chosen = sources.all_defined(conn)
        yield database, chosen


def query(folder: Folder, read: Callable[["Connection"], T], default: T) -> T:
    """Return what `read` finds in the home's database, or `default` if there is none yet."""
    from thresher.home import Home

    if not (home := Home.find(folder)).exists:
        return default
    with home.open() as database, database.read() as conn:
        return read(conn)


def present_definition(conn: "Connection", source: "StoredSource", home: Folder) -> Source | None:
    """Load a source from its file, or while that is broken from the revision that last ran."""
    from thresher.publish.changes import stored_definition

    try:
        return definition(source.name, home)
    except UsageError:
        return stored_definition(conn, source.name, source.revision)


def _refuse_anothers_data(conn: "Connection", name: str, given: SourceName) -> None:
    from thresher.runtime.lifecycle import source_names

    if isinstance(given, Source):
        source_names.check_file(conn, given)
    elif (file := as_path(given)) and source_names.other_owner(conn, name, file.absolute()):
        source_names.check_file(conn, load(file))


def as_path(given: str | os.PathLike[str]) -> Path | None:
    """Return the argument as a path, if it looks like one. The file may not exist."""
    is_path = not isinstance(given, str) or os.sep in given or given.lower().endswith(ENDINGS)
    if isinstance(given, str) and given.startswith(("http://", "https://")):
        raise UsageError("give a source's YAML file, with this URL as its `start`.")
    return Path(given) if is_path else None


def beside(name: str) -> Path | None:
    """Return the file in the present folder that has this name, with or without its suffix."""
    return next(filter(_is_file, (Path(name + ending) for ending in ("", *ENDINGS))), None)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:
        return False
