import gzip
import io
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest

from thresher.extract.document import BadPage
from thresher.extract.markup import Element
from thresher.extract.tables.reader import is_spreadsheet, read_table
from thresher.extract.tables.workbooks import day_zero
from thresher.model.errors import Unreadable

from support.archives import zipped
from support.documents import document

HEAD = "<tr><th>Name<th>Net"
A, B = "<tr><td>a<td>1", "<tr><td>b<td>2"
GROUPED = "<tr><th rowspan=2>Name<th colspan=2>Price<tr><th>Net<th>Gross"
ROWS = [["a", "1"], ["b", "2"]]


def read(body, *headers, table="table", **options):
    page = document(body, **options)
    rows = [[row.cell(header) for header in headers] for row in read_table(page, table)]
    return [[page.markup.text(c) if isinstance(c, Element) else c for c in row] for row in rows]


@pytest.mark.parametrize(
    "rows",
    [
        HEAD + A + B,
        "<tr><th>Net ▲<th>NAME<tr><td>1<td>a<tr><td>2<td>b",
        HEAD.replace("th", "td") + A + B,
        f"<thead>{HEAD}{A}{B}",
        f"<thead>{HEAD}<tr><td><input><td><select><option>All</select><tbody>{A}{B}",
        f"<thead>{HEAD}<tfoot><tr><td>Total<td>3<tbody>{A}<tbody>{B}",
        f"{HEAD}<tr><th>a<td>1<tr><th>b<td>2",
        (HEAD + A + B).replace("td", "th"),
        f"{HEAD}{A}{HEAD}<tr><td> <td>{B}",
        f"{HEAD}{A}<tr><th>Net<th>Name<tr><td>2<td>b",
        f"<tr><th colspan=2>Title{HEAD}<tr><th colspan=2>North{A}<tr><td colspan=99>South{B}",
        f"<tr><td colspan=2>Title{HEAD.replace('th', 'td')}{A}{B}",
        f"{HEAD}<tr><td hidden>9<td>a<td>1<tr style='display:none'><td>b<td>2",
        f"{HEAD}{A}<tr><td>b<td><table><tr><td>2</table>",
        f"<tr><td>Menu<td><table>{HEAD}{A}{B}</table>",
        f"{HEAD}{A}</table><table>{HEAD}{B}",
        f"{HEAD}</table><table>{A}{B}",
        GROUPED + A + B + GROUPED,
        GROUPED.replace("th", "td") + A + B,
        f"<tr><td><th colspan=2>Price{HEAD}<th>Gross{A}{B}",
    ],
)
@pytest.mark.parametrize("table", ["table", "div"])
def test_layouts_of_one_table(rows, table):
    assert read(f"<div><table>{rows}</table></div>", "name", "Net", table=table) == ROWS


@pytest.mark.parametrize("name", ["a b x", "A B / X", "a b>x", "x"])
@pytest.mark.parametrize("corner", ["", "<th rowspan=2>c"])
def test_names_of_a_column(name, corner):
    body = f"<table><tr><th colspan=2>a<br>b{corner}<tr><th>x<th>y<tr><td>1<td>2<td>3"
    assert read(body, name) == [["1"]]


def test_spans_in_the_body():
    body = f"<table>{GROUPED}<tr><td rowspan=0>a<td colspan=2>1<tr><td>2<tbody><tr><td>b<td>3<td>4"
    expected = [["a", "1", "1"], ["a", "2", None], ["b", "3", "4"]]
    assert read(body, "Name", "Net", "Gross") == expected
    assert read_table(document(body), "table")[0].node.tag == "tr"


@pytest.mark.parametrize(
    ("body", "name", "reason"),
    [
        (GROUPED + A, "Cost", 'headers are "Name", "Price Net", "Price Gross"'),
        (GROUPED.replace("Gross", "Net") + A, "Net", "several"),
        ("<tr><th colspan=2>a<br>b" + A, "a b", "several"),
    ],
)
def test_a_column_is_never_guessed(body, name, reason):
    with pytest.raises(Unreadable, match=reason):
        read(f"<table>{body}", name)


@pytest.mark.parametrize("body", ["<p>", "<table>", f"<table>{HEAD}<tr><td colspan=2>None found"])
def test_no_rows(body):
    assert read(body) == []


@pytest.mark.parametrize(
    ("body", "content_type", "url"),
    [
        ("Name,Net\na,1\nb,2", "application/vnd.ms-excel", "x"),
        ("Name\tNet\na\t1\nb\t2", "text/html", "x.TSV?v=1"),
        ("Prices;\n\nName;Net\na;1\nb;2", "text/plain", "x"),
        ("Name;Net\na;1\nb;2".encode("utf-16"), None, "x"),
        (gzip.compress(b"Name;Net\na;1\nb;2"), "text/csv", "x"),
        (f"<table>{HEAD}{A}{B}", "application/vnd.ms-excel", "x.xls"),
    ],
)
def test_csv(body, content_type, url):
    options = {"content_type": content_type, "url": f"https://site.example/{url}"}
    assert read(body, "Name", "Net", **options) == ROWS
    assert is_spreadsheet(document(body, **options)) == (url != "x.xls")


