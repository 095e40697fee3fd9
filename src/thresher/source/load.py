"""Loads a Source from a file, or raises a SourceError that lists everything wrong with it."""

import os
import posixpath
from collections.abc import Mapping
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import regex
from pydantic import ValidationError

from thresher.model import jsontext
from thresher.model.csvfile import IsWanted
from thresher.model.errors import Problem, SourceError, UsageError
from thresher.model.secrets import Secrets
from thresher.source import (
    bases,
    error_messages,
    inputs,
    link_variables,
    parser_code,
    tls,
    validation,
)
from thresher.source.environment import Environment, read_environment
from thresher.source.implied_types import add_implied_types
from thresher.source.merged_file import MergedFile
from thresher.source.raw_records import code_references
from thresher.source.source import Source
from thresher.source.spec import Spec
from thresher.source.values import NAME, as_text, nfc
from thresher.source.variables import Variables
from thresher.source.yamlfile import YamlFile, read_text, scalars


class _FileReaders(NamedTuple):
    """How to read the files that a source names, by their paths from its folder."""

    code: parser_code.ReadFile
    table: inputs.ReadTable
    folder: Path | None  # for `fetch.tls`
    stored_ca: str | None = None

    @classmethod
    def in_folder(cls, folder: Path) -> "_FileReaders":
        return cls(parser_code.folder_reader(folder), inputs.folder_tables(folder), folder)


def load(path: str | os.PathLike[str], *, require_secrets: bool = False) -> Source:
    """Read and check a source. Variables that only requests need may be unset, unless required."""
    path = Path(path)
    file = _merged(_parsed(path), bases.folder_bases(path.parent))
    return _load(file, _stem(path), _FileReaders.in_folder(path.parent), path, require_secrets)


def load_stored(name: str, text: str, files: Mapping[str, str], path: str | None = None) -> Source:
    """Read a stored copy. A client certificate is never stored, and is sought beside `path`."""
    folder = Path(path).parent if path else None
    readers = _FileReaders(files.get, inputs.stored_tables(files), folder, files.get(tls.STORED_CA))
    file = _merged(YamlFile(text, f"{name} (as last run)"), bases.stored_bases(files))
    return _load(file, name, readers, None, False)


def load_known(path: Path, files: Mapping[str, str]) -> Source:
    """Read the file of a stored source. A base that is gone comes from its stored `files`."""
    folder, gone = path.parent, []
    in_folder = _FileReaders.in_folder(folder)

    def is_gone(name: str) -> bool:
        return name in files and not os.path.exists(folder / name)  # noqa: PTH110 (never raises)

    def read_base(name: str) -> YamlFile:
        if not is_gone(name):
            return bases.folder_bases(folder)(name)
        gone.append(bases.stored_bases(files)(name))
        return gone[-1]

    def read_code(name: str) -> str | None:
        return files[name] if is_gone(name) else in_folder.code(name)

    def read_table(name: str, is_wanted: IsWanted) -> list[list[str]]:
        return (inputs.stored_tables(files) if is_gone(name) else in_folder.table)(name, is_wanted)

    file = _merged(_parsed(path), read_base)
    if not gone:
        return _load(file, _stem(path), in_folder, path, False)
    stored_ca = files.get(tls.STORED_CA) if file.origin(("fetch", "tls", "ca"))[0] in gone else None
    readers = _FileReaders(read_code, read_table, folder, stored_ca)
    return _load(file, _stem(path), readers, path, False)


def gone_base_warning(source: Source) -> str | None:
    """Return a warning if `load_known` has taken a base from the stored files."""
    paths = [source.path.parent / name for name in source.bases if source.path]
    missing = (path for path in paths if not os.path.exists(path))  # noqa: PTH110
    gone = next(map(os.path.normpath, missing), None)
    return gone and f"{gone} is gone, so the stored copy of that base is used."


