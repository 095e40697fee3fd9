"""Turn the files, folders and names that a command is given into a list of sources."""

import glob
import logging
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from thresher.api import lookup
from thresher.api.lookup import Folder, NeverRun, SourceName
from thresher.model.errors import UsageError
from thresher.source import bases
from thresher.source.load import as_a_base, load
from thresher.source.source import Source

if TYPE_CHECKING:
    from thresher.store.sources import StoredSource

Given = TypeVar("Given", bound=SourceName)


def expand(given: Sequence[Given], home: Folder = None) -> list[Given | str]:
    """Return each source once, with a folder's YAML files in its place.

    A base that is not a whole source is left out, unless there is nothing else.
    """
    found: dict[object, Given | str] = {}
    for one in given:
        for source in _files_for(one, home) or [one]:
            file = _file_of(source)
            found.setdefault(file.parent.resolve() / file.name if file else one, source)
    chosen = list(found.values())
    if len(chosen) > 1:
        chosen = [source for source in chosen if not _is_only_a_base(source, home)] or chosen
    return chosen


def _files_for(given: SourceName, home: Folder) -> list[str]:
    """Return the files of a folder, or of a pattern that no shell has expanded."""
    if isinstance(given, Source):
        return []
    if not os.path.isdir(given):  # noqa: PTH112 (Path.is_dir raises where access is denied)
        is_a_pattern = "*" in str(given) and not os.path.lexists(given)
        return sorted(glob.glob(str(given))) if is_a_pattern else []  # noqa: PTH207
    if not lookup.as_path(given) and _is_a_name(str(given), home):
        return []
    if files := bases.yaml_files(Path(given)):
        return list(map(str, files))
    raise UsageError(f"there is no .yaml file in {given}. Name a source's file, or its folder.")


def _is_a_name(word: str, home: Folder) -> bool:
    """Return True if a word names a source, and so not the folder that has that name too."""
    with suppress(NeverRun):
        return bool(lookup.beside(word) or lookup.find_stored(word, home))
    return False


def _file_of(source: SourceName) -> Path | None:
    return source.path if isinstance(source, Source) else lookup.as_path(source)


def _is_only_a_base(source: SourceName, home: Folder) -> bool:
    file = None if isinstance(source, Source) else _file_of(source)
    if not (file and (base := as_a_base(file))):
        return False
    with suppress(UsageError):
        load(file)
        return False
    from thresher.store import sources

    # One that has run by itself is a source, and its errors count.
    known: list[StoredSource] = lookup.query(home, sources.all_defined, [])
    if os.path.realpath(file) in {os.path.realpath(one.path) for one in known if one.path}:
        return False
    if not base.is_partial:
        message = "%s is left out, as it is a base and does not load by itself."
        logging.getLogger("thresher").warning(message, file)
    return True


def refuse_one_name_twice(sources: Iterable[SourceName]) -> None:
    """Raise UsageError if two files have the same name for their sources."""
    files: dict[str, Path] = {}
    for source in sources:
        try:
            name, file = lookup.name_of(source), _file_of(source)
        except UsageError:
            continue  # loading it says why
        if file and (other := files.setdefault(name, file)) != file:
            raise UsageError(
                f'{other.absolute()} and {file.absolute()} are both called "{name}". '
                "Give one its own `name`."
            )
