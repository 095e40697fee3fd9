"""A workbook, a page or a PDF is read whole, or says what it lacks."""

import io

import openpyxl
import pytest
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH
from PIL import Image
from pypdf import PdfReader, PdfWriter

import thresher
from thresher.model.capture import Response
from thresher.search import main_text

from support.pdfs import pdf, pdf_of_streams

COLUMNS = ["Code", "Name", "Town", "Price"]
FIELDS = ", ".join(f"{name.lower()}: {{column: {name}}}" for name in COLUMNS)


@pytest.fixture
def read_table(source_of):
    def read(body, table="table"):
        source = source_of(f"record: {{each: {{table: '{table}'}}, fields: {{{FIELDS}}}}}")
        page = thresher.parse(source, body)
        return [row["code"] for row in page.records], [letter.reason for letter in page.dead]

    return read


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def test_every_sheet_that_has_the_columns_is_read(read_table):
    body = workbook(
        Cover=[["Our prices"], ["Printed", "today"]],
        North=[COLUMNS, *([f"N{n}", "a", "b", 1] for n in range(150))],
        Empty=[],
        Towns=[["Code", "Town"], ["T1", "Leeds"]],
        South=[["South"], [], ["Note", *reversed(COLUMNS)], ["x", 2, "b", "a", "S1"]],
        Hidden=[COLUMNS, ["H1", "a", "b", 3]],
    )
    north = [f"N{n}" for n in range(150)]
    assert read_table(body) == read_table(body, "*") == ([*north, "S1"], [])
    assert read_table(body, "North") == (north, [])


def test_a_sheet_with_one_header_renamed_says_so(read_table):
    row = ["a", "b", 1]
    body = workbook(A=[COLUMNS, ["A1", *row]], B=[[*COLUMNS[:3], "Cost"], ["B1", *row]])
    codes, [reason] = read_table(body)
    assert codes == ["A1"]
    assert 'no column "Price"' in reason


@pytest.mark.parametrize("selector", ["#layout", "table.prices"])
def test_every_html_table_that_has_the_columns_is_read(read_table, selector):
    head = "<tr><th>" + "<th>".join(COLUMNS)
    tables = [f"<table class=prices>{head}<tr><td>{n}<td>a<td>b<td>1</table>" for n in "AB"]
    menu = "<table><tr><th>Menu<th>Help<tr><td>x<td>y</table>"
    body = f"<table id=layout><tr><td>{menu}{tables[0]}<td>{tables[1]}</table>"
    assert read_table(body, selector) == (["A", "B"], [])


def pdf_of(*pages):
    """A page is its text, None if it is blank, or the mode of a picture and the text upon it."""
    writer, file = PdfWriter(), io.BytesIO()
    for page in pages:
        mode, text = page if isinstance(page, tuple) else (None, page)
        words = PdfReader(io.BytesIO(pdf(text) if text else pdf_of_streams(b""))).pages[0]
        added = writer.add_page(words)
        if mode:
            Image.new(mode, (595, 842)).save(picture := io.BytesIO(), "PDF")
            added.merge_page(PdfReader(picture).pages[0], over=False)
    writer.write(file)
    return file.getvalue()


TEXT, SCAN, PHOTO = "Words", ("L", None), ("RGB", None)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (pdf_of(TEXT, *[PHOTO] * 9), "on 9 of its 10 pages (2, 3,"),
        (pdf(TEXT, *[""] * 9), "on 9 of its 10 pages"),
        (pdf_of(TEXT, PHOTO), "on 1 of its 2 pages (2)"),
        (pdf_of(*[TEXT] * 8, SCAN, TEXT), "on 1 of its 10 pages (9)"),
        (pdf_of(*[TEXT] * 9, ("1", None)), "on 1 of its 10 pages (10)"),
        (pdf_of(TEXT, *(("RGB", f"Case 7, page {n}") for n in range(3))), "on 3 of its 4 pages"),
    ],
    ids=["most", "outlines", "half", "grey", "black and white", "stamped"],
)
def test_a_pdf_with_scanned_pages_says_which(source_of, body, said):
    page = thresher.parse(source_of("record: {fields: {text: {page: text}}}"), body)
    assert (page.records, [said in letter.reason for letter in page.dead]) == ([], [True])
    assert TEXT in main_text.extract_text(Response("https://a.example/", 200, (), body, 0))[1]


@pytest.mark.parametrize(
    "pages",
    [
        [TEXT, None, None, None],
        [PHOTO, TEXT],
        [PHOTO, *[TEXT] * 6, PHOTO, PHOTO],
        [("RGB", TEXT), ("RGB", "Our year"), ("RGB", "Our plans")],
        [("L", TEXT), ("L", "Text that was recognised")],
    ],
    ids=["blank pages", "a cover", "illustrations", "slides", "scans with text"],
)
def test_pictures_and_blank_pages_are_no_scans(source_of, pages):
    page = thresher.parse(source_of("record: {fields: {text: {page: text}}}"), pdf_of(*pages))
    assert [TEXT in row["text"] for row in page.records] == [True]


def test_a_draft_passes_over_a_cover(project):
    rows = [[f"A{n}", f"Oak mug {n}", n + 0.5] for n in range(8)]
    cover = [["Our prices"], ["Printed", "today"], ["By", "Ann"]]
    file = project.folder / "prices.xlsx"
    file.write_bytes(workbook(Cover=cover, Prices=[["Code", "Name", "Price"], *rows]))
    [draft] = project.json("new", "https://shop.example/prices.xlsx", "--file", file)
    assert [row["code"] for row in draft["records"]] == [row[0] for row in rows]


@pytest.fixture
def read_days(source_of):
    def read(body, rules="type: date"):
        fields = f"code: {{column: code}}, day: {{column: day, {rules}}}"
        source = source_of(f"record: {{each: {{table: '*'}}, fields: {{{fields}}}}}")
        page = thresher.parse(source, body, url="https://shop.example/list.csv")
        return [str(row["day"]) for row in page.records] or [letter.reason for letter in page.dead]

    return read


def test_a_comment_above_two_columns_is_not_their_header(read_days):
    assert read_days(b"# Exported 1 Jan, 2026\ncode,day\na,2026-03-04\n") == ["2026-03-04"]


@pytest.mark.parametrize(("epoch", "day"), [(WINDOWS_EPOCH, 46085), (MAC_EPOCH, 44623)])
def test_a_workbooks_count_of_days_is_a_date(read_days, epoch, day):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.epoch = epoch
    for row in (["code", "day"], ["a", day + 0.75]):
        book.active.append(row)
    book.save(file)
    assert read_days(file.getvalue()) == ["2026-03-04"]
    assert read_days(file.getvalue(), "type: datetime") == ["2026-03-04 18:00:00+00:00"]


def test_a_count_of_days_in_text_needs_its_format(read_days):
    assert "set `format: excel`" in read_days(b"code,day\na,46085\n")[0]
    mixed = b"code,day\na,46085\nb,2026-03-05\n"
    assert read_days(mixed, "type: date, format: excel") == ["2026-03-04", "2026-03-05"]
