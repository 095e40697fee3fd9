"""What a run removes from a child table, and what it keeps."""

import json
from datetime import date
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

import thresher

from support.project import counts
from support.site import Reply

LINES = {
    "table": "lines",
    "each": {"json": "lines"},
    "key": ["order", "sku"],
    "fields": {"order": {"field": "id", "from": "parent"}, "sku": {"json": "sku"}},
}
ORDER = {
    "table": "orders",
    "each": {"json": "@"},
    "key": "id",
    "fields": {"id": {"json": "id"}, "fee": {"json": "fee", "type": "decimal"}},
    "children": LINES,
}


def order(id, skus, fee=1):
    return {"id": id, "fee": fee, "lines": [{"sku": sku} for sku in skus]}


def as_json(data):
    return Reply(json.dumps(data), 200, {"Content-Type": "application/json"})


def lines():
    return " ".join(row["order"] + row["sku"] for row in thresher.records("shop", table="lines"))


def causes(summary):
    return [gap.cause for gap in summary.gaps]


@pytest.fixture
def run(project, site):
    def with_orders(*orders, record=ORDER, **kinds):
        site["/"] = as_json(orders)
        return thresher.run(project.source(site, pages={"list": {"record": record}} | kinds))

    return with_orders


def test_a_rejected_parent_gains_and_loses_no_line(run):
    run(order("A", "xy"), order("B", "xy"), order("C", "x"))
    summary = run(order("A", "xyz", "?"), order("B", "x"), order("D", "x", "?"))
    assert (lines(), summary.dead_letters, summary.gaps) == ("Ax Ay Bx", 2, [])
    for _ in range(2):
        summary = run(order("A", "x", "?"), order("B", "x"))
        assert (lines(), summary.status, causes(summary)) == ("Ax Ay Bx", "partial", ["in_part"])
    assert (run(order("A", "x"), order("B", "x")).status, lines()) == ("ok", "Ax Bx")


def test_an_empty_list_removes_lines_and_a_missing_key_does_not(run, project):
    bare = {"id": "C", "fee": 1}
    assert run(order("A", "xy"), order("B", "xy"), bare).status == "ok"
    assert (run(order("A", "xy"), order("B", ""), bare).status, lines()) == ("ok", "Ax Ay")
    summary = run(bare | {"id": "A"}, order("B", "z"), bare)
    assert (lines(), summary.status, causes(summary)) == ("Ax Ay Bz", "partial", ["unlisted"])
    project.cli("dead", "dismiss", project.json("dead", "list", "shop")[0]["id"])
    assert (run(bare | {"id": "A"}, order("B", "z"), bare).status, lines()) == ("ok", "Bz")


def test_a_key_that_no_parent_has_is_a_gap_on_the_first_run(run):
    assert causes(run({"id": "A", "fee": 1, "items": [{"sku": "x"}]})) == ["unlisted"]


def test_a_key_without_the_parent_is_reported(run):
    summary = run(
        order("A", "x"), order("B", "x"), record=ORDER | {"children": LINES | {"key": "sku"}}
    )
    assert causes(summary) == ["coarse_key"]


def test_lines_in_new_markup_are_kept_and_lines_that_move_up_are_not_suspect(project, site):
    def run(names, markup="line"):
        rows = "".join(f"<li class={markup}><i>{name} widget</i></li>" for name in names)
        site["/"] = f"<html><body><div class=order><b>A</b><ul>{rows}</ul></div></body></html>"
        fields = {"order": {"css": "b", "from": "parent"}, "n": {"position": True}, "sku": "i"}
        child = {"table": "lines", "each": ".line", "key": ["order", "n"], "fields": fields}
        record = {"each": ".order", "key": "id", "fields": {"id": "b"}, "children": child}
        return thresher.run(project.source(site, pages={"list": {"record": record}}))

    names = ["Red", "Green", "Blue", "Black", "White", "Amber", "Pink", "Grey", "Teal"]
    run(names)
    summary = run(names[1:])
    assert (summary.status, summary.tables["lines"], summary.suspects) == ("ok", 8, [])
    summary = run(names[1:], "item")
    assert (causes(summary), summary.tables["lines"]) == (["still_shown"], 8)


