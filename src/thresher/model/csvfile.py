"""Read CSV as spreadsheets save it, in any locale. Every cell is text."""

import csv
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from statistics import median_high

from thresher.model.charsets import decode, detect_encoding, normalize_lines
from thresher.model.mojibake import MojibakeCheck

_DIGIT = re.compile(r"\d")
_FOOTER_LABEL = re.compile(
    r"[#*©(\[=]|--|[^:]*:(\s|$)"
    r"|((grand |sub)?tota(ls?|le|al|ux)|summ?[ae]?|gesamt|count|end of"
    r"|(export|generat|print|creat|updat|download)ed)\b",
    re.IGNORECASE,
)

_DELIMITERS = "\t;,"  # where they fit alike, the one that is least often data
_NO_DELIMITER = "\0"
_SAMPLE = 200_000
_MAX_TITLE_ROWS = 20
_TOP_LINES = 100
_MAX_CELLS = 20_000_000
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_SEP_LINE = re.compile(r'"?sep=([^\n"])"?[,;\t ]*(?:\n|\Z)', re.IGNORECASE)
_QUOTED = re.compile(r'(?:^|(?<=[,;\t])) *+=?"(?:[^"]|"")*+(?:"|\Z)', re.MULTILINE)
_AS_TEXT = re.compile(r'="((?:[^"]|"")*)"')
_RESAVE = 'Save it as "CSV UTF-8".'
_RESAVE_SHEET = 'Open the sheet that has the list, and save it as "CSV UTF-8".'

IsWanted = Callable[[str], bool]  # whether a cell is the name of a column that will be read


class TruncatedCsv(ValueError):
    """The file ends in the middle of a row."""


def read_csv(data: bytes, is_wanted: IsWanted | None = None) -> list[list[str]]:
    """Return the rows of a CSV file that a person saved. Raise ValueError with the remedy."""
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise ValueError(f"the file is a workbook or an archive, not CSV. {_RESAVE_SHEET}")
    encoding = detect_encoding(data)
    text = decode(data, encoding)
    if MojibakeCheck(data, encoding).affects(text):
        raise ValueError(f"the file is not valid {encoding.lower()}. {_RESAVE}")
    return split_csv(blank_title_lines(text, is_wanted) if is_wanted else text)


def blank_title_lines(text: str, is_wanted: IsWanted) -> str:
    """Blank the lines above the header, if the name of a wanted column shows where that is.

    By its shape alone, a title or a comment above one or two columns can pass for their header.
    """
    text = normalize_lines(text)
    lines = list(islice(_LINE.finditer(text, 0, _SAMPLE), _TOP_LINES))
    with suppress(ValueError):
        top = split_csv("".join(line[0] for line in lines))
        if not top or any(map(is_wanted, top[find_header(top)])):
            return text
    stated = _SEP_LINE.match(text)
    for number, line in enumerate(lines[:_MAX_TITLE_ROWS]):
        cells = re.split(f"[{re.escape(stated[1] if stated else _DELIMITERS)}]", line[0])
        if any(is_wanted(cell.strip().strip('"')) for cell in (line[0], *cells)):
            if line[0].count('"') % 2:  # it is a part of a header of several lines
                break
            kept = stated[0].rstrip("\n") if stated and number else ""
            return kept + "\n" * number + text[line.start() :]
    return text


