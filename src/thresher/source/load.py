"""Loads a Source from a file, or raises a SourceError that lists everything wrong with it."""

import os
from collections.abc import Mapping
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import regex
from pydantic import ValidationError

from thresher.model import jsontext, limits
from thresher.model.charsets import decode_text_file
from thresher.model.errors import Problem, SourceError, UsageError
from thresher.model.secrets import Secrets
from thresher.source import error_messages, inputs, parser_code, tls, validation
from thresher.source.environment import read_environment
from thresher.source.source import Source
from thresher.source.spec import Spec
from thresher.source.values import NAME, as_text, nfc
from thresher.source.variables import Variables
from thresher.source.yamlfile import YamlFile


class _FileReaders(NamedTuple):
    """How to read the files that a source names."""

    code: parser_code.ReadFile
    table: inputs.ReadTable
    folder: Path | None  # for `fetch.tls`
    stored_ca: str | None = None


def load(path: str | os.PathLike[str], *, require_secrets: bool = False) -> Source:
    """Read and check a source. Variables that only requests need may be unset, unless required."""
    path = Path(path)
    folder = path.parent
    readers = _FileReaders(parser_code.folder_reader(folder), inputs.folder_tables(folder), folder)
    return _load(_read(path), str(path), _stem(path), readers, path.absolute(), require_secrets)


def load_stored(name: str, text: str, files: Mapping[str, str], path: str | None = None) -> Source:
    """Read a stored copy. A client certificate is never stored, and is sought beside `path`."""
    folder = Path(path).parent if path else None
    readers = _FileReaders(files.get, inputs.stored_tables(files), folder, files.get(tls.STORED_CA))
    return _load(text, f"{name} (as last run)", name, readers, None, False)


def read_name(path: Path) -> str:
    """Return the name of the source in a file, even if the rest of the file is wrong."""
    return _name(YamlFile(_read(path), str(path)).data, _stem(path))


class FileUse(StrEnum):
    """What a file is to a source."""

    DEFINITION = "the definition"
    PARSER = "a parser"
    INPUT = "an input"
    TLS = "a certificate or key"


def files_read_by(path: Path) -> dict[Path, FileUse]:
    """Return the files that a source names, each with what it is, even if it is wrong.

    Raises UsageError if its YAML cannot be read.
    """
    file = YamlFile(_read(path), str(path))
    if not isinstance(file.data, dict) or "pages" not in file.data:
        return {}
    data = Variables(file, read_environment(path.parent)).data
    parsers = _parsers(file, data, parser_code.folder_reader(path.parent), [])
    named = data["fetch"].get("tls") if isinstance(data.get("fetch"), dict) else None
    found = {path.parent / name: FileUse.PARSER for files in parsers.values() for name in files}
    for what, section in ((FileUse.INPUT, data.get("inputs")), (FileUse.TLS, named)):
        names = section.values() if isinstance(section, dict) else ()
        found |= {path.parent / name: what for name in names if isinstance(name, str)}
    return found


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limits.SOURCE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Name a source's file.") from error
    if len(data) > limits.SOURCE_BYTES:
        message = f"a source is at most {limits.SOURCE_BYTES:,} bytes. Split it."
        raise SourceError([Problem(str(path), 1, message)])
    return decode_text_file(data, str(path))


def _stem(path: Path) -> str:
    return regex.sub(r"[^\w. -]", "_", nfc(path.stem)).lstrip(". -")[:100] or "source"


def _name(data: Any, stem: str) -> str:
    name = as_text(data.get("name")) if isinstance(data, dict) else None
    return nfc(name) if isinstance(name, str) and regex.fullmatch(NAME, name) else stem


def _load(
    text: str,
    label: str,
    stem: str,
    readers: _FileReaders,
    path: Path | None,
    require_secrets: bool,
) -> Source:
    file = YamlFile(text, label)
    if not isinstance(file.data, dict):
        message = "a source needs `start` (a URL) and `pages`. `thresher demo` writes examples."
        raise SourceError([*file.problems, Problem(label, 1, message)])
    variables = Variables(file, read_environment(path and path.parent))
    data, name = variables.data, _name(file.data, stem)
    secrets = Secrets(variables.secrets, variables.ordinary)
    problems = [file.problem(*found) for found in validation.data_errors(data, name, secrets)]
    rows, input_files = _inputs(file, text, data, readers.table, problems)
    problems += error_messages.values_lost_to_comments(file, data)
    parsers = _parsers(file, data, readers.code, problems)
    try:
        spec = Spec.model_validate(data)
    except ValidationError as error:
        problems += error_messages.from_validation_error(error, file)
    problems = [
        Problem(label, problem.line, variables.mask(problem.message))
        for problem in problems
        if problem.line not in variables.unknown
    ]
    problems += [*file.problems, *variables.problems]
    if problems or (require_secrets and variables.unset):
        raise SourceError([*problems, *variables.unset])
    warnings = [*validation.data_warnings(data), *inputs.unnamed_header_warnings(text, rows)]
    certificates, unreadable = tls.Certificates(), []
    if spec.fetch.tls:
        reader = tls.CertificateLoader(
            spec.fetch.tls, variables.tls, readers.folder, readers.stored_ca
        )
        certificates = reader.read()
        input_files |= reader.to_store(certificates)
        unreadable = [file.problem(*found) for found in reader.problems]
        warnings += reader.warnings
    if require_secrets and unreadable:
        raise SourceError(unreadable)
    source = Source(
        name=name,
        spec=spec,
        # A copy that release 0.1 stored may be all that workers have of its credentials.
        text=variables.text_to_store if path else text,
        parsers=parsers,
        inputs=rows,
        input_files=input_files,
        path=path,
        secrets=secrets,
        unset=(*variables.unset, *unreadable),
        certificates=certificates,
        warnings=tuple(file.problem(*found) for found in warnings),
    )
    found = list(validation.source_errors(source))
    if path:  # release 0.1 stored such sources, and their data must still open
        found += validation.watermark_order_errors(source)
        found += inputs.ambiguous_comment_errors(text, rows)
    if found:
        raise SourceError([file.problem(at, variables.mask(message)) for at, message in found])
    return source


def _inputs(
    file: YamlFile, text: str, data: dict[str, Any], read: inputs.ReadTable, problems: list[Problem]
) -> tuple[dict[str, inputs.Rows], dict[str, str]]:
    rows, files = {}, {}

    def read_and_keep(name: str, file_name: str) -> list[list[str]]:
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
    file: YamlFile, data: dict[str, Any], read: parser_code.ReadFile, problems: list[Problem]
) -> dict[str, dict[str, str]]:
    parsers = {}
    kinds = data.get("pages")
    for name, kind in kinds.items() if isinstance(kinds, dict) else ():
        if isinstance(kind, dict) and isinstance(kind.get("parser"), str):
            try:
                parsers[name] = parser_code.collect_files(kind["parser"], read)
            except (ValueError, SourceError) as error:
                problems.append(file.problem(("pages", name, "parser"), f"parser: {error}"))
    return parsers
