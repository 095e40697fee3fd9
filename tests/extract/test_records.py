"""Children, computed fields, objects, `replace` and `transform`, on single pages."""

import json
from datetime import date
from decimal import Decimal

import pytest

import thresher
from thresher.source.load import load_stored

LINE = "{order: {field: id, from: parent}, n: {position: true}, sku: %s}"
HTML = """<h1>May</h1>
<div class=order><b>A</b><table><tr><th>SKU<tr class=line><td>x<tr class=line><td>x</table></div>
<div class=order><b>B</b></div>
<div class=order><b>C</b><table><tr><th>SKU<tr class=line><td>y</table></div>"""
XML = """<?xml version="1.0"?><orders><order><b>A</b><line>x</line><line>x</line></order>
<order><b>B</b></order><order><b>C</b><line>y</line></order></orders>"""
JSON = json.dumps(
    [
        {"id": "A", "lines": [{"sku": "x"}, {"sku": "x"}]},
        {"id": "B", "lines": []},
        {"id": "C", "lines": [{"sku": "y"}]},
    ]
)
LINES = [("A", 1, "x"), ("A", 2, "x"), ("C", 1, "y")]


def orders(each="{json: '@'}", id="{json: id}", children=None, more=""):
    children = children or lines()
    return f"record: {{each: {each}, key: id, fields: {{id: {id}}}, children: {children}, {more}}}"


def lines(each="{json: lines}", sku="{json: sku}", key="[order, n]", more=""):
    return f"{{table: lines, each: {each}, key: {key}, fields: {LINE % sku}, {more}}}"


def values(page, table="lines"):
    return [tuple(row.values()) for row in page.tables.get(table, [])]


def reasons(page):
    return [letter.reason for letter in page.dead]


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        (JSON, orders()),
        (JSON, orders(children=f"[{lines()}]")),
        (JSON, orders(children=f"{{lines: {lines().replace('table: lines,', '')}}}")),
        (HTML, orders(".order", "b", lines("tr.line", "td"))),
        (HTML, orders(".order", "b", lines("{table: table}", "{column: SKU}"))),
        (XML, orders("{xpath: //order}", "b", lines("{xpath: //line}", "{}"))),
    ],
)
def test_each_parent_has_only_the_lines_in_its_own_row(parse, body, kind):
    page = parse(kind, body)
    assert (values(page), len(page.tables["shop"]), page.dead) == (LINES, 3, [])


def test_a_child_reads_the_rows_and_the_fields_above_it(parse):
    taxes = """{table: taxes, each: {json: taxes}, key: [id, rate], fields: {
      id: {from: parent}, rate: {type: decimal},
      due: {expr: rate * parent.net + parent.parent.fee}}}"""
    line = f"""{{table: lines, each: {{json: lines}}, key: id, children: {taxes}, fields: {{
      id: {{from: parent}}, shop: {{json: shop, from: parent}},
      net: {{expr: fee * 2, from: parent}}, note: {{from: parent}}}}}}"""
    kind = f"""record: {{key: id, children: {line}, fields: {{id: {{json: id, type: integer}},
      fee: {{json: fee, type: decimal}}, note: {{json: note, required: false}}}}}}"""
    page = parse(kind, '{"id": 7, "fee": 1.5, "shop": "S", "lines": [{"taxes": [0.2]}]}')
    assert values(page) == [(7, "S", Decimal(3), None)]
    assert values(page, "taxes") == [(7, Decimal("0.2"), Decimal("2.1"))]


def test_a_rejected_parent_has_no_orphans_and_a_rejected_line_costs_only_itself(parse):
    page = parse(orders(id="{json: id, one_of: [A, B]}"), JSON)
    assert (values(page), reasons(page)) == (LINES[:2], ["id: is not in its `one_of` list"])
    page = parse(orders(children=lines(sku="{json: sku, one_of: y}")), JSON)
    assert (values(page), len(page.tables["shop"])) == (LINES[2:], 3)
    assert [(letter.table, letter.key) for letter in page.dead][1] == ("lines", '["A",2]')


def test_a_second_equal_line_is_not_lost_in_silence(parse):
    page = parse(
        orders(children=lines(key="[order, sku]").replace("n: {position: true},", "")), JSON
    )
    assert values(page) == [("A", "x"), ("C", "y")]
    assert "Add a field with `position: true`" in page.dead[0].reason


