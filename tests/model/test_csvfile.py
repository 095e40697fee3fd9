import pytest

from thresher.model.csvfile import find_header, read_csv, split_csv

ROWS = [["code", "town"], ["01234", "Köln"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_any_locale(encoding, newline, delimiter):
    assert read_csv(newline.join(map(delimiter.join, ROWS)).encode(encoding)) == ROWS


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("sep=|\ncode|town\n01234|Köln", ROWS),
        ("code;town;;\n\n01234; Köln ;;\n;;;\n\n", ROWS),
        ('code,town\n="01234","Köln"', ROWS),
        ('code,town\n"=""01234""",Köln', ROWS),
        ('a,b\r\n"x;\r\n""y""",2', [["a", "b"], ['x;\n"y"', "2"]]),
        ("a;b, net\nx;1,5", [["a", "b, net"], ["x", "1,5"]]),
        ("a,b\n1", [["a", "b"], ["1", ""]]),
        ("name\nDoe, Jo\nRoe, Al", [["name"], ["Doe, Jo"], ["Roe, Al"]]),
        ("price\n1,5\n2,5", [["price"], ["1,5"], ["2,5"]]),
        ('"a, b"\n"1,5"\nx;y', [["a, b"], ["1,5"], ["x;y"]]),
        ("Towns\n\ncode,town\n01234,Köln", [["Towns", ""], *ROWS]),
        ("a;b\n1;2\n\t", [["a", "b"], ["1", "2"]]),
        ("", []),
    ],
)
def test_shapes(text, rows):
    assert read_csv(text.encode()) == rows


@pytest.mark.parametrize("cell", ["£9.00", "Målselv Tromsø", "5 µm ½", "Town Law §§ 271-272"])
def test_windows_1252_is_not_taken_for_another_code_page(cell):
    assert read_csv(f"name\n{cell}".encode("cp1252")) == [["name"], [cell]]


def test_a_title_is_not_the_header():
    assert find_header([["Towns", ""], *ROWS]) == 1


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'a,b\n1,"2\n3,4', "line 2 has a quote that is never closed"),
        (b'a,b\n"1"x,2', "line 2 has text after"),
        (b"a,b\n1,2\n1,2,5", "line 3 has 3 cells"),
        (b"a,b\n1,2\n1,2,3,4,5", "line 3 has 5 cells"),
        (b"PK\x03\x04", "workbook"),
        ("town\nWrocław".encode("cp1250"), "CSV UTF-8"),
        ("town\nМосква".encode("cp1251"), "CSV UTF-8"),
        ("town\n北京烤鸭".encode("gbk"), "CSV UTF-8"),
        ("town\nKöln".encode() + b"\n\xa9", "CSV UTF-8"),
        ("town\nMünchen".encode("mac-roman"), "CSV UTF-8"),
        ("town\nKöln".encode("utf-16")[:-1], "not valid utf-16"),
    ],
)
def test_refusals(data, cause):
    with pytest.raises(ValueError, match=cause):
        read_csv(data)


def test_what_is_blank_or_quoted_does_not_count_against_the_limits():
    data = 'a,b,""\n"1,2,3,4",5,""\n,,\n'
    assert split_csv(data, max_cells=4, max_rows=1) == [["a", "b"], ["1,2,3,4", "5"]]
    with pytest.raises(ValueError, match="more than 3 cells"):
        split_csv(data, max_cells=3)
    with pytest.raises(ValueError, match="more than 9 rows"):
        split_csv("a\n" * 99, max_rows=9)
