"""JSON lines, JSONP, zips, HTML within JSON, and rows that are lists."""

import gzip
import json
import zipfile
from decimal import Decimal
from pathlib import Path

import pytest

from thresher.model.capture import RESPONSE

from support.archives import zipped

MUG, TRAY = {"id": 1, "name": "Oak mug"}, {"id": 2, "name": "Ash\u2028tray"}
BOTH = [MUG, TRAY]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in BOTH)
BY_KEY = "{id: {json: id, type: integer}, name: {json: name}}"
BY_COLUMN = "{id: {column: id, type: integer}, name: {column: Name}}"
BY_CSS = "{id: {css: .id, type: integer}, name: .name}"
CSV = "id,name\n1,Oak mug\n"
WORKBOOK = (Path(__file__).parent / "samples" / "prices.ods").read_bytes()


@pytest.fixture
def rows(parse):
    """The records of a page, and the reason and value of each of its dead letters."""

    def run(each, body, fields=BY_KEY, **options):
        page = parse(f"record: {{each: {each}, key: id, fields: {fields}}}", body, **options)
        return page.records + [f"{letter.reason}: {letter.value}" for letter in page.dead]

    return run


@pytest.mark.parametrize("content_type", [None, "application/x-ndjson", "text/html"])
@pytest.mark.parametrize("path", ["@", "[*]", "[?id]"])
def test_json_lines(rows, path, content_type):
    body = "\ufeff" + LINES.replace("\n", "\r\n\r\n")
    assert rows(f"{{json: '{path}'}}", body, content_type=content_type) == BOTH


@pytest.mark.parametrize(
    "options", [{"content_type": "application/jsonl"}, {"url": "https://shop.example/a.ndjson?b"}]
)
def test_one_line_is_a_list_if_the_reply_says_so(rows, options):
    assert rows("{json: '[*]'}", json.dumps(MUG), **options) == [MUG]


def test_a_key_is_read_in_each_line(rows):
    batches = "".join(json.dumps({"items": [row]}) + "\n" for row in BOTH)
    assert rows("{json: items}", batches) == BOTH
    assert "no such key" in rows("{json: items}", batches + '{"error": "timeout"}')[0]


@pytest.mark.parametrize(
    ("body", "reason"), [(LINES[:-5], "cut short"), (LINES + "oops\n" + LINES, "line 3: oops")]
)
def test_a_broken_line_is_not_fewer_rows(rows, body, reason):
    [letter] = rows("{json: '@'}", body)
    assert reason in letter


@pytest.mark.parametrize(
    "call",
    [
        "cb(%s)",
        "/**/ typeof cb === 'function' && cb(%s);\n",
        "/*O_o*/\ngoogle.Query.setResponse(%s);",
        "cb({items: [{id: 1, name: 'Oak mug'}]}) // %s",
    ],
)
def test_jsonp(rows, call):
    body = call % json.dumps({"items": [MUG]})
    assert rows("{json: items}", body, content_type="text/javascript") == [MUG]
    assert rows("{css: body, json: items}", body, content_type="text/html") == [MUG]
    assert "not valid JSON" in rows("{json: items}", body[: body.index("mug")])[0]


def test_an_error_in_jsonp_is_seen(rows):
    assert "reports an error" in rows("{json: items}", 'cb({"items": [], "error": "busy"})')[0]


ITEMS = json.dumps({"items": [MUG]})
CLUTTER = {"__MACOSX/._a.json": "\0", ".DS_Store": "\0", "README.txt": "Hello", "data/": ""}
XML = "<?xml version='1.0'?><all><item><id>1</id><name>Oak mug</name></item></all>"


@pytest.mark.parametrize(
    ("each", "fields", "files"),
    [
        ("{json: items}", BY_KEY, {"data/a.json": ITEMS}),
        ("{json: '[*]'}", BY_KEY, {"a.jsonl": json.dumps(MUG)}),
        ("{json: '@'}", BY_KEY, {"1.json": json.dumps(MUG), "manifest.json": "{}", "a.csv": CSV}),
        ("{json: items, file: 'a*'}", BY_KEY, {"x/A1.json": ITEMS, "b.json": "broken"}),
        ("{table: '*'}", BY_COLUMN, {"a.csv": CSV.encode("utf-16"), "b.csv": "x,y\n1,2\n"}),
        ("{table: a.csv}", BY_COLUMN, {"a.csv": CSV, "b.csv": CSV.replace("1", "2")}),
        ("item", "{id: {css: id, type: integer}, name: name}", {"a.xml": XML, "a.json": ITEMS}),
    ],
)
def test_a_file_in_a_zip(rows, each, fields, files):
    assert rows(each, zipped(CLUTTER | files), fields) == [MUG]