def split_csv(
    text: str,
    *,
    max_cells: int = _MAX_CELLS,
    max_rows: int = _MAX_CELLS,
    may_be_cut: bool = False,
) -> list[list[str]]:
    """Split text into rows of one length, with cells trimmed and no blank row. Raise ValueError.

    A title above the header is kept: `find_header` finds the header. With `may_be_cut`, as for a
    download, a last row that looks cut off raises TruncatedCsv.
    """
    if "\0" in text:
        raise ValueError(f"the file holds NUL bytes, so it is not text. {_RESAVE}")
    text = normalize_lines(text)
    if stated := _SEP_LINE.match(text):
        delimiter, text = stated[1], "\n" + text[stated.end() :]
    else:
        delimiter = detect_delimiter(text) or _NO_DELIMITER
    if _has_more_cells(text, delimiter, max_cells):
        raise _too_many(max_cells, "cells")
    numbered = _parse_rows(text, delimiter, max_rows)
    rows = [row for _, row in numbered]
    if not rows:
        return []
    start = find_header(rows)
    for line, row in numbered[start:]:
        if any(row[len(rows[start]) :]):
            raise ValueError(
                f"line {line} has {len(row)} cells, but the header has {len(rows[start])}. "
                f"Put quotes around a value that holds {delimiter!r}, or name every column."
            )
    if may_be_cut and _ends_mid_row(text, delimiter):
        line, last = numbered[-1]
        if _is_cut_off(last, rows[start + 1 : -1], named := _used_width(rows[start])):
            raise TruncatedCsv(f"line {line} ends the file after {len(last)} of its {named} cells.")
    width = max(map(_used_width, rows))
    if width * len(rows) > max_cells:
        raise _too_many(max_cells, "cells")
    return [row[:width] + [""] * (width - len(row)) for row in rows]


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """Return the index of the header: the first row that is not a title or a note."""
    filled = [sum(map(bool, row)) for row in rows[:_MAX_TITLE_ROWS]]
    if not filled:
        return 0
    # The median, so that one overlong row cannot make a title of the header.
    enough = min(max(filled) // 2 + 1, max(2, median_high(filled)))
    return next((at for at, count in enumerate(filled) if count >= enough), 0)


def detect_delimiter(text: str) -> str | None:
    """Return the delimiter that splits the lines most evenly, or None for a single column.

    In a single column, a spreadsheet leaves other locales' delimiters unquoted.
    """
    lines = _QUOTED.sub("q", text[:_SAMPLE]).strip("\n ").split("\n")
    fits: dict[str, tuple[float, bool]] = {}
    for delimiter in _DELIMITERS:
        top = enumerate(lines[:_MAX_TITLE_ROWS])
        start = next((at for at, line in top if delimiter in line), None)
        if start is None:
            continue
        counts = [line.count(delimiter) for line in lines[start:] if line.strip()]
        if not counts:  # only a blank line holds it
            continue
        share = counts.count(counts[0]) / len(counts)
        if start:
            # Either a table under a title, or values that happen to hold the delimiter.
            is_apart = any(not line.strip() for line in lines[:start])
            is_header = not re.search(rf"{delimiter}[ \d-]", lines[start])
            if len(counts) < 2 or share < 0.8 or not (is_header and (is_apart or counts[0] > 1)):
                continue
        fits[delimiter] = (share, not start)
    return max(fits, key=fits.__getitem__, default=None)


def _is_cut_off(last: Sequence[str], above: Sequence[Sequence[str]], width: int) -> bool:
    """Return True if a short last row was cut off, and is not a footer.

    It was if it alone has fewer cells than the header's `width`, and starts as the rows `above` do.
    """
    if len(last) >= width or not above or any(len(row) < width for row in above):
        return False
    first, firsts = last[0], [row[0] for row in above]
    if _is_label(first) and not any(map(_is_label, firsts)):
        return False
    if len(last) == 1 and not _has_figures(firsts):
        # Under a column of words, a few more words could as well be a note.
        return any(value.startswith(first) for value in firsts)
    return all(
        _fits_column(cell, [row[at] for row in above if row[at]], is_whole=at < len(last) - 1)
        for at, cell in enumerate(last)
    )


def _is_label(cell: str) -> bool:
    """Return True if a first cell marks a footer. A row of totals may also leave it blank."""
    return not cell or _FOOTER_LABEL.match(cell) is not None


def _has_figures(column: Sequence[str]) -> bool:
    return any(column) and all(_DIGIT.search(value) for value in column if value)


def _fits_column(cell: str, column: Sequence[str], *, is_whole: bool) -> bool:
    """Return True if the cell could belong to the column.

    Anything fits among words. Among codes, numbers or dates, only one more of them does.
    """
    if not cell or not _has_figures(column):
        return True
    if _DIGIT.search(cell):
        return len(cell.split()) <= max(len(value.split()) for value in column)
    return not is_whole and any(value.startswith(cell) for value in column)


def _ends_mid_row(text: str, delimiter: str) -> bool:
    """Return True if the last line has no line end, and is neither blank nor a footer set apart."""
    blank = f' \t"{delimiter}'
    *above, last = (bool(line.strip(blank)) for line in text.rsplit("\n", 4)[-4:])
    # Where every other line is blank, the line ends are doubled.
    return last and (above[-1:] == [True] or above == [False, True, False])


def _too_many(most: int, what: str) -> ValueError:
    return ValueError(f"the file has more than {most:,} {what}. Split it.")


def _has_more_cells(text: str, delimiter: str, most: int) -> bool:
    """Check the limit on cells before any is built, as each takes far more room than its text."""
    if (places := text.count(delimiter) + text.count("\n")) <= most:
        return False
    end = re.escape(delimiter) + r"\n"
    cells = re.finditer(rf'"(?:[^"]|"")*+"|[^{end}\s][^{end}]*', text)
    filled = (cell for cell in cells if cell[0] != '""')
    # Blank ones cost less, and a spreadsheet saves many around its table.
    return places > 5 * most or any(islice(filled, most, None))


def _parse_rows(text: str, delimiter: str, max_rows: int) -> list[tuple[int, list[str]]]:
    lines = (line[0] for line in _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    rows: list[tuple[int, list[str]]] = []
    line = 1
    try:
        for row in reader:
            if any(cells := [_cell_text(cell) for cell in row]):
                rows.append((line, cells))
            if len(rows) > max_rows + _MAX_TITLE_ROWS:
                raise _too_many(max_rows, "rows")
            line = reader.line_num + 1
    except csv.Error as error:
        cause = (
            "text after a closing quote"
            if "expected after" in str(error)
            else "a quote that is never closed"
        )
        if "limit" in str(error):
            cause += f", or a cell of more than {csv.field_size_limit():,} characters"
        failure = TruncatedCsv if "end of data" in str(error) else ValueError
        raise failure(
            f'line {line} has {cause}. Check that the file is whole; inside quotes, write " as "".'
        ) from None
    return rows


def _cell_text(cell: str) -> str:
    cell = cell.strip()
    formula = _AS_TEXT.fullmatch(cell) if cell.startswith("=") else None
    return formula[1].replace('""', '"') if formula else cell


def _used_width(row: list[str]) -> int:
    return next(len(row) - at for at, cell in enumerate(reversed(row)) if cell)
