import csv
import errno
import io
import os
import pty
import stat
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from thresher.model import jsontext
from thresher.model.errors import ThresherError, UsageError
from thresher.model.table import Column, Table
from thresher.publish.export import FORMATS, check_destination, choose_format, export, parquet, xlsx

TABLE = Table(
    "products",
    (
        Column("name"),
        Column("stock", "integer"),
        Column("price", "decimal"),
        Column("sale", "boolean"),
        Column("added", "date"),
        Column("seen", "datetime"),
        Column("tags", many=True),
    ),
)
FULL = {
    "name": 'Café "No. 1",\nlarge',
    "stock": -3,
    "price": Decimal("19.990"),
    "sale": True,
    "added": date(2026, 3, 4),
    "seen": datetime(2026, 3, 4, 12, 30, tzinfo=timezone(timedelta(hours=2))),
    "tags": ["a", "é"],
}
EMPTY = dict.fromkeys(FULL)
FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", "  =1", "＝1", "-5\n+1"]


def write(path, rows=({"unknown": 1}, FULL), table=TABLE, **options):
    assert export(table, lambda: iter(rows), path, path.suffix[1:], **options) == len(rows)
    return path


def write_column(path, values, type="text", many=False, **options):
    table = Table("t", (Column("v", type, many),))
    return write(path, [{"v": value} for value in values], table, **options)


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def cells(path):
    return [row[0] for row in openpyxl.load_workbook(path).active.iter_rows(min_row=2)]


@pytest.mark.parametrize(
    ("path", "asked", "chosen"),
    [
        (None, None, "jsonl"),
        (None, "CSV", "csv"),
        (Path("a.csv"), "json", "json"),
        (Path("a.XLSX"), None, "xlsx"),
        (Path("a.ndjson"), None, "jsonl"),
        (Path("/dev/stdout"), None, "jsonl"),
    ],
)
def test_format_is_chosen(path, asked, chosen):
    assert choose_format(path, asked) == chosen


@pytest.mark.parametrize(
    ("path", "asked"), [(None, "xml"), (Path("a.csv.gz"), None), (Path("a"), None)]
)
def test_unknown_format_lists_the_known(path, asked):
    with pytest.raises(UsageError, match="parquet"):
        choose_format(path, asked)


def test_bad_destination_is_refused_early(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    for path, reason in [
        (tmp_path, "it is a folder"),
        (tmp_path / "missing" / "a.csv", "there is no folder"),
        (tmp_path / "loop", "symbolic links"),
        (tmp_path / ("a" * 300), "too long"),
    ]:
        with pytest.raises(UsageError, match=reason):
            check_destination(path, "csv")
    check_destination(tmp_path / "a.csv", "csv")
    assert [path.name for path in tmp_path.iterdir()] == ["loop"]


@pytest.mark.skipif(os.geteuid() == 0, reason="root can write anywhere")
def test_unwritable_folder_is_refused_early(tmp_path):
    (tmp_path / "locked").mkdir(mode=0o500)
    with pytest.raises(UsageError, match="Permission denied"):
        check_destination(tmp_path / "locked" / "a.csv", "csv")


@pytest.mark.parametrize(("format", "module"), [("parquet", "pyarrow"), ("xlsx", "xlsxwriter")])
def test_missing_extra_is_named(tmp_path, monkeypatch, format, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UsageError, match=rf"\[{format}\]"):
        check_destination(tmp_path / "a", format)


def test_binary_is_not_written_to_a_terminal(monkeypatch):
    near, far = pty.openpty()
    with os.fdopen(near, "rb"), os.fdopen(far, "w") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal)
        for path in (None, Path(os.ttyname(far)), Path(f"/dev/fd/{far}")):
            check_destination(path, "csv")
            with pytest.raises(UsageError, match="terminal"):
                check_destination(path, "parquet")


def test_json_keeps_exact_digits_and_the_tables_columns(tmp_path):
    lines = write(tmp_path / "a.jsonl").read_text().splitlines()
    assert '"price":19.990' in lines[1]
    assert [TABLE.typed_row(jsontext.loads(line)) for line in lines] == [EMPTY, FULL]
    whole = jsontext.loads(write(tmp_path / "a.json").read_text())
    assert whole == [jsontext.loads(line) for line in lines]
    assert whole[0] == EMPTY