class BaseFile(NamedTuple):
    """A file that others extend."""

    extended_by: list[Path]
    is_partial: bool  # it lacks `pages`, or anywhere to start from


def as_a_base(path: Path) -> BaseFile | None:
    """Return what a file is as a base. None if it is none, or if it cannot be merged."""
    if not (files := bases.files_extending(path)):
        return None
    try:
        data = _merged(_parsed(path), bases.folder_bases(path.parent)).data
    except UsageError:
        return None
    starts = [data.get(key) for key in ("start", "sitemaps", "feeds")]
    urls = [start.get("url") if isinstance(start, dict) else start for start in starts]
    can_start = any(url and url != "auto" for url in urls)
    return BaseFile(files, not (can_start and data.get("pages")))


def read_name(path: Path) -> str:
    """Return the name of the source in a file, even if the rest of the file is wrong."""
    return _name(_parsed(path).data, _stem(path))


class FileUse(StrEnum):
    """What a file is to a source."""

    DEFINITION = "the definition"
    BASE = "a base"
    PARSER = "a parser"
    INPUT = "an input"
    TLS = "a certificate or key"
    VARIABLES = "the variables"


def files_read_by(path: Path) -> dict[Path, FileUse]:
    """Return the files that a source names, each with what it is, even if it is wrong.

    Raises UsageError if its YAML cannot be read.
    """
    own, folder = _parsed(path), path.parent
    if not isinstance(own.data, dict) or own.data.keys().isdisjoint({"pages", "extends"}):
        return {}
    found = dict.fromkeys(bases.base_paths(path), FileUse.BASE)
    found |= {base.with_name(".env"): FileUse.VARIABLES for base in found}
    try:
        file = _merged(own, bases.folder_bases(folder))
    except UsageError:
        file = MergedFile(own, {})
    data = Variables(file, _environment(file, path)).data
    parsers = _parsers(file, data, parser_code.folder_reader(folder), [])
    found |= {folder / name: FileUse.PARSER for files in parsers.values() for name in files}
    for at, name in scalars(data):
        if at[:-1] in (("inputs",), ("fetch", "tls")) and isinstance(name, str):
            what = FileUse.INPUT if at[0] == "inputs" else FileUse.TLS
            found[folder / file.folder_of(at) / name] = what
    return found


def _parsed(path: Path) -> YamlFile:
    try:
        return YamlFile(read_text(path), str(path))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Name a source's file.") from error


def _merged(own: YamlFile, read: bases.ReadBase) -> MergedFile:
    if not isinstance(own.data, dict):
        message = "a source needs `start` (a URL) and `pages`. `thresher demo` writes examples."
        raise SourceError([*own.problems, own.problem((), message)])
    return MergedFile(own, bases.read_bases(own, read))


def _environment(file: MergedFile, path: Path | None) -> Environment:
    folders = [path.parent / posixpath.dirname(name) for name in file.files] if path else []
    return read_environment(*dict.fromkeys(folders))


def _stem(path: Path) -> str:
    return regex.sub(r"[^\w. -]", "_", nfc(path.stem)).lstrip(". -")[:100] or "source"


def _name(data: Any, stem: str) -> str:
    name = as_text(data.get("name")) if isinstance(data, dict) else None
    return nfc(name) if isinstance(name, str) and regex.fullmatch(NAME, name) else stem


