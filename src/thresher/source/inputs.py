"""A source's inputs, and the templates in `start` that they fill."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from math import prod
from pathlib import Path
from typing import Any
from urllib.parse import quote

from thresher.model import jsontext, limits
from thresher.model.csvfile import IsWanted, find_header, read_csv
from thresher.source.requests import Start
from thresher.source.suggestions import choices
from thresher.source.values import as_text, nfc
from thresher.source.yamlfile import Message, scalars

# By column. A plain list has one column, named "".
Rows = list[dict[str, str | int]]
Values = dict[str, str | int]
ReadTable = Callable[[str, IsWanted], list[list[str]]]

WATERMARK = "watermark"
TEMPLATE = re.compile(r"(?<!\$)\{(\w[\w-]*)(?:\.([^{}]+))?\}")

_RANGE = re.compile(r"\s*(-?\d{1,18})\s*\.\.\s*(-?\d{1,18})\s*")
_NO_NAME = re.compile(r"\w+://.*|[\W\d_]+")
_MAX_HEADER_LENGTH = 200
_HEADER_REMEDY = "Put a line with the column's name first."
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d\d")
_SHAPES = "expected a CSV file, a list, or a range such as 1..50 or {range: [0, 100], step: 10}."


def folder_tables(folder: Path) -> ReadTable:
    """Return a reader of the CSV files in a source's folder."""

    def read(name: str, is_wanted: IsWanted) -> list[list[str]]:
        try:
            with (folder / name).open("rb") as file:
                data = file.read(limits.INPUT_BYTES + 1)
        except OSError as error:
            raise ValueError(
                f"cannot read {name}: {error.strerror}. Put it beside the source."
            ) from error
        if len(data) > limits.INPUT_BYTES:
            raise ValueError(f"{name} is over {limits.INPUT_BYTES:,} bytes. Split it.")
        try:
            return read_csv(data, is_wanted)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error

    return read


def stored_tables(files: Mapping[str, str]) -> ReadTable:
    """Return a reader of the tables that a stored copy of a source has."""
    return lambda name, _: list(jsontext.loads(files[name]))


def columns_named(written: str, name: str) -> IsWanted:
    """Return a test of whether a source's text names a header as a column of this input."""
    text, own = _normalize_name(written), _normalize_name(name)
    # In a list that is used whole, a value may happen to be the name of something else.
    prefix = rf"({re.escape(own)}\.){'' if f'{{{own}}}' in text else '?'}"

    def is_named(header: str) -> bool:
        column = _normalize_name(header)[:_MAX_HEADER_LENGTH]
        reference = prefix + re.escape(column)
        uses = rf"""\{{{reference}\}}|input"?: ["']?{reference}(?![\w.-])"""
        return column == own or bool(column and re.search(uses, text))

    return is_named


def read_rows(given: Any, read: Callable[[str], list[list[str]]]) -> Rows:
    """Return the rows of a CSV file, a list or a range. A ValueError says what is wrong."""
    if isinstance(given, str) and (found := _RANGE.fullmatch(given)):
        width = len(found[1]) if found[1].startswith("0") and len(found[1]) > 1 else 0
        return [
            {"": f"{n:0{width}}" if width else n} for n in _range(int(found[1]), int(found[2]), 1)
        ]
    if isinstance(given, str) and given.lower().endswith((".json", ".jsonl", ".yaml", ".yml")):
        raise ValueError(f"{given} is not CSV. Save it as CSV, or write its list in the source.")
    if isinstance(given, str):
        return _csv_rows(given, read(given))
    if isinstance(given, dict) and set(given) <= {"range", "step"}:
        ends = given.get("range")
        numbers = [*ends, given.get("step", 1)][:3] if isinstance(ends, list) else []
        if len(numbers) == 3 and all(type(number) is int for number in numbers) and numbers[2] > 0:
            return [{"": number} for number in _range(*numbers)]
    if isinstance(given, list) and given:
        items = [item if isinstance(item, dict) else {"": item} for item in given]
        rows = [
            {_normalize_name(k): v if type(v) is int else as_text(v) for k, v in row.items()}
            for row in items
        ]
        if any(row.keys() != rows[0].keys() for row in rows):
            raise ValueError("its entries have different keys. Give each the same ones.")
        if all(isinstance(value, str | int) for row in rows for value in row.values()):
            return rows
    raise ValueError(_SHAPES)