def test_no_rows_still_make_a_valid_file(tmp_path):
    assert write(tmp_path / "a.jsonl", []).read_text() == ""
    assert write(tmp_path / "a.json", []).read_text() == "[]\n"
    assert read_csv(write(tmp_path / "a.csv", [])) == [list(FULL)]
    assert pq.read_table(write(tmp_path / "a.parquet", [])).column_names == list(FULL)
    assert cells(write(tmp_path / "a.xlsx", [])) == []


def test_csv_values(tmp_path):
    moment = "2026-03-04T12:30:00+02:00"
    assert read_csv(write(tmp_path / "a.csv"))[1:] == [
        [""] * 7,
        [FULL["name"], "-3", "19.990", "true", "2026-03-04", moment, '["a","é"]'],
    ]


def test_csv_text_is_never_a_formula_unless_raw(tmp_path):
    path = tmp_path / "a.csv"
    assert read_csv(write_column(path, FORMULAS))[1:] == [["'" + text] for text in FORMULAS]
    assert read_csv(write_column(path, FORMULAS, raw=True))[1:] == [[text] for text in FORMULAS]
    numbers = ["-5.5", Decimal("-1E-7")]
    assert read_csv(write_column(path, numbers))[1:] == [["-5.5"], ["-0.0000001"]]


def test_parquet_is_typed(tmp_path):
    table = pq.read_table(write(tmp_path / "a.parquet"))
    assert table.to_pylist() == [EMPTY, FULL]
    assert table.schema.types == [
        pa.string(),
        pa.int64(),
        pa.decimal128(18, 3),
        pa.bool_(),
        pa.date32(),
        pa.timestamp("us", tz="UTC"),
        pa.list_(pa.string()),
    ]


@pytest.mark.parametrize(
    ("type", "many", "values", "expected"),
    [
        ("decimal", False, [Decimal("1E+20"), 7, Decimal("-0.000000001")], None),
        ("decimal", True, [[Decimal("1.5"), None], [], [Decimal("22.25")]], None),
        ("integer", False, [1, 2**63, -(10**37)], None),
        ("integer", False, [1, 10**40], ["1", str(10**40)]),
        ("integer", False, [1, True, "many", None], ["1", "true", "many", None]),
        ("integer", False, [1, Decimal("1.5")], ["1", "1.5"]),
        ("integer", True, [[1], ["two"]], [["1"], ["two"]]),
        ("integer", True, [[1], 2], ["[1]", "2"]),
        ("text", False, ["a", 1, ["b"]], ["a", "1", '["b"]']),
        ("date", False, [datetime(2026, 1, 2, 3, tzinfo=UTC)], ["2026-01-02T03:00:00Z"]),
    ],
)
def test_parquet_loses_nothing(tmp_path, monkeypatch, type, many, values, expected):
    monkeypatch.setattr(parquet, "GROUP_ROWS", 1)
    path = write_column(tmp_path / "a.parquet", values, type, many)
    assert pq.read_table(path)["v"].to_pylist() == (expected or values)


def test_parquet_refuses_rows_that_outgrow_the_first_pass(tmp_path):
    passes = iter([[{"stock": 1}], [{"stock": Decimal("1.5")}]])
    with pytest.raises(ThresherError, match="rows changed"):
        export(TABLE, lambda: iter(next(passes)), tmp_path / "a.parquet", "parquet")


def test_xlsx_is_typed(tmp_path):
    sheet = openpyxl.load_workbook(write(tmp_path / "a.xlsx"))["products"]
    day, moment = datetime(2026, 3, 4), datetime(2026, 3, 4, 10, 30)
    assert list(sheet.values) == [
        tuple(FULL),
        (None,) * 7,
        (FULL["name"], -3, 19.99, True, day, moment, '["a","é"]'),
    ]


def test_xlsx_text_stays_text(tmp_path):
    texts = ["=1+1", "{=1+1}", "007", "https://shop.example/", "<r>a & b</r>", "a" * 32_767]
    found = cells(write_column(tmp_path / "a.xlsx", texts, raw=True))
    assert [(cell.data_type, cell.value) for cell in found] == [("s", text) for text in texts]


