import pytest

import thresher
from thresher.extract.document import BadPage
from thresher.extract.tables.reader import read_table
from thresher.model.csvfile import read_csv

from support.documents import document
from support.site import Reply

CODES = "sku,price,note\nS78,1078.50,x\nS79,1079.50,\n"
NAMES = "name,price,note\nOak stool,12.50,x\nAsh table with drawers,99.00,y\n"


def rows(text):
    return read_table(document(text, "text/csv"), "table")


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r\r\n"])
@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "text",
    [
        *(CODES + "S80,1080.50"[:end] for end in range(1, 12)),
        f"Prices\n\n{CODES}S7,1,x\nS8,2,x\nS80,10",
        CODES + 'S80,"10',
        CODES + 'S80,1080.50,"two\nlines\n',
        CODES + '"S80","1080.50"',
        NAMES + "Elm bench (2-pack),4",
        NAMES + "Oak st",
    ],
)
def test_a_file_that_ends_within_a_row_is_refused(text, delimiter, newline):
    with pytest.raises(BadPage, match="cut short: line"):
        rows(text.replace(",", delimiter).replace("\n", newline))


@pytest.mark.parametrize("table", [CODES, NAMES])
@pytest.mark.parametrize(
    "ending",
    [
        "S80,1080.50,x",
        "S80,1080.50,",
        "S80,10\n",
        "S80,10\n  ",
        "S80,10\n,",
        "S80,10\nS81,11,x\nS82,12",
        "Total: 3",
        "Total,2158.00",
        "Summe,2158.00",
        ",2158.00",
        "3 rows",
        "END",
        "Exported on 2026-01-03",
        "Exported on Jan 3, 2026",
        "Prices in EUR, excl. VAT",
        "Alle Angaben ohne Gewähr",
        "© 2026 Shop, Inc.",
        "\nQ3,2026",
    ],
)
def test_a_whole_file_reads_as_it_does_with_a_last_line_break(table, ending):
    text = table + ending
    assert [list(row.cells()) for row in rows(text)] == [
        list(row.cells()) for row in rows(f"{text}\n")
    ]


def test_a_file_of_inputs_may_end_in_a_short_row():
    assert read_csv(f"{CODES}S80,10".encode())[-1] == ["S80", "10", ""]


def test_a_cut_file_changes_and_removes_nothing(project, site):
    whole = "sku,price,note\n" + "".join(f"S{n},{1000 + n}.50,x\n" for n in range(1, 100))
    fields = {"sku": {"column": "sku"}, "price": {"column": "price", "type": "decimal"}}
    record = {"key": "sku", "each": {"table": "table"}, "fields": fields}
    source = project.source(site, pages={"file": {"record": record}})
    site["/"] = Reply(whole, headers={"Content-Type": "text/csv"})
    thresher.run(source)
    before = project.prices()
    site["/"] = Reply(whole[: whole.index("S80,") + 6], headers={"Content-Type": "text/csv"})
    assert thresher.run(source).status != "ok"
    assert (project.prices(), len(before)) == (before, 99)
    [letter] = project.dead()
    assert "cut short: line 81 ends the file after 2 of its 3 cells" in letter["reason"]
