"""Write a table to a file or a stream, in flat memory. A file is written whole or not at all."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from thresher.model.errors import UsageError
from thresher.model.table import Row, Table
from thresher.publish.export import destination, parquet, text, xlsx

__all__ = ["FORMATS", "check_destination", "choose_format", "export", "write"]

FORMATS = ("jsonl", "json", "csv", "parquet", "xlsx")

_SUFFIXES = {f".{name}": name for name in FORMATS} | {".ndjson": "jsonl"}
_BINARY = {"parquet": parquet.library, "xlsx": xlsx.library}
_CHOICES = ", ".join(FORMATS)


def choose_format(path: Path | None, format: str | None) -> str:
    """Return the format asked for, else the one that the suffix names, or `jsonl` for a stream."""
    if format is not None:
        if format.lower() not in FORMATS:
            raise UsageError(f'unknown format "{format}". Choose one of: {_CHOICES}')
        return format.lower()
    if path is not None and path.suffix.lower() in _SUFFIXES:
        return _SUFFIXES[path.suffix.lower()]
    with destination.naming_errors(path):
        if path is None or destination.is_stream(path):
            return "jsonl"
    raise UsageError(
        f"cannot tell the format of {path} from its name. End it in one of: "
        + ", ".join(f".{name}" for name in FORMATS)
    )


def check_destination(path: Path | None, format: str) -> None:
    """Raise UsageError now if the export would fail, rather than at the end of a long run."""
    format = choose_format(path, format)
    with destination.naming_errors(path, UsageError):
        if path is not None:
            destination.check_writable(path)
        if format in _BINARY:
            _BINARY[format]()
            if destination.is_terminal(path):
                raise UsageError(
                    f"{format} is binary and would garble the terminal. "
                    f"Name a file: -o FILE.{format}"
                )


def export(
    table: Table,
    rows: Callable[[], Iterator[Row]],
    path: Path | None,
    format: str,
    *,
    raw: bool = False,
    say: Callable[[str], None] | None = None,
) -> int:
    """Write the rows to `path`, or to standard output, and return how many there were.

    `rows` may be called twice. `raw` leaves CSV text that looks like a formula as it is. Otherwise
    `say` is told how many cells were changed, or with none it is a warning.
    """
    format = choose_format(path, format)
    check_destination(path, format)
    guarded: Counter[str] = Counter()
    with destination.naming_errors(path), destination.opened(path) as out:
        count = write(table, rows, out, format, raw=raw, guarded=guarded)
    if guarded and say:
        say(_escaped_note(guarded, "--raw"))
    elif guarded:
        warnings.warn(_escaped_note(guarded, "raw=True, or --raw,"), stacklevel=3)
    return count


def _escaped_note(guarded: Counter[str], option: str) -> str:
    cells = "1 cell" if guarded.total() == 1 else f"{guarded.total():,} cells"
    return (
        f"Put a ' before {cells} in {', '.join(guarded)}, which a spreadsheet would run as a "
        f"formula. Use {option} to leave the text as it is."
    )


def write(
    table: Table,
    rows: Callable[[], Iterator[Row]],
    out: BinaryIO,
    format: str,
    *,
    raw: bool = False,
    guarded: Counter[str] | None = None,
) -> int:
    """Write the rows to an open stream in this format, and return how many there were."""
    match format:
        case "jsonl":
            return text.write_jsonl(table, rows(), out)
        case "json":
            return text.write_json(table, rows(), out)
        case "csv":
            counted = Counter[str]() if guarded is None else guarded
            return text.write_csv(table, rows(), out, raw=raw, guarded=counted)
        case "parquet":
            return parquet.write(table, rows, out)
        case _:
            return xlsx.write(table, rows(), out)