def test_a_joined_parent_is_finished_with_its_lines_on_the_joined_page(run, project, site):
    hook = "def fix(row):\n    row['fee'] = {'free': 0}.get(row['fee'], row['fee'])\n"
    (project.folder / "hooks.py").write_text(hook + "    return row if row['tax'] else None\n")
    own = {"due": {"expr": "fee + tax"}, "ref": {"expr": "id"}}
    record = ORDER | {
        "fields": ORDER["fields"] | own,
        "join": {"request": {"url": "/o/{ref}"}, "page": "order"},
        "transform": "hooks:fix",
        "children": LINES | {"fields": LINES["fields"] | {"tax": {"from": "parent"}}},
    }
    kinds = {"record": record, "order": {"fields": {"tax": {"json": "tax", "type": "decimal"}}}}
    site["/o/A"], site["/o/B"] = as_json({"tax": 0.5}), as_json({"tax": 0})
    summary = run(order("A", "xy", "free"), order("B", "x"), **kinds)
    assert (summary.status, summary.dropped, lines()) == ("ok", 2, "Ax Ay")
    assert [row["due"] for row in thresher.records("shop", table="orders")] == [0.5]
    assert [row["tax"] for row in thresher.records("shop", table="lines")] == [0.5, 0.5]

    site["/o/A"] = site["/o/C"] = 403
    site["/o/B"] = as_json({"tax": 1})
    summary = run(order("A", "z"), order("B", "x"), order("C", "x"), **kinds)
    assert (summary.status, lines()) == ("partial", "Ax Ay Bx")

    site["/o/A"] = as_json({"tax": 0.5})
    assert (run(order("A", "z"), **kinds).status, lines()) == ("ok", "Az")
    (project.folder / "hooks.py").write_text(hook)
    summary = thresher.replay(project.folder / "shop.yaml")
    assert (counts(summary.records), summary.gaps) == ({"removed": 2}, [])
    assert "dropped every row" in summary.notes[0]


def test_a_record_whose_transform_fails_is_not_removed_under_another_key(run, project):
    hook = "def fix(row):\n    1 / row['fee']\n    return row | {'id': row['id'].lower()}\n"
    (project.folder / "hooks.py").write_text(hook)
    record = ORDER | {"transform": "hooks:fix"}
    run(order("A", "x"), order("B", "x"), record=record)
    summary = run(order("A", "x", 0), order("B", "x"), record=record)
    assert (summary.status, summary.tables["orders"], lines()) == ("partial", 2, "ax bx")


def test_a_childs_values_are_compared_and_its_fields_repaired(project, site):
    def serve(price):
        def line(n):
            return f"<li><i>Part {n}</i> {price(f'{n + 10}.50', f'{n + 20}.75')}</li>"

        orders = (
            f"<div><b>No {n}</b><ul>{line(2 * n)}{line(2 * n + 1)}</ul></div>" for n in range(12)
        )
        site["/"] = f"<html><body>{''.join(orders)}</body></html>"

    price = {"css": ".price", "type": "decimal"}
    fields = {"id": {"from": "parent"}, "sku": "i", "price": price, "vat": {"expr": "price / 5"}}
    children = {"lines": {"each": "li", "key": ["id", "sku"], "fields": fields}}
    record = {"each": "div", "key": "id", "fields": {"id": "b"}, "children": children}
    source = project.source(site, pages={"list": {"record": record}})
    serve(lambda now, was: f"<span class=price>${now}</span>")
    thresher.run(source)
    serve(lambda now, was: f"Was <span class=price>${was}</span> <span class=now>${now}</span>")
    summary = thresher.run(source)
    assert summary.held and {(s.table, s.field) for s in summary.suspects} == {("lines", "price")}
    assert [change.set for change in thresher.repair(source, write=True).changes] == [
        {"css": ".now"}
    ]
    assert counts(thresher.replay(source).records) == {"unchanged": 36}


def test_a_shared_child_table_keeps_its_objects_through_a_change_of_shape(project, site):
    def run(name, box, *options):
        fields = LINES["fields"] | {"box": {"json": "box"} | box}
        record = ORDER | {"children": LINES | {"fields": fields, "shared": "all"}}
        project.cli("run", project.source(site, name, pages={"list": {"record": record}}), *options)

    def exported(*options):
        project.cli("export", *options, "-o", "out.parquet")
        return pq.read_table(project.folder / "out.parquet")["box"].to_pylist()

    def serve(sku, box):
        site["/"] = as_json([order("A", "") | {"lines": [{"sku": sku, "box": box}]}])

    kg, on = {"kg": {"type": "decimal"}}, {"on": {"type": "date"}}
    serve("x", {"kg": 0.1, "on": "2026-01-31"})
    run("shop", {"fields": kg | on})
    assert exported("all") == [{"kg": Decimal("0.1"), "on": date(2026, 1, 31)}]
    site["/2"] = as_json([order("B", "") | {"lines": [{"sku": "y", "box": {"kg": "heavy"}}]}])
    run("shop", {"fields": {"kg": {}, "to": {"required": False}}}, "--url", f"{site.url}/2")
    assert exported("shop", "--table", "lines") == [
        {"kg": "0.1", "to": None},
        {"kg": "heavy", "to": None},
    ]


