"""Follows `extends` from a source's file to each of its bases."""

import os
import posixpath
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from thresher.model import limits
from thresher.model.errors import SourceError, UsageError
from thresher.model.table import FILES
from thresher.source.raw_records import mapping, records_of
from thresher.source.suggestions import suggestion
from thresher.source.yamlfile import YamlFile, read_text

ENDINGS = (".yaml", ".yml")
_FOLDERS_SEARCHED = 200  # at each depth

# Given a base's path from the source's folder, it returns that file. It raises ValueError.
ReadBase = Callable[[str], YamlFile]


def read_bases(file: YamlFile, read: ReadBase) -> dict[str, YamlFile]:
    """Return a file's bases, nearest first, each by its path from the file's folder."""
    chain, name = {"": file}, ""
    while isinstance(file.data, dict) and "extends" in file.data:
        try:
            name = _path_of_base(file.data["extends"], name)
            base = read(name)
            _check(base, list(chain.values()))
        except ValueError as error:
            raise SourceError([file.problem(("extends",), f"extends: {error}")]) from None
        file = chain[name] = base
    del chain[""]
    return chain


def _path_of_base(written: object, beside: str) -> str:
    if isinstance(written, list):
        raise ValueError("a file has one base. Name one, and let that extend the next.")
    if not isinstance(written, str) or not written.strip() or not written.isprintable():
        raise ValueError("expected the path of a file, such as base.yaml.")
    if "${" in written or "://" in written:
        raise ValueError("a base is a file, with no variable or URL. Write its path from here.")
    return posixpath.join(posixpath.dirname(beside), Path(written.strip()).as_posix())


def _check(base: YamlFile, chain: list[YamlFile]) -> None:
    paths = [os.path.realpath(file.file) for file in chain]
    if (path := os.path.realpath(base.file)) in paths:
        circle = " extends ".join(file.file for file in (*chain[paths.index(path) :], base))
        raise ValueError(f"this makes a circle: {circle}. Remove one `extends`.")
    if len(chain) > limits.SOURCE_BASES:
        raise ValueError(f"a chain has at most {limits.SOURCE_BASES} bases. Join some of them.")
    if not isinstance(base.data, dict):
        raise ValueError(f"{base.file} is no mapping. A base has a source's keys, such as `pages`.")


def folder_bases(folder: Path) -> ReadBase:
    """Return a reader of the bases of a source in this folder."""

    def read(name: str) -> YamlFile:
        path = folder / name
        label = os.path.normpath(path)
        label = label if os.path.realpath(label) == os.path.realpath(path) else str(path)
        try:
            return YamlFile(read_text(Path(label)), label)
        except OSError as error:
            hint = suggestion(path.name, [file.name for file in yaml_files(path.parent)])
            remedy = hint or "Give its path from this file's folder."
            raise ValueError(f"cannot read {label}: {error.strerror}. {remedy}") from None

    return read


def stored_bases(files: Mapping[str, str]) -> ReadBase:
    """Return a reader of the bases that a stored copy of a source has."""

    def read(name: str) -> YamlFile:
        if name not in files:
            raise ValueError(f"{name} is not stored with this source. Run it from its file.")
        return YamlFile(files[name], f"{name} (as last run)")

    return read


def inherited_tables(bases: Mapping[str, str]) -> set[str]:
    """Return the tables that these stored bases name, and with any base that of the downloads."""
    files = (mapping(YamlFile(text, name).data) for name, text in bases.items())
    kinds = (kind for file in files for kind in mapping(file.get("pages")).values())
    named = {str(record.table) for kind in kinds for record in records_of(kind, ()) if record.table}
    return named | {FILES.name} if bases else named


def base_paths(path: Path) -> list[Path]:
    """Return the bases of a source's file, as far as the first that is missing or wrong."""
    found: list[Path] = []

    def read(name: str) -> YamlFile:
        found.append(path.parent / name)
        return folder_bases(path.parent)(name)

    with suppress(UsageError, OSError):
        if "extends" in (text := read_text(path)):
            read_bases(YamlFile(text, str(path)), read)
    return found


def files_extending(base: Path, others: Iterable[Path] = ()) -> list[Path]:
    """Return the files that have this base: any of `others`, and those around it that name it."""
    folders = [base.parent, base.parent / ".."]
    with suppress(OSError):
        folders += islice(base.parent.glob("*/"), _FOLDERS_SEARCHED)
        folders += islice(base.parent.glob("*/*/"), _FOLDERS_SEARCHED)
    near = (file for folder in folders for file in yaml_files(folder) if _mentions(file, base.name))
    unique = {os.path.realpath(file): file for file in reversed((*others, *near))}
    own = os.path.realpath(base)
    unique.pop(own, None)
    return sorted(f for f in unique.values() if own in map(os.path.realpath, base_paths(f)))


def _mentions(file: Path, word: str) -> bool:
    with suppress(UsageError, OSError):
        return word in read_text(file)
    return False


def yaml_files(folder: Path) -> list[Path]:
    """Return the YAML files of a folder in order, without hidden ones."""
    with suppress(OSError):
        named = (file for file in folder.iterdir() if file.name.lower().endswith(ENDINGS))
        return sorted(file for file in named if not file.name.startswith(".") and file.is_file())
    return []
