"""Variables, from the process's environment and from `.env` files."""

import io
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from thresher.model.charsets import decode_text_file
from thresher.model.errors import Problem, SourceError, UsageError

_ASSIGNED = re.compile(r"(?<!\w)([A-Za-z_]\w*+)\"?[^\S\n]*+[=:]", re.ASCII)
_CURLY_QUOTED = re.compile(r"[“”„‘’‚].*[“”‘’]")
_UNQUOTED_USE = re.compile(r"[^=]*+=\s*+(?!').*?\$\{[A-Za-z_]\w*\}")


class Environment(Mapping[str, str]):
    """A variable on a bad line is an error once it is asked for. Other tools may share the file."""

    def __init__(self, values: Mapping[str, str | Problem]) -> None:
        self._values = values

    def __getitem__(self, name: str) -> str:
        if isinstance(value := self._values[name], Problem):
            raise SourceError([value])
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


def read_environment(*folders: Path | None) -> Environment:
    """The process's own variables win, then `.env` in each of these folders, then `./.env`."""
    found: dict[str, str | Problem] = {}
    for file in (Path(".env"), *(folder / ".env" for folder in reversed(folders) if folder)):
        if file.is_file():
            found.update(read_dotenv(file))
    return Environment(found | dict(os.environ))


def read_dotenv(file: Path) -> Iterator[tuple[str, str | Problem]]:
    """Yield each variable of a `.env` file with its value, or with what is wrong with it."""
    from dotenv.parser import parse_stream

    try:
        text = decode_text_file(file.read_bytes(), str(file))
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from error
    text = text.replace("\ufeff", "")  # files that were joined have a byte order mark each
    for name, value, (written, line), is_bad in parse_stream(io.StringIO(text)):
        line += written.count("\n", 0, len(written) - len(written.lstrip()))
        if is_bad or (name and not name.isidentifier()):
            for meant in _ASSIGNED.findall(written):
                message = f"{meant} cannot be read. Write {meant}=value, and close any quote."
                yield meant, Problem(str(file), line, message)
        elif name and value is not None:
            fault = _fault(value, written)
            yield name, Problem(str(file), line, f"{name} {fault}") if fault else value


def _fault(value: str, written: str) -> str | None:
    if _CURLY_QUOTED.fullmatch(value) and not re.search("=\\s*+['\"]", written):
        return "is in curly quotes. Type straight ones: \" or '"
    if "${" in value and _UNQUOTED_USE.match(written):
        return "names another variable, which is not filled in. Write it out, or use single quotes."
    return None
