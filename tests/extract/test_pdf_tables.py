import csv
from pathlib import Path

import pytest

from support.pdfs import pdf_of_streams, table_page

SAMPLES = Path(__file__).parent / "samples"
HEAD = ["Code", "Name", "Price"]
A, B, C = ["A1", "Oak mug", "12.50"], ["B2", "Ash tray", "7.00"], ["C3", "Elm bowl", "1,299.00"]
SCAN = b"q 500 0 0 700 40 60 cm BI /W 1 /H 1 /CS /G /BPC 8 ID \x80 EI Q"
WATERMARK = b"BT /F1 60 Tf 0.7 0.7 -0.7 0.7 120 690 Tm (DRAFT) Tj ET"


@pytest.fixture
def table(parse):
    """The rows of a PDF, and then the reason of each of its dead letters."""

    def run(body, head=HEAD, name="*"):
        fields = ", ".join(f"f{at}: {{column: {h}, required: false}}" for at, h in enumerate(head))
        page = parse(f"record: {{each: {{table: '{name}'}}, fields: {{{fields}}}}}", body)
        rows = [[value or "" for value in row.values()] for row in page.records]
        return rows + [f"{letter.reason}: {letter.value}" for letter in page.dead]

    return run


@pytest.mark.parametrize("writer", ["writer", "calc", "fpdf", "reportlab"])
def test_tables_from_real_writers(table, writer):
    """Each has wrapped and blank cells, on several pages. Only LibreOffice Writer's is ruled."""
    head, *rows = csv.reader((SAMPLES / f"table-{writer}.csv").read_text().splitlines())
    assert table((SAMPLES / f"table-{writer}.pdf").read_bytes(), head) == rows


@pytest.mark.parametrize("ruled", [True, False])
@pytest.mark.parametrize(
    "pages",
    [
        [["Price list", None, HEAD, A, B, C, None, "Prices are in euros, and include all taxes."]],
        [[HEAD, A, B, None, None, "Page 1 of 2"], [C, None, None, "Page 2 of 2"]],
        [[HEAD, A], ["Prices, continued", HEAD[::-1], B[::-1], C[::-1]]],
        [[HEAD, "Kitchen", A, B, "Garden", HEAD, C]],
        [
            ["Contents", "Each Code has a Name and a Price."],
            [HEAD, A, B],
            [],
            [HEAD, C],
            ["The end"],
        ],
        [[["Shop", "Town", "Staff"], ["Mill", "Bath", "4"], None, HEAD, A, B, C]],
        [[HEAD, A, B, C], ["Our shops", None, ["Shop", "Town", "Staff"], ["Mill", "Bath", "4"]]],
        [[HEAD, A, B, C, None, "Our shops", ["Shop", "Town", "Staff"], ["Mill", "Bath", "4"]]],
    ],
    ids=range(8),
)
def test_layouts(table, pages, ruled):
    streams = [table_page(*rows, ruled=ruled) + WATERMARK for rows in pages]
    assert table(pdf_of_streams(*streams)) == [A, B, C]


@pytest.mark.parametrize("ruled", [True, False])
def test_a_row_that_goes_on_over_the_page(table, ruled):
    pages = [HEAD, A, ["B2", "Ash", "7.00"]], [HEAD, ["", "tray", ""], C]
    assert table(pdf_of_streams(*(table_page(*rows, ruled=ruled) for rows in pages))) == [A, B, C]


@pytest.mark.parametrize("ruled", [True, False])
def test_a_row_that_lacks_values_is_still_a_row(table, ruled):
    rows = [A, ["B2", "Ash tray", ""], ["", "Lid", "1.00"], ["D4", "", ""], C]
    assert table(pdf_of_streams(table_page(HEAD, *rows, ruled=ruled))) == rows


@pytest.mark.parametrize("ruled", [True, False])
@pytest.mark.parametrize("name", ["Ash_tray_" * 5, "Ash tray " * 5 + "for"])
def test_text_over_two_columns_is_not_split_by_guess(table, name, ruled):
    body = pdf_of_streams(table_page(HEAD, A, ["B2", name, ""], C, ruled=ruled))
    *rows, letter = table(body)
    assert (rows, "next column" in letter) == ([A, C], True)


def test_numbers_at_the_right_of_a_name_at_the_left(table):
    rows = table_page(["1", "", "5"], ["2", "", "6"], lefts=(125, 140, 330), top=742)
    assert table(pdf_of_streams(table_page(HEAD) + rows)) == [["1", "", "5"], ["2", "", "6"]]


def test_scans_are_not_fewer_rows(table):
    body = pdf_of_streams(table_page(HEAD, A, B), SCAN + table_page("Page 2", top=30))
    [letter] = table(body)
    assert "may be scans" in letter and letter.endswith("page 2")
    assert table(body, name="page 1") == [A, B]


def test_other_faults(table):
    body = pdf_of_streams(table_page(HEAD, A))
    assert 'no column "Cost"' in table(body, ["Code", "Name", "Cost"])[0]
    assert "Code | Name | Price" in table(body, ["Code", "Cost"])[0]
    assert "malformed" in table(body[:-300])[0]
    assert table(pdf_of_streams(table_page(HEAD))) == []


def text_at(x, y, text, size=10):
    return b"BT /F1 %d Tf %g %g Td (%s) Tj ET " % (size, x, y, text.encode())


@pytest.mark.parametrize("ruled", [True, False])
def test_text_that_is_drawn_over_the_next_cell(table, ruled):
    """The border falls on a space, so no single word lies across it."""
    long = ["B2", "Ash tray " * 4 + "for all of us", "7.00"]
    *rows, letter = table(pdf_of_streams(table_page(HEAD, A, long, C, ruled=ruled)))
    assert (rows, "next column" in letter) == ([A, C], True)


def test_a_column_in_a_larger_font_stays_in_its_rows(table):
    rows = [A, B, C]
    page = table_page(HEAD, *([code, "", price] for code, _, price in rows), pitch=14)
    names = (text_at(140, 744 - 14 * n, row[1], 12) for n, row in enumerate(rows))
    assert table(pdf_of_streams(page + b"".join(names))) == rows


def test_rows_in_the_font_of_the_header_are_not_more_of_it(table):
    total = text_at(60, 718, "Total", 11) + text_at(330, 718, "19.50", 11)
    body = pdf_of_streams(table_page(HEAD, A, B, pitch=14) + total)
    assert table(body)[:2] == [A, B]


def test_a_wrapped_line_that_fits_two_rows_is_not_guessed(table):
    rows = [
        A,
        ["B2", "Walnut Board", "7.00"],
        ["", "Linen Napkin", ""],
        ["D4", "Steel Kettle", "9"],
    ]
    first, *letters = table(pdf_of_streams(table_page(HEAD, *rows, pitch=12)))
    assert (first, ["wrapped line" in letter for letter in letters]) == (A, [True, True])


def test_the_text_that_a_pdf_states_for_its_glyphs_counts(table):
    def stated(text, x, glyphs):
        return b"/Span << /ActualText (%s) >> BDC %s EMC " % (text, text_at(x, 742, glyphs))

    page = table_page(HEAD, ["A1"]) + stated(b"Oak mug", 140, "#") + stated(b"12.50", 330, "11111")
    assert table(pdf_of_streams(page)) == [A]