@pytest.mark.parametrize("each", ["each: {json: lines},", ""])
def test_a_parsers_row_may_hold_its_children(parse, tmp_path, each):
    (tmp_path / "p.py").write_text("def rows(page):\n    return page.json()\n")
    child = f"{{table: lines, {each} key: [order, n], fields: {LINE % '{json: sku}'}}}"
    page = parse(
        f"parser: 'p:rows', record: {{key: id, fields: {{id: {{}}}}, children: {child}}}", JSON
    )
    assert (values(page), page.dead) == (LINES, [])


@pytest.fixture
def compute(parse):
    def run(fields, more="", **row):
        own = "id: {value: 1}, qty: {json: qty, type: integer, min: 0, required: false}"
        kind = f"record: {{key: id, fields: {{{fields}, {own}}}, {more}}}"
        return parse(kind, json.dumps(row), "locale: de")

    return run


def test_computed_fields_come_in_any_order_with_the_types_of_their_results(compute):
    fields = """gross: {expr: net * 1.190}, net: {expr: qty * 2}, big: {expr: gross > 5},
      size: {expr: big, map: {'true': L}}, both: {expr: '[qty, net]'}"""
    [row] = compute(fields, qty=3).records
    assert repr([*row.values()]) == repr([Decimal("7.140"), 6, True, "L", [3, 6], "1", 3])


@pytest.mark.parametrize(
    ("field", "qty", "reason"),
    [
        ("{expr: qty / 2, type: integer}", 3, "x: is not a whole number"),
        ("{expr: qty * 2, max: 5}", 3, "x: is above max 5"),
        ("{expr: 1 / qty}", 0, "x: its `expr` divides by zero"),
        ("{expr: qty * 2}", None, "x: is required, but is computed as null"),
        ("{expr: qty * 2}", -1, "qty: is below min 0"),
    ],
)
def test_a_computed_field_that_fails_is_one_dead_letter(compute, field, qty, reason):
    [letter] = compute(f"x: {field}", qty=qty).dead
    assert (letter.reason, letter.details) == (reason, ())


@pytest.fixture
def transform(compute, tmp_path):
    def run(code, **row):
        (tmp_path / "hooks.py").write_text(f"def fix(row):\n    {code}\n    return row\n")
        fields = "twice: {expr: qty * 2, required: false}, day: {type: date, required: false}"
        return compute(fields, "transform: 'hooks:fix'", **row)

    return run


@pytest.mark.parametrize(
    ("code", "qty", "expected"),
    [
        ("row['day'] = f\"2026-01-0{row['twice']}\"", 2, (4, date(2026, 1, 4), "1", 2)),
        ("row['qty'] = abs(row['qty'])", -2, (4, None, "1", 2)),
        ("row['qty'] = {'a dozen': 12}[row['qty']]", "a dozen", (24, None, "1", 12)),
        ("row['qty'], row['twice'] = 5, 0", 2, (0, None, "1", 5)),
        ("del row['qty']", 2, (None, None, "1", None)),
    ],
)
def test_a_transform_fills_and_mends_values(transform, code, qty, expected):
    assert values(transform(code, qty=qty), "shop") == [expected]


@pytest.mark.parametrize(
    ("code", "qty", "said"),
    [
        ("return None", "many", []),
        ("pass", -1, ["qty: is below min 0"]),
        ("row['qty'] = -1", 2, ["qty: is below min 0"]),
        ("row['qty'] = 1.5", 2, ["qty: is not a whole number"]),
        ("del row['id']", 2, ["id: is required, but is missing"]),
        ("row['qyt'] = 1", 2, ["qyt: is not in `fields`. Declare it"]),
        ("row['qyt']", 2, ["the transform raised KeyError at hooks.py:2"]),
        ("raise SystemExit", 2, ["the transform raised SystemExit at hooks.py:2"]),
        ("return [row]", 2, ["the transform gave something other than a dict or None"]),
    ],
)
def test_what_a_transform_gives_is_validated(transform, code, qty, said):
    page = transform(code, qty=qty)
    assert (page.records, reasons(page)) == ([], said)


PARTS = "{json: parts, many: true, fields: {mass: {type: decimal, min: 0}, n: {position: true}}}"


