"""From a file to a Source, or to a SourceError that lists everything wrong with it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import regex
from pydantic import ValidationError

from thresher.model import limits
from thresher.model.errors import Problem, SourceError, UsageError
from thresher.model.secrets import Secrets
from thresher.source import crosschecks, explain, parser_code
from thresher.source.source import Source
from thresher.source.spec import Spec
from thresher.source.values import NAME, as_text, composed
from thresher.source.variables import Variables, read_environment
from thresher.source.yamlfile import YamlFile, decode_text


def load(path: str | os.PathLike[str], *, require_secrets: bool = False) -> Source:
    """Read and check a source. Variables that only requests need may be unset, unless required."""
    path = Path(path)
    read = parser_code.folder_reader(path.parent)
    return _load(_read(path), str(path), _stem(path), read, path.absolute(), require_secrets)


def load_stored(name: str, text: str, files: Mapping[str, str]) -> Source:
    return _load(text, f"{name} (as last run)", name, files.get, None, False)


def name_in(path: Path) -> str:
    """The source's name, even if the rest of its file is wrong."""
    return _name(YamlFile(_read(path), str(path)).data, _stem(path))


def _read(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(limits.SOURCE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Name a source's file.") from error
    if len(data) > limits.SOURCE_BYTES:
        message = f"a source is at most {limits.SOURCE_BYTES:,} bytes. Split it."
        raise SourceError([Problem(str(path), 1, message)])
    return decode_text(data, str(path))


def _stem(path: Path) -> str:
    return regex.sub(r"[^\w. -]", "_", composed(path.stem)).lstrip(". -")[:100] or "source"


def _name(data: Any, stem: str) -> str:
    name = as_text(data.get("name")) if isinstance(data, dict) else None
    return composed(name) if isinstance(name, str) and regex.fullmatch(NAME, name) else stem


def _load(
    text: str,
    label: str,
    stem: str,
    read: parser_code.ReadFile,
    path: Path | None,
    require_secrets: bool,
) -> Source:
    file = YamlFile(text, label)
    if not isinstance(file.data, dict):
        message = "a source needs `start` (a URL) and `pages`. `thresher demo` writes examples."
        raise SourceError([*file.problems, Problem(label, 1, message)])
    variables = Variables(file, read_environment(path and path.parent))
    data, name, secrets = variables.data, _name(file.data, stem), Secrets(variables.secrets)
    problems = [file.problem(*found) for found in crosschecks.errors(data, name, secrets)]
    problems += explain.empty_values(file, data)
    parsers = _parsers(file, data, read, problems)
    try:
        spec = Spec.model_validate(data)
    except ValidationError as error:
        problems += explain.explain(error, file)
    problems = [
        Problem(label, problem.line, variables.mask(problem.message))
        for problem in problems
        if problem.line not in variables.unknown
    ]
    problems += [*file.problems, *variables.problems]
    if problems or (require_secrets and variables.unset):
        raise SourceError([*problems, *variables.unset])
    return Source(
        name=name,
        spec=spec,
        text=file.with_values(variables.redacted),
        parsers=parsers,
        path=path,
        secrets=secrets,
        unset=tuple(variables.unset),
        warnings=tuple(file.problem(*found) for found in crosschecks.warnings(data)),
    )


def _parsers(
    file: YamlFile, data: dict[str, Any], read: parser_code.ReadFile, problems: list[Problem]
) -> dict[str, dict[str, str]]:
    parsers = {}
    kinds = data.get("pages")
    for name, kind in kinds.items() if isinstance(kinds, dict) else ():
        if isinstance(kind, dict) and isinstance(kind.get("parser"), str):
            try:
                parsers[name] = parser_code.gather(kind["parser"], read)
            except (ValueError, SourceError) as error:
                problems.append(file.problem(("pages", name, "parser"), f"parser: {error}"))
    return parsers
