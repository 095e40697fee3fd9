from datetime import date
from decimal import Decimal

import pytest

import thresher
from thresher.source.load import load_stored

RECORD = "record: {key: name, fields: {name: {}, price: {type: decimal, min: 0, required: false}}}"
PAGE = "<h1>Flour</h1><p id=1>Rye <b>5</b></p><p id=2></p>"


@pytest.fixture
def run(parse, tmp_path):
    def with_code(code, record=RECORD, body=PAGE, **options):
        (tmp_path / "mine.py").write_text(f"import datetime\ndef parse(page):\n    {code}\n")
        return parse(f"parser: 'mine:parse', {record}", body, **options)

    return with_code


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("page.url", "https://shop.example/a/b"),
        ("page.text", PAGE),
        ("page.body.decode()", PAGE),
        ("page.headers['content-type']", "text/html; charset=utf-8"),
        ("page.fetched_at.tzname()", "UTC"),
        ("page.css('p')[0].text", "Rye 5"),
        ("page.css('p')[0].html", "Rye <b>5</b>"),
        ("page.css('p')[1].attr('id')", "2"),
        ("len(page.css('p')[1].css('b'))", "0"),
        ("page.xpath('//p')[0].xpath('b')[0].text", "5"),
        ("page.xpath('//p/@id')[1]", "2"),
    ],
)
def test_what_a_parser_is_given(run, expression, expected):
    page = run(f"return {{'name': {expression}}}", content_type="text/html")
    assert page.records == [{"name": expected, "price": None}]


def test_its_rows_are_validated_like_any_other(run):
    page = run(
        "yield from page.json()", body='[{"name": "a", "price": 1.10}, {"name": "b", "price": -1}]'
    )
    assert page.records == [{"name": "a", "price": Decimal("1.10")}]
    assert [(letter.field, letter.value) for letter in page.dead] == [("price", "-1")]


def test_python_values_ignore_the_locale_and_yaml_fills_the_rest(run):
    record = "record: {fields: {a: {type: decimal}, b: {type: date, format: '%Y'}, c: h1}}"
    page = run("return {'a': 1.299, 'b': datetime.date(2026, 3, 4)}", record, top="locale: de")
    assert page.records == [{"a": Decimal("1.299"), "b": date(2026, 3, 4), "c": "Flour"}]


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("return {'name': 'a', 'prize': 1}", "not in `fields`"),
        ("return {'name': 'a', 'price': float('nan')}", "not a number"),
        ("return {'name': ['a', 'b']}", "is a list"),
        ("return {'name': b'a'}", "not a valid text"),
        ("return {'name': page.css('p')[0]}", "not a valid text"),
        ("return {}", "required"),
        ("return 'rows'", "other than dicts"),
        ("return {'name': 'a', '_table': 'other'}", "`_table`"),
        ("page.follow('/a', page='other')", "unknown kind"),
        ("yield {'name': 'a'}; 1 / 0", "raised ZeroDivisionError"),
        ("raise SystemExit", "raised SystemExit"),
        ("page.json()", "not valid JSON"),
    ],
)
def test_its_mistakes_are_dead_letters(run, code, reason):
    page = run(code)
    assert not page.records
    assert reason in page.dead[0].reason


def test_an_error_names_its_line_and_prints_stay_out_of_the_data(run, capsys):
    assert run("print('here'); page.nothing").dead[0].details[0] == "at mine.py:3"
    assert capsys.readouterr() == ("", "here\n")


def test_it_follows_links_and_names_tables(run):
    record = "record: [{table: a, fields: {x: {}}}, {table: b, fields: {y: {}}}]"
    page = run("page.follow('c'); return {'_table': 'b', 'y': 1}", record)
    assert (page.tables, page.links) == ({"b": [{"y": "1"}]}, ["https://shop.example/a/c"])


def test_it_may_read_a_binary_page(run):
    assert run("return {'name': len(page.body)}", body=b"%PDF-1").records[0]["name"] == "6"


def test_it_runs_from_the_stored_code_with_the_modules_beside_it(source_of, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/main.py").write_text("from . import words\nparse = lambda p: words.ROW")
    sources = []
    for name in "ab":
        (tmp_path / "lib/words.py").write_text(f"ROW = {{'name': '{name}'}}")
        source = source_of(f"parser: 'lib.main:parse', {RECORD}")
        sources.append(load_stored("shop", source.text, source.files))
    (tmp_path / "lib/words.py").unlink()
    assert [thresher.parse(source, PAGE).records[0]["name"] for source in sources] == ["a", "b"]