@pytest.mark.parametrize(
    ("field", "body", "expected"),
    [
        (PARTS, '{"parts": [{"mass": 0.10, "z": 1}]}', [{"mass": Decimal("0.10"), "n": 1}]),
        (PARTS, '{"parts": [{"mass": 1}, {"mass": -1}]}', "x.mass: is below min 0"),
        (PARTS, '{"parts": []}', "x: is required, but is missing"),
        ("{json: a, fields: {b: {json: b}}}", '{"a": 1}', "x: is not an object"),
        ("{json: a, fields: {b: {required: false}}}", '{"a": "text"}', "x: is not an object"),
        ("{json: a, fields: {b: {}}}", '{"a": [{"b": 1}, {"b": 2}]}', "x: is a list. Set"),
        ("{json: a, required: false, fields: {b: {}}}", '{"a": {}}', None),
        ("{json: a, default: {b: 1}, fields: {b: {}}}", "{}", {"b": "1"}),
        ("{fields: {a: h1, b: {expr: upper(a)}}}", HTML, {"a": "May", "b": "MAY"}),
        (
            "{css: .order, fields: {id: b, lines: {css: .line, many: true, fields: {sku: td}}}}",
            HTML,
            {"id": "A", "lines": [{"sku": "x"}, {"sku": "x"}]},
        ),
    ],
)
def test_a_field_with_fields_is_a_typed_object(read, field, body, expected):
    found = read(field, body)
    assert found.reason.startswith(expected) if isinstance(expected, str) else found == expected


@pytest.mark.parametrize(
    ("field", "body", "expected"),
    [
        (r"{css: p, regex: 'is (.*)', replace: {a: b, b+: c}, map: {c: d}}", "<p>is ab", "d"),
        (r"{css: p, replace: {'(\w+), (\w+)': '\2 \1', 'By:': ''}}", "<p>By: Lee, Al", "Al Lee"),
        ("{json: n, replace: {'^-': ''}, type: decimal}", '{"n": -1.299}', Decimal("1.299")),
        ("{css: i, many: true, replace: {'-': ''}}", "<i>a-b</i><i>-</i><i>c</i>", ["ab", "c"]),
    ],
)
def test_replace_works_in_order_between_regex_and_map(read, field, body, expected):
    assert read(field, body, "locale: de") == expected


def test_replace_cannot_grow_a_text_without_end(read):
    doubling = ", ".join(rf"'.+(?#{n})': '\g<0>\g<0>'" for n in range(40))
    assert "adds over 1,000,000" in read(f"{{css: p, replace: {{{doubling}}}}}", "<p>a").reason


SOURCE = """start: https://shop.example/
pages:
  page:
    record:
      key: id
      fields:
        id: {json: id, type: integer}
        at: {json: at, type: datetime}
        %s
      children:
        lines:
          each: {json: lines}
          fields:
            %s
          %s
"""


@pytest.mark.parametrize(
    ("line", "text", "message"),
    [
        (9, "x: {expr: idd * 2}", 'unknown name "idd". Did you mean "id"?'),
        (9, "x: {expr: x + 1}", "goes in a circle: x needs x"),
        (9, "x: {expr: at, type: date}", "gives datetime, which does not fit `type: date`"),
        (9, "x: {expr: id, css: b}", "`expr` and `css` cannot be combined"),
        (9, "x: {expr: \"'${HOME}'\"}", "`expr` is stored"),
        (9, "x: {css: b, from: parent}", "this record has no parent"),
        (9, r"x: {css: b, replace: {a: '\1'}}", "a has no group 1"),
        (9, "x: {css: b, replace: {(a): $1}}", r"Write \1 for the group"),
        (9, "x: {css: b, fields: {type: {cs: i}}}", 'Did you mean "css"?'),
        (9, "x: {expr: }", "`expr` has no value"),
        (14, "idd: {from: parent}", 'the parent has no field "idd". Did you mean "id"?'),
        (14, "x: {jsn: sku}", 'Did you mean "json"?'),
        (15, "key: n", "`position` starts again with each parent"),
        (15, "transform: hooks:fix", "transform: there is no hooks.py"),
    ],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, line, text, message):
    given = {9: "", 14: "n: {position: true}", 15: ""} | {line: text}
    (path := tmp_path / "shop.yaml").write_text(SOURCE % tuple(given.values()))
    with pytest.raises(thresher.SourceError) as caught:
        thresher.load(path)
    [problem] = caught.value.problems
    assert problem.line == line and message in problem.message


def test_children_are_merged_into_a_bases_by_their_table(tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/hooks.py").write_text("def fix(row):\n    return row | {'sku': 'z'}\n")
    base = SOURCE.replace("at: {json: at, type: datetime}", "")
    (tmp_path / "base/shop.yaml").write_text(base % ("", "sku: {}", "transform: hooks:fix"))
    own = "{children: {lines: {fields: {id: {from: parent}}}}}"
    (path := tmp_path / "a.yaml").write_text(
        f"extends: base/shop.yaml\npages: {{page: {{record: {own}}}}}"
    )
    stored = load_stored("a", *thresher.load(path).stored_copy)  # as a fleet's worker has it
    assert values(thresher.parse(stored, '{"id": 1, "lines": [{}]}')) == [("z", 1)]