def test_xlsx_writes_as_text_what_it_would_round(tmp_path):
    values = [10**15 - 1, 10**15 + 1, Decimal("0.1234567890123456"), date(1850, 1, 2)]
    values.append(datetime(2026, 1, 2, 0, 0, 0, 1, tzinfo=UTC))
    assert [cell.value for cell in cells(write_column(tmp_path / "a.xlsx", values))] == [
        10**15 - 1,
        "1000000000000001",
        "0.1234567890123456",
        "1850-01-02",
        "2026-01-02T00:00:00.000001Z",
    ]


@pytest.mark.parametrize("text", ["a" * 32_768, "🌾" * 16_384], ids=["ascii", "astral"])
def test_xlsx_refuses_to_cut_a_cell(tmp_path, text):
    with pytest.raises(ThresherError, match='"v" in row 2'):
        write_column(tmp_path / "a.xlsx", ["short", text])
    assert list(tmp_path.iterdir()) == []


def test_xlsx_goes_on_in_further_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "SHEET_ROWS", 2)
    table = Table("a/b" + "c" * 40, (Column("n", "integer"),))
    book = openpyxl.load_workbook(write(tmp_path / "a.xlsx", [{"n": n} for n in range(4)], table))
    assert [list(sheet.values) for sheet in book] == [[("n",), (0,), (1,)], [("n",), (2,), (3,)]]


@pytest.mark.parametrize("format", FORMATS)
def test_failure_leaves_the_old_file_and_names_the_path(tmp_path, format):
    def rows():
        yield FULL
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "old"
    path.write_text("old")
    with pytest.raises(ThresherError, match=f"cannot write {path}: No space"):
        export(TABLE, rows, path, format)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_permissions_and_links_are_kept(tmp_path):
    (tmp_path / "normal").touch()
    real = write(tmp_path / "real.csv", [])
    assert real.stat().st_mode == (tmp_path / "normal").stat().st_mode
    real.chmod(0o640)
    link = tmp_path / "link.csv"
    link.symlink_to("real.csv")
    assert write(link).is_symlink()
    assert len(read_csv(real)) == 3
    assert stat.S_IMODE(real.stat().st_mode) == 0o640


@pytest.mark.parametrize("format", FORMATS)
def test_pipe_is_written_directly(tmp_path, format):
    pipe = tmp_path / f"pipe.{format}"
    os.mkfifo(pipe)
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(pipe.read_bytes)
        write(pipe)
    assert pipe.is_fifo()
    if format == "xlsx":
        assert len(cells(io.BytesIO(reading.result()))) == 2
    else:
        assert reading.result() == write(tmp_path / f"file.{format}").read_bytes()


@pytest.mark.parametrize("path", ["None", "Path('/dev/stdout')"])
def test_standard_output_is_appended_to_with_no_extra_imported(tmp_path, path):
    script = f"""
import sys
from pathlib import Path
from thresher.model.table import Column, Table
from thresher.publish.export import export
export(Table("t", (Column("v"),)), lambda: iter([dict(v="a")]), {path}, "jsonl")
print("pyarrow" in sys.modules or "xlsxwriter" in sys.modules)
"""
    log = tmp_path / "log"
    log.write_text("before\n")
    with log.open("a") as out:
        subprocess.run([sys.executable, "-c", script], stdout=out, check=True)
    assert log.read_text() == 'before\n{"v":"a"}\nFalse\n'


@pytest.mark.parametrize("format", FORMATS)
def test_memory_is_flat(tmp_path, monkeypatch, format):
    def rows():
        return ({"name": f"{n:010000}"} for n in range(2000))

    monkeypatch.setattr(parquet, "GROUP_BYTES", 2**20)
    path = write(tmp_path / f"a.{format}")  # so that imports are not counted
    tracemalloc.start()
    try:
        export(TABLE, rows, path, format)
        assert tracemalloc.get_traced_memory()[1] < 6 * 2**20
    finally:
        tracemalloc.stop()
