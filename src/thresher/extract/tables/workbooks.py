"""Choose and read the sheets of a workbook, in any of its formats."""

import io
import re
import zipfile
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache
from types import ModuleType

from thresher.extract import zips
from thresher.extract.body import OLD_OFFICE, BadPage
from thresher.extract.tables import excel_xml, ods, xls, xlsx
from thresher.extract.tables.grid import Line, check_size
from thresher.extract.tables.sheets import Sheet
from thresher.model import limits
from thresher.model.errors import UsageError

_HEAD_ROWS = 100
_EXCEL_XML = re.compile(
    rb"(?:\xef\xbb\xbf)?(?>\s|<\?.*?\?>)*+<(?:\w+:)?Workbook\s[^>]*" + excel_xml.NAMESPACE.encode()
)


def is_workbook(body: bytes) -> bool:
    """Return True if the body starts as a workbook does, even if it is damaged."""
    return _reader_of(body) is not None


def _reader_of(body: bytes) -> ModuleType | None:
    if body.startswith(OLD_OFFICE):
        return xls
    if _EXCEL_XML.match(body):
        return excel_xml
    if not body.startswith(zips.STARTS) or zips.is_archive(body):
        return None
    if b"xl/workbook" in body:
        return xlsx
    return ods if b"META-INF/manifest.xml" in body or b"opendocument.spread" in body else None


def read_sheets(
    body: bytes, name: str, fits: Callable[[list[Line]], bool] | None
) -> list[list[Line]]:
    """Return the sheet of this name. For `table` or `*`, each visible one that fits, or the first.

    With nothing to fit, as for a draft, it is the fullest, since the first may be a cover.
    """
    reader = _reader_of(body)
    assert reader
    try:
        if body.startswith(zips.STARTS):
            with zipfile.ZipFile(io.BytesIO(body)) as archive:
                _check_archive(archive)
        with reader.open_sheets(body) as sheets:
            chosen = _sheets_named(sheets, name)
            if len(chosen) > 1 and fits:
                chosen = [sheet for sheet in chosen if fits(_read(sheet, _HEAD_ROWS))] or chosen[:1]
            elif len(chosen) > 1:
                chosen = [max(chosen, key=lambda sheet: _count_filled(_read(sheet, _HEAD_ROWS)))]
            tables: list[list[Line]] = []
            for sheet in chosen:
                tables.append(_read(sheet))
                check_size(sum(len(line.cells) for lines in tables for line in lines))
    except (BadPage, UsageError):
        raise
    except Exception as error:  # a damaged workbook fails in its library in every possible way
        reason = "the file is not a readable workbook: it is damaged or cut short"
        raise BadPage(reason, None, f"{type(error).__name__}: {error}"[:300]) from error
    return tables


@lru_cache(maxsize=1)
def day_zero(body: bytes) -> datetime | None:
    """Return the day from which a workbook counts its dates, or None if the body is no workbook."""
    reader = _reader_of(body)
    start: datetime | None = reader.day_zero(body) if reader else None
    return start


def _read(sheet: Sheet, max_rows: int | None = None) -> list[Line]:
    return [line for line in sheet.read(max_rows) if line.filled]


def _count_filled(lines: list[Line]) -> int:
    return sum(len(line.filled) for line in lines if len(line.filled) > 1)


def _check_archive(archive: zipfile.ZipFile) -> None:
    """Raise BadPage for a workbook that could exhaust memory when it is inflated or parsed."""
    members = archive.infolist()
    if sum(member.file_size for member in members) > limits.ZIP_BYTES:
        raise BadPage("the workbook inflates to more than 100 MB")
    for member in members:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadPage("the workbook is compressed in a way that Excel does not use")
        # In pieces, so that a member that understates its size fails before it is inflated whole.
        with archive.open(member) as file:
            seen = b""
            while piece := file.read(65536):
                seen = seen[-8:] + piece.replace(b"\0", b"")
                if b"<!ENTITY" in seen and "/media/" not in member.filename:
                    raise BadPage("the workbook declares XML entities, which are never expanded")


def _sheets_named(every: list[Sheet], name: str) -> list[Sheet]:
    found = [sheet for sheet in every if sheet.name.strip().casefold() == name.strip().casefold()]
    if not found and name in ("table", "*"):
        return [sheet for sheet in every if sheet.is_visible]
    if not found:
        reason = f'the workbook has no sheet "{name}". Name one that it has, or write `table: "*"`'
        raise BadPage(reason, f"it has {', '.join(sheet.name for sheet in every)}")
    return found