def workbook(*rows, merge=(), number_format=None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merge:
        book.active.merge_cells(cells)
    if number_format:
        book.active["A2"].number_format = number_format
    other = book.create_sheet("Other")
    other["A1"], other["A2"] = "x", "y"
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (1.1 * 3, None, Decimal("3.3")),
        (3.0, None, 3),
        (False, None, False),
        (1234, "00000", "01234"),
        (123456, r"000\-0000", "012-3456"),
        (date(2026, 1, 2), None, date(2026, 1, 2)),
        (datetime(2026, 1, 2), None, datetime(2026, 1, 2)),
    ],
)
def test_typed_cells(value, number_format, expected):
    [[found]] = read(workbook(["x"], [value], number_format=number_format), "x")
    assert (found, type(found)) == (expected, type(expected))


def test_titles_merged_cells_and_sheets():
    head = [["Prices"], [], ["Name", "Price"], [None, "Net", "Gross"]]
    body = workbook(*head, ["a", 1, 2], [None, 3, 4], merge=["A1:C1", "A3:A4", "B3:C3", "A5:A6"])
    assert read(body, "Name", "Price Gross") == [["a", 2], ["a", 4]]
    assert read(body, "x", table="other") == [["y"]]
    with pytest.raises(BadPage, match='no sheet "Missing"') as raised:
        read(body, table="Missing")
    assert "Other" in raised.value.value


@pytest.mark.parametrize("name", ["locked.xlsx", "locked.xls", "locked.ods"])
def test_a_workbook_with_a_password(name):
    """LibreOffice encrypted the .xls and the .ods, and msoffcrypto-tool the .xlsx."""
    with pytest.raises(BadPage, match="has a password"):
        read((Path(__file__).parent / "samples" / name).read_bytes(), "id")


def test_a_formula_without_a_result_is_not_a_blank():
    with pytest.raises(Unreadable, match="formula"):
        read(workbook(["x", "y"], [1, "=A2"]), "y")


@pytest.mark.parametrize("name", ["prices.xls", "prices.ods"])
def test_other_workbooks(name):
    """LibreOffice saved these, with a cover sheet, merged cells, a comment and a hidden copy."""
    body = (Path(__file__).parent / "samples" / name).read_bytes()
    headers = ("Code", "Group", "Name", "Price Gross", "From", "Checked")
    mug = ["00123", "Kitchen", "Größe  mug", Decimal("0.6"), date(2026, 3, 4)]
    assert read(body, *headers, table="*") == [
        [*mug, datetime(2026, 3, 4, 10, 30)],
        ["04567", "Kitchen", "Tray\nwide", Decimal("1299.5"), 46085, "09:15:00"],
        ["00008", "Garden", "007", "#DIV/0!", date(2026, 3, 6), None],
    ]
    others = [[True, Decimal("0.125")], [False, "30:05:00"], [True, None]]
    assert read(body, "Open", "Share", table="Old") == others
    assert day_zero(body) == datetime(1899, 12, 30)
    with pytest.raises(BadPage, match="cut short"):
        read(body[: len(body) // 2], "Code")


EXCEL_XML = """<?xml version="1.0"?><Workbook xmlns="{0}" xmlns:ss="{0}">
<Worksheet ss:Name="Sheet1"><Table>
<Row><Cell ss:MergeAcross="1"><Data>Net</Data></Cell><Cell><Data>Name</Data></Cell></Row>
<Row ss:Index="3"><Cell><Data ss:Type="Number">1</Data></Cell>
<Cell ss:Index="3"><Data>a</Data></Cell>
</Row></Table></Worksheet></Workbook>""".format("urn:schemas-microsoft-com:office:spreadsheet")


@pytest.mark.parametrize("body", ["Name;Net\na;1\n", f"<table>{HEAD}{A}</table>", EXCEL_XML])
def test_an_xls_that_is_something_else(parse, body):
    record = "record: {each: {table: Sheet1}, fields: {name: {column: Name}}}"
    assert parse(record, body, content_type="application/vnd.ms-excel").records == [{"name": "a"}]


@pytest.mark.parametrize(
    ("body", "content_type", "cause"),
    [
        (workbook(["x"])[:-100], None, "damaged"),
        (zipped({"xl/workbook.xml": " " * 200_000}), None, "inflates"),
        (zipped({"xl/workbook.xml": '<!DOCTYPE a [<!ENTITY e "x">]>'}), None, "entities"),
        (b"\xd0\xcf\x11\xe0", "application/vnd.ms-excel", "damaged"),
        ('a,b\n1,"2', "text/csv", "never closed"),
        ("<html>Log in", "text/csv", "web page"),
        ("GIF89a", None, "not HTML"),
        ("<table><tr><td colspan=9999 rowspan=0>x" + "<tr>" * 20, None, "cells"),
    ],
    ids=range(8),
)
def test_unreadable_files(body, content_type, cause, monkeypatch):
    monkeypatch.setattr("thresher.model.limits.ZIP_BYTES", 100_000)
    monkeypatch.setattr("thresher.extract.tables.grid.MAX_CELLS", 10_000)
    with pytest.raises(BadPage, match=cause):
        read(body, content_type=content_type)