def test_a_child_may_join_a_page_and_a_transform_may_fill_an_object(run, project, site):
    hook = "def fix(row):\n    return row | {'box': {'kg': row['kg'] or 0.5}}\n"
    (project.folder / "hooks.py").write_text(hook)
    child = LINES | {
        "fields": LINES["fields"] | {"box": {"fields": {"kg": {"type": "decimal"}}}},
        "join": {"request": {"url": "/p/{sku}"}, "page": "product", "required": False},
        "transform": "hooks:fix",
    }
    fields = {"kg": {"json": "kg", "type": "decimal"}, "name": {"expr": "order + sku"}}
    fields["kg"]["required"] = False
    kinds = {"record": ORDER | {"children": child}, "product": {"fields": fields}}
    site["/p/x"] = as_json({"kg": 2})
    assert run(order("A", "xy"), order("B", "x"), **kinds).status == "ok"
    found = {row["name"]: row["box"]["kg"] for row in thresher.records("shop", table="lines")}
    assert found == {"Ax": 2, "Ay": 0.5, "Bx": 2}
    run(order("A", "x", "?"), order("B", "x"), **kinds)
    assert lines() == "Ax Ay Bx"
    assert (run(order("A", "x"), order("B", ""), **kinds).status, lines()) == ("ok", "Ax")
    page = thresher.parse(project.folder / "shop.yaml", '{"kg": 3}', page="product")
    assert (page.records, page.dead) == ([{"kg": 3}], [])


def test_the_lines_of_a_new_suspect_order_wait_for_it(project, site):
    def run(**fees):
        fees = {id: f"£{n}.50" for n, id in enumerate("ABCDEFGHIJKL", 1)} | fees
        rows = (f"<div><b>{id}</b><p>{fee}</p><i>x</i></div>" for id, fee in fees.items())
        site["/"] = "".join(rows)
        return thresher.run(project.source(site, pages={"list": {"record": record}}))

    child = LINES | {"each": "i", "fields": LINES["fields"] | {"sku": {"xpath": "."}}}
    fields = {"id": "b", "fee": {"css": "p", "type": "decimal"}}
    record = ORDER | {"each": "div", "fields": fields, "children": child}
    run()
    for created in (2, 0):
        summary = run(M="$3.50", N="£4.50")
        assert (summary.withheld, summary.records.created, lines()[-5:]) == (1, created, "Lx Nx")
        assert summary.tables == {"orders": 13, "lines": 13}
    project.cli("dead", "dismiss", "shop", "--all")
    assert (run(M="$3.50", N="£4.50").status, lines()[-8:]) == ("ok", "Lx Mx Nx")


@pytest.mark.parametrize(("skus", "is_noted"), [("", True), ([None], False)])
def test_each_is_blamed_for_an_empty_table_only_if_it_found_nothing(run, skus, is_noted):
    assert any("Check its `each`" in note for note in run(order("A", skus)).notes) == is_noted


@pytest.mark.parametrize(("text", "lines"), [("Could not load lines.", 9), ("No lines", 8)])
def test_an_error_in_place_of_an_orders_lines_keeps_them(project, site, text, lines):
    def run(first):
        rows = (f"<div><b>{id}</b>{first if id == 'A' else '<i>x</i>'}</div>" for id in "ABCDEFGHI")
        site["/"] = f"<html><body>{''.join(rows)}</body></html>"
        return thresher.run(project.source(site, pages={"list": {"record": record}}))

    child = LINES | {"each": "i", "fields": LINES["fields"] | {"sku": {"xpath": "."}}}
    record = ORDER | {"each": "div", "fields": {"id": "b"}, "children": child}
    run("<i>x</i>")
    for _ in range(2):
        assert run(f"<p>{text}</p>").tables[LINES["table"]] == lines