def _range(first: int, last: int, step: int) -> range:
    if not 0 <= (last - first) // step < limits.STARTS:
        raise ValueError(f"a range runs upwards, over at most {limits.STARTS:,} numbers.")
    return range(first, last + 1, step)


def _csv_rows(name: str, table: list[list[str]]) -> Rows:
    if table and table[-1][0].startswith("```"):
        raise ValueError(f"{name} is in a Markdown fence. Remove the ``` lines around it.")
    lines = table[find_header(table) :]
    lines[1:] = [line for line in lines[1:] if line != lines[0]]  # files that were joined
    if _is_title_line(lines):
        del lines[0]
    if len(lines) < 2:
        raise ValueError(f"{name} needs a line of column names, and at least one row under it.")
    header = [_normalize_name(cell) for cell in lines[0]]
    if twice := next((cell for cell, count in Counter(header).items() if cell and count > 1), None):
        raise ValueError(f'{name} has two columns called "{twice}". Rename one.')
    return [{k: cell for k, cell in zip(header, line, strict=True) if k} for line in lines[1:]]


def _is_title_line(lines: list[list[str]]) -> bool:
    """Return True if a lone column starts with a comment, a name, then numbers or URLs."""
    if len(lines) < 3 or len(lines[0]) > 1 or not lines[0][0].startswith("#"):
        return False
    return not _NO_NAME.fullmatch(lines[1][0]) and all(
        _NO_NAME.fullmatch(cell) for [cell] in lines[2:]
    )


def _normalize_name(header: str) -> str:
    return nfc(" ".join(header.split())).casefold()


def resolve_reference(reference: str, inputs: Mapping[str, Rows]) -> tuple[str, str]:
    """Return the input and column that `name.column`, `name` or a lone `column` means."""
    name, _, column = reference.partition(".")
    if name not in inputs:
        having = [key for key, rows in inputs.items() if _normalize_name(reference) in rows[0]]
        if len(having) == 1:
            return having[0], _normalize_name(reference)
        hint = choices(name, inputs) if inputs else "Declare it under `inputs`."
        raise ValueError(f'there is no input "{name}". {hint}')
    columns = list(inputs[name][0])
    if not column and len(columns) == 1:
        if _NO_NAME.fullmatch(columns[0]):
            raise ValueError(f'"{name}" starts with a value, which would be lost. {_HEADER_REMEDY}')
        return name, columns[0]
    if _normalize_name(column) not in columns:
        if columns == [""]:
            raise ValueError(f'"{name}" is a plain list, with no columns. Write only its name.')
        raise ValueError(f'"{name}" has no column "{column}". {choices(column, columns)}')
    return name, _normalize_name(column)