def test_more_in_zips(rows, read):
    two = zipped({"1.json": ITEMS, "2.json": json.dumps({"items": [TRAY]})})
    assert rows("{json: items}", two) == BOTH
    assert rows("{json: '@'}", gzip.compress(LINES.encode())) == BOTH
    packed = gzip.compress(json.dumps({"items": [TRAY]}).encode())
    assert rows("{json: items}", zipped({"a.json": ITEMS, "b.json.gz": packed})) == BOTH
    assert (
        rows("{json: items}", zipped({"1.json": '{"items": []}', "2.json": '{"items": []}'})) == []
    )
    book = zipped({"prices.ods": WORKBOOK}, zipfile.ZIP_STORED)
    assert rows("{table: Prices}", book, "{id: {column: Code}}")[0] == {"id": "00123"}
    assert read("{json: 'items[0].id'}", zipped({"1.json": ITEMS})) == "1"
    assert read("{json: 'items[0].id', file: 2.json}", two) == "2"


def test_one_of_a_series_of_files_is_not_left_out(rows):
    body = zipped({"part-1.csv": CSV, "part-2.csv": "nr,titre\n2,Bol\n"})
    found, letter = rows("{table: '*'}", body, BY_COLUMN)
    assert (found, 'no column "id"' in letter) == (MUG, True)


def encrypted():
    body = bytearray(zipped({"a.json": ITEMS}))
    body[body.index(b"PK\x01\x02") + 8] |= 1
    return bytes(body)


def understated():
    """A zip that says that its file of a megabyte has ten bytes."""
    body = bytearray(zipped({"a.json": " " * 10**6 + ITEMS}))
    at = body.index(b"PK\x01\x02") + 24
    body[at : at + 4] = (10).to_bytes(4, "little")
    return bytes(body)


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (zipped({"a.json": ITEMS})[:-30], "cut short"),
        (understated(), "damaged"),
        (encrypted(), "password"),
        (zipped({}), "no files"),
        (zipped({"a.zip": zipped({"a.json": ITEMS})}), "within a zip"),
        (zipped({"a.json": ITEMS, "b.zip": zipped({"a.json": ITEMS})}), "within a zip"),
        (zipped({"a.json": ITEMS, "b.json": '{"error": 1}'}), "with `file`: in b.json"),
        (zipped({"a.json": ITEMS, "b.json": ITEMS[:-3]}), "not valid JSON: in b.json"),
        (zipped({"a.json": ITEMS, "b.json": "<html>502"}), "not valid JSON: in b.json"),
        (zipped({"a.csv": CSV, "b.csv": CSV}), "it has a.csv, b.csv"),
        (zipped({"a.json": " " * 2_000_001}), "more than 2 MB"),
        (zipped({f"{n}.json": ITEMS for n in range(11)}), "more than 10 files"),
        (zipped({f"{n}.gz": gzip.compress(b" " * 10**6) for n in range(3)}), "more than 2 MB"),
    ],
    ids=range(13),
)
def test_a_zip_that_cannot_be_read(rows, body, reason, monkeypatch):
    monkeypatch.setattr("thresher.model.limits.ZIP_BYTES", 2_000_000)
    monkeypatch.setattr("thresher.model.limits.ZIP_FILES", 10)
    [letter] = rows("{json: items}", body)
    assert reason in letter


@pytest.mark.parametrize("field", ["{json: id}", "h1"])
def test_a_record_is_never_read_from_the_first_of_several_files(parse, field):
    page = parse(f"record: {{fields: {{id: {field}}}}}", zipped({"a.json": "{}", "b.json": "{}"}))
    assert (page.dead[0].reason[-6:], page.dead[0].value) == ("`file`", "it has a.json, b.json")


ROW = '<li class="row"><b class="id">1</b> <a class="name" href="mug?é">Oak mug</a></li>'
BARE = "<tr class=row><td class=id>1<td class=name>Oak mug"


@pytest.mark.parametrize(
    ("each", "reply", "fields"),
    [
        ("{json: html, css: .row}", {"html": ROW}, BY_CSS),
        ("{json: html, css: tr}", {"html": f"\n<!-- rows -->{BARE}"}, BY_CSS),
        ("{json: 'parts[].html', xpath: //li}", {"parts": [{"html": ROW}, {"html": ""}]}, BY_CSS),
        ("{json: cards}", {"cards": [ROW]}, BY_CSS),
        ("{json: html, table: table}", {"html": f"<tr><th>ID<th>Name{BARE}"}, BY_COLUMN),
        (
            "{json: html, css: .row}",
            {"html": ROW, "n": 1},
            "{id: {json: n, from: page, type: integer}, name: .name}",
        ),
        (
            "{json: '@'}",
            [{"id": 1, "body": ROW}],
            "{id: {json: id, type: integer}, name: {json: body, css: .name}}",
        ),
        (
            "{json: rows}",
            {"columns": ["id", "name"], "rows": [[1, ROW]]},
            BY_COLUMN.replace("Name", "name, css: a"),
        ),
    ],
)
def test_html_in_json(rows, each, reply, fields):
    assert rows(each, json.dumps(reply), fields) == [MUG]


