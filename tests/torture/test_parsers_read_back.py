"""What is written correctly comes back as it was, or is refused. It is never misread."""

import csv
import io
import json
import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from html import escape
from zoneinfo import ZoneInfo

import pytest
import xlsxwriter
from babel import Locale, dates, localedata, numbers
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from thresher.extract.dates.parser import read_date, read_datetime
from thresher.extract.markup import Element
from thresher.extract.numbers import read_decimal
from thresher.extract.tables.reader import read_table
from thresher.model.errors import Unreadable
from thresher.source.yamlfile import YamlFile

from support.documents import document
from support.effort import effort

NOW = datetime(2026, 3, 31, 12, tzinfo=UTC)
COMMON = "en_US en_GB en_IN de de_CH fr es pt_BR nl sv fi pl ru tr ar_EG fa he hi th vi ja zh ko"
LOCALES = st.sampled_from(COMMON.split()) | st.sampled_from(
    effort(["da", "en_ZA", "eu", "lt", "zh_Hant"], sorted(localedata.locale_identifiers()))
)
DAYS = st.dates(date(1950, 1, 1), date(2045, 12, 31))
WIDTHS = st.sampled_from(["short", "medium", "long", "full"])
# A little under the share of the quick examples that is read. The full run has the rare locales.
LEAST_READ = {
    "numbers": 0.8,
    "whole numbers": 0.9,
    "dates": 0.85,
    "times": 0.55,
    "relative times": 0.9,
}