def expand_start(
    start: Start,
    inputs: Mapping[str, Rows],
    kept: set[str],
    watermark: str | None,
    entered: set[str],
) -> Iterator[tuple[Start, Values]]:
    """Yield a start for each row or combination of rows, with those rows' `kept` values.

    The rows are those that it refers to, and those that steps have to enter: `entered`.
    """
    written = start.model_dump(by_alias=True, include={"url", "query", "form", "json_", "headers"})
    references = {
        found[0][1:-1]
        for key, value in written.items()
        for _, text in scalars(value)
        if isinstance(text, str)
        for found in TEMPLATE.finditer(text)
        # Braces in a JSON body or a header may be the site's own, as in GraphQL.
        if found[1] in inputs or (inputs and key in ("url", "query", "form"))
    } - {WATERMARK} | entered
    places = {reference: resolve_reference(reference, inputs) for reference in references | kept}
    names = sorted({places[reference][0] for reference in references})
    if prod(len(inputs[name]) for name in names) > limits.STARTS:
        raise ValueError(f"these inputs make over {limits.STARTS:,} requests. Split the source.")
    for name in names:
        columns = {places[ref][1] for ref in references if places[ref][0] == name}
        _check_cells(name, inputs[name], columns)
    if not names and watermark is None:
        yield start, {}
        return
    for combination in product(*(inputs[name] for name in names)):
        rows = dict(zip(names, combination, strict=True))
        values = {ref: rows[name][column] for ref, (name, column) in places.items() if name in rows}
        filling = values | ({} if watermark is None else {WATERMARK: watermark})
        filled = {
            key: _filled(value, filling, typed=key == "json") for key, value in written.items()
        }
        filled["url"], filled["json_"] = _filled_url(start.url, filling), filled.pop("json")
        kept_values = {ref: values[ref] for ref in sorted(kept & set(values))}
        yield start.model_copy(update=filled), kept_values


def _check_cells(name: str, rows: Rows, columns: set[str]) -> None:
    """Refuse empty and rounded cells. A search for nothing often finds everything."""
    for number, row in enumerate(() if "" in columns else rows, 1):
        cells = [str(row[column]) for column in columns]
        if not any(cells):
            raise ValueError(
                f'row {number} of "{name}" has no "{min(columns)}". Fill it in, or remove the row.'
            )
        if rounded := next(filter(_ROUNDED.fullmatch, cells), None):
            raise ValueError(
                f'row {number} of "{name}" has {rounded}, which is how a spreadsheet rounds a long '
                "number. Format the column as text, and fill it in again."
            )


def ambiguous_comment_errors(written: str, inputs: Mapping[str, Rows]) -> Iterator[Message]:
    """Yield an error for a lone column whose line under a comment may be a value."""
    for name, rows in inputs.items():
        first, second = next(((k, str(v)[:60]) for k, v in rows[0].items()), ("", ""))
        is_a_comment = first.startswith("# ") and not columns_named(written, name)(first)
        if len(rows[0]) == 1 and is_a_comment and not _NO_NAME.fullmatch(second):
            cause = f'under its comment, "{second}" may be the header or a value'
            remedy = f'If it is the header, write "{{{name}.{second}}}"'
            remedy += ". If not, put a name in place of the comment."
            yield ("inputs", name), f"{name}: {cause}. {remedy}"


def unnamed_header_warnings(written: str, inputs: Mapping[str, Rows]) -> Iterator[Message]:
    """Yield a warning for a lone column that is never named: it may be a value."""
    for name, rows in inputs.items():
        first = next(iter(rows[0]), "")
        if len(rows[0]) == 1 and first not in ("", _normalize_name(name)):
            spellings = (f"{name}.{first}", f"{{{first}}}")
            if not any(_normalize_name(text) in _normalize_name(written) for text in spellings):
                cause = f'its first line, "{first[:60]}", is read as a header and not as a value'
                remedy = f'If it is one, write "{{{name}.{first[:60]}}}".'
                yield ("inputs", name), f"{name}: {cause}. {remedy}"


def _filled(value: Any, values: Values, *, typed: bool) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, values, typed=typed) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_filled(item, values, typed=typed) for item in value)
    if not isinstance(value, str):
        return value
    if typed and TEMPLATE.fullmatch(value):
        return values.get(value[1:-1], value)
    return TEMPLATE.sub(lambda found: str(values.get(found[0][1:-1], found[0])), value)


def _filled_url(url: str, values: Values) -> str:
    def escaped(found: re.Match[str]) -> str:
        value = str(values.get(found[0][1:-1], found[0]))
        if found.start() == 0:  # the input holds whole URLs
            return value
        return quote(value, "" if "?" in url[: found.start()] else "/:")

    return TEMPLATE.sub(escaped, url.strip())