def test_html_in_json_is_read_as_a_page_is(parse, read, rows):
    body = json.dumps({"html": ROW, "price": "<del><b>20</b></del><b>15</b>"})
    links = parse("follow: {json: html, css: a}", body).links
    assert links == ["https://shop.example/a/mug?%C3%A9"]
    assert read("{json: price, css: b, type: decimal}", body) == 15
    assert read("{json: price, css: i, required: false}", body) is None
    assert rows("{json: html, css: .row}", '{"html": ""}', BY_CSS) == []
    assert "no such key" in rows("{json: html, css: .row}", '{"markup": ""}', BY_CSS)[0]
    assert "finds no HTML" in rows("{json: html, css: .row}", '{"html": {"a": 1}}', BY_CSS)[0]


def test_html_in_a_response_that_a_browser_loaded(rows):
    reply = json.dumps({"html": ROW}).replace("<", "\\u003c")
    body = f"<script {RESPONSE}=/more>{reply}</script>"
    options = {"top": "fetch: {levels: [browser]}"}
    assert rows("{response: /more, json: html, css: .row}", body, BY_CSS, **options) == [MUG]


def test_html_in_the_rows_of_a_script(rows):
    body = f'<script id=a>{json.dumps([{"body": ROW}])}</script><script id=b>{{"id": 1}}</script>'
    fields = "{id: {css: '#b', json: id, type: integer}, name: {json: body, css: .name}}"
    assert rows("{css: '#a', json: '@'}", body, fields) == [MUG]


@pytest.mark.parametrize(
    ("each", "reply"),
    [
        ("{json: rows}", {"columns": ["id", "name"], "rows": [[1, "Oak mug"]]}),
        (
            "{table: rows}",
            {"rows": [["Oak mug", 1]], "columns": [{"name": "name"}, {"name": "id"}]},
        ),
        ("{table: '*'}", {"COLUMNS": ["ID", "NAME"], "DATA": [[1, "Oak mug"]]}),
        (
            "{json: data}",
            {
                "meta": {
                    "view": {"columns": [{"name": "No.", "fieldName": "id"}, {"name": "Name"}]}
                },
                "data": [[1, "Oak mug"]],
            },
        ),
        (
            "{json: 'sets[].rows[]'}",
            {"sets": [{"headers": ["name", "id"], "rows": [["Oak mug", 1]]}]},
        ),
        ("{table: values}", {"values": [["id", "name"], ["1", "Oak mug"]]}),
        ("{json: '[1:]'}", [["id", "name"], ["1", "Oak mug"]]),
    ],
)
def test_rows_that_are_lists(rows, each, reply):
    assert rows(each, json.dumps(reply), BY_COLUMN) == [MUG]


@pytest.mark.parametrize("fields", [BY_COLUMN, BY_KEY])
def test_a_list_of_the_wrong_length(rows, fields):
    reply = {"columns": ["name", "id"], "rows": [["Oak mug", 1], [2], ["a", 3, 4]]}
    found, short, long = rows("{json: rows}", json.dumps(reply), fields)
    assert (found, "1 values" in short, "3 values" in long) == (MUG, True, True)


def test_cells_of_a_list(rows):
    body = '<script>t = {cols: ["id", "tags", "price"], rows: [[0, ["a", "b"], 1.10]]}</script>'
    fields = "{id: {column: id}, tags: {column: tags, many: true}, "
    fields += "price: {column: price, type: decimal}}"
    expected = {"id": "0", "tags": ["a", "b"], "price": Decimal("1.10")}
    assert rows("{css: script, json: rows}", body, fields) == [expected]
    assert 'its columns are "id"' in rows("{css: script, json: rows}", body, BY_COLUMN)[0]
    assert "no list of columns" in rows("{json: '@'}", "[[1, 2]]", BY_COLUMN)[0]
    assert "row of headers" in rows("{json: '@'}", '[["id", "name"]]', BY_COLUMN)[0]


@pytest.mark.parametrize("content_type", ["application/json", "text/html"])
@pytest.mark.parametrize("each", [".row", "{xpath: //p}", "{json: items}"])
def test_a_selector_alone_reads_the_html_in_json(rows, each, content_type):
    both = [{"id": 1, "name": 'Café "mug"'}, {"id": 2, "name": "Tray"}]
    html = '<p class="row"><b class="id">{id}</b><i class="name">{name}</i></p>'
    body = json.dumps({"items": [{"n": 0, "html": html.format(**row)} for row in both]})
    assert rows(each, body.replace("/", r"\/"), BY_CSS, content_type=content_type) == both


def test_every_call_of_jsonp_is_read(rows):
    body = "".join(f"cb({json.dumps({'items': [row]})});\n" for row in BOTH)
    assert rows("{json: items}", body, content_type="text/javascript") == BOTH


def test_data_that_is_called_licence_is_read(rows):
    body = zipped({"licence.csv": CSV, "more.csv": "id,name\n3,Bowl\n", "LICENCE.txt": CSV})
    assert [row["id"] for row in rows("{table: '*'}", body, BY_COLUMN)] == [1, 3]