def examples(full):
    return settings(
        max_examples=effort(full // 40, full),
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


@pytest.fixture
def read_back(tally):
    kinds = set()

    def check(what, expected, read, text, **options):
        kinds.add(what)
        try:
            found = read(text, **options)
        except Unreadable:
            tally[f"{what} refused"] += 1
        else:
            assert found == expected, f"{text!r} {options}"
            tally[f"{what} read back"] += 1

    yield check
    [what] = kinds
    share = tally[f"{what} read back"] / tally.total()
    assert share > effort(LEAST_READ[what], 1 / 4), f"too many {what} are refused"


@examples(5_000)
@given(
    st.builds(Decimal.scaleb, st.integers(-(10**12), 10**12).map(Decimal), st.integers(-3, 0)),
    LOCALES,
    st.sampled_from([None, "EUR", "USD", "JPY", "CHF", "INR", "BRL", "SEK", "KWD", "own"]),
    st.sampled_from(["standard", "accounting", "name"]),
    st.sampled_from(["latn", "default"]),
)
def test_numbers(read_back, value, locale, currency, style, system):
    options = {"locale": locale, "decimal_quantization": False, "numbering_system": system}
    if currency == "own":
        own = numbers.get_territory_currencies(Locale.parse(locale).territory or "", NOW.date())
        currency = next(iter(own), None)
    if currency:
        text = numbers.format_currency(value, currency, format_type=style, **options)
    else:
        text = numbers.format_decimal(value, **options)
    read_back("numbers", value, read_decimal, text, locale=locale)


@examples(1_500)
@given(st.integers(1_000, 10**13), LOCALES, st.sampled_from(["short", "long"]))
def test_a_shortened_number_is_not_taken_for_its_digits(read_back, value, locale, width):
    """To refuse it is right, but only for being shortened: written out, it is read."""
    written_out = numbers.format_decimal(value, locale=locale)
    read_back("whole numbers", value, read_decimal, written_out, locale=locale)
    text = numbers.format_compact_decimal(value, format_type=width, locale=locale)
    try:
        found = read_decimal(text, locale)
    except Unreadable:
        return
    is_like_a_unit = re.fullmatch(r"\W*([A-Za-z]\s?\d+|\d+\s?[A-Za-z])\W*", text)  # "2 t"
    assert found >= value / 2 or is_like_a_unit, text


def moment(read, zone=None):
    return lambda text, locale: read(text, locale=locale, timezone=zone, format=None, now=NOW)


@examples(5_000)
@given(DAYS, LOCALES, WIDTHS)
def test_dates(read_back, day, locale, width):
    read_back("dates", day, moment(read_date), dates.format_date(day, width, locale), locale=locale)


@examples(5_000)
@given(
    st.datetimes(datetime(1980, 1, 1), datetime(2037, 1, 1)),
    st.sampled_from(["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata", "Asia/Manila"]),
    LOCALES,
    WIDTHS,
)
def test_times(read_back, naive, zone, locale, width):
    utc = naive.replace(second=naive.second * (width != "short"), microsecond=0, tzinfo=UTC)
    text = dates.format_datetime(utc, width, ZoneInfo(zone), locale)
    read_back("times", utc, moment(read_datetime, zone), text, locale=locale)


@examples(1_500)
@given(
    st.integers(-60, 60).filter(bool),
    st.sampled_from(["second", "minute", "hour", "day", "week"]),
    LOCALES,
    st.sampled_from(["long", "short", "narrow"]),
)
def test_relative_times(read_back, count, unit, locale, width):
    step = timedelta(**{f"{unit}s": count})
    text = dates.format_timedelta(step, unit, 10**9, True, width, locale)
    read_back("relative times", NOW + step, moment(read_datetime), text, locale=locale)


@st.composite
def tables(draw):
    """A grid of texts, and the cells that tile it, as (top, left, height, width, text)."""
    width, height = draw(st.integers(2, 5)), draw(st.integers(1, 6))
    grid, cells = [[None] * width for _ in range(height)], []
    for top, left in ((top, left) for top in range(height) for left in range(width)):
        if grid[top][left] is None:
            free = next((at for at in range(left, width) if grid[top][at]), width) - left
            across = draw(st.integers(1, min(free, width - 1)))  # a whole row is a heading
            down = draw(st.integers(1, height - top))
            text = draw(st.sampled_from(["{}", "a{}", "{},5", '<"{}> & é;'])).format(len(cells))
            cells.append((top, left, down, across, text))
            for row in grid[top : top + down]:
                row[left : left + across] = [text] * across
    return grid, cells


def as_html(names, grid, cells, head):
    rows = ["<tr>"] * len(grid)
    for top, _, down, across, text in cells:
        rows[top] += f"<td rowspan={down} colspan={across}>{escape(text)}"
    return "<table>" + head.format("<th>".join(names), "<td>".join(names)) + "".join(rows)


def as_workbook(names, cells):
    out = io.BytesIO()
    with xlsxwriter.Workbook(out, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, names)
        for top, left, down, across, text in cells:
            if down * across > 1:
                sheet.merge_range(
                    top + 1, left, top + down, left + across - 1, text, book.add_format()
                )
            else:
                sheet.write_string(top + 1, left, text)
    return out.getvalue()


def as_csv(rows, delimiter, encoding):
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter).writerows(rows)
    return out.getvalue().encode(encoding)


@examples(1_500)
@given(
    tables(),
    st.sampled_from(["<tr><th>{0}", "<thead><tr><th>{0}<tbody>", "<tr><td>{1}"]),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_tables(tally, table, head, delimiter, encoding):
    grid, cells = table
    names = [f"Column {letter}" for letter in "ABCDE"[: len(grid[0])]]
    for page in (
        document(as_html(names, grid, cells, head), "text/html; charset=utf-8"),
        document(as_workbook(names, cells)),
        document(as_csv([names, *grid], delimiter, encoding), "text/csv"),
    ):
        rows = [[row.cell(name) for name in names] for row in read_table(page, "table")]
        assert [[c.text if isinstance(c, Element) else c for c in row] for row in rows] == grid
        tally["tables read back"] += 1


@examples(1_500)
@given(
    st.recursive(
        st.none()
        | st.booleans()
        | st.integers()
        | st.text(st.characters(min_codepoint=1, codec="utf-8")),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab<: é🌾"), inner),
        max_leaves=8,
    ),
    st.sampled_from([None, 2, "\t"]),
)
def test_a_source_written_as_json(tally, data, indent):
    assert YamlFile(json.dumps({"a": data}, indent=indent), "a.yaml").data == {"a": data}
    tally["JSON read back as a source"] += 1