def _load(
    file: MergedFile, stem: str, readers: _FileReaders, path: Path | None, require_secrets: bool
) -> Source:
    path, text = path and path.absolute(), file.text
    variables = Variables(file, _environment(file, path))
    data, name = variables.data, _name(file.data, stem)
    secrets = Secrets(variables.secrets, variables.ordinary)
    errors = [*add_implied_types(data), *validation.data_errors(data, name, secrets)]
    problems = [file.problem(*found) for found in errors]
    rows, input_files = _inputs(file, text, data, readers.table, problems)
    problems += error_messages.values_lost_to_comments(file, data)
    parsers = _parsers(file, data, readers.code, problems)
    try:
        spec = Spec.model_validate(data)
    except ValidationError as error:
        problems += error_messages.from_validation_error(error, file)
    problems = [
        replace(problem, message=variables.mask(problem.message))
        for problem in problems
        if (problem.file, problem.line) not in variables.unknown
    ]
    problems += [*file.problems, *variables.problems]
    if problems or (require_secrets and variables.unset):
        raise SourceError([*problems, *variables.unset])
    warnings = [*validation.data_warnings(data), *inputs.unnamed_header_warnings(text, rows)]
    certificates, unreadable = tls.Certificates(), []
    if spec.fetch.tls:
        folders = {
            key: readers.folder / file.folder_of(("fetch", "tls", key))
            for key in variables.tls
            if readers.folder
        }
        reader = tls.CertificateLoader(spec.fetch.tls, variables.tls, folders, readers.stored_ca)
        certificates = reader.read()
        input_files |= reader.to_store(certificates)
        unreadable = [file.problem(*found) for found in reader.problems]
        warnings += reader.warnings
    if require_secrets and unreadable:
        raise SourceError(unreadable)
    # A copy that release 0.1 stored may be all that workers have of its credentials.
    texts = variables.texts_to_store if path else {key: of.text for key, of in file.files.items()}
    source = Source(
        name=name,
        spec=spec,
        text=texts.pop(""),
        bases=texts,
        parsers=parsers,
        inputs=rows,
        input_files=input_files,
        path=path,
        secrets=secrets,
        unset=(*variables.unset, *unreadable),
        certificates=certificates,
        warnings=(*file.warnings, *(file.problem(*found) for found in warnings)),
    )
    found = list(validation.source_errors(source))
    if path:  # release 0.1 stored such sources, and their data must still open
        found += validation.watermark_order_errors(source)
        found += inputs.ambiguous_comment_errors(text, rows)
    if found:
        raise SourceError([file.problem(at, variables.mask(message)) for at, message in found])
    if unsent := [file.problem(*found) for found in link_variables.warnings(source)]:
        return replace(source, warnings=(*source.warnings, *unsent))
    return source


def _inputs(
    file: MergedFile,
    text: str,
    data: dict[str, Any],
    read: inputs.ReadTable,
    problems: list[Problem],
) -> tuple[dict[str, inputs.Rows], dict[str, str]]:
    rows, files = {}, {}

    def read_and_keep(name: str, file_name: str) -> list[list[str]]:
        file_name = posixpath.join(file.folder_of(("inputs", name)), file_name)
        table = read(file_name, inputs.columns_named(text, str(name)))
        files[file_name] = jsontext.dumps(table)
        return table

    given = data.get("inputs")
    for name, value in given.items() if isinstance(given, dict) else ():
        try:
            rows[name] = inputs.read_rows(value, partial(read_and_keep, name))
        except ValueError as error:
            problems.append(file.problem(("inputs", name), f"{name}: {error}"))
    return rows, files


def _parsers(
    file: MergedFile, data: dict[str, Any], read: parser_code.ReadFile, problems: list[Problem]
) -> dict[str, dict[str, str]]:
    """Return the code of each kind. A base's references in `data` are given their folder."""
    parsers: dict[str, dict[str, str]] = {}
    kinds = data.get("pages")
    for name, kind in kinds.items() if isinstance(kinds, dict) else ():
        for at, section, key in code_references(kind, ("pages", name)):
            section[key] = parser_code.in_folder(section[key], file.folder_of(at))
            argument = "page" if key == "parser" else "row"
            try:
                files = parser_code.collect_files(section[key], read, argument)
                parsers[name] = parsers.get(name, {}) | files
            except (ValueError, SourceError) as error:
                problems.append(file.problem(at, f"{key}: {error}"))
    return parsers
