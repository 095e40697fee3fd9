"""A field whose selector finds several different values is reported, once."""

import pickle

import pytest

import thresher

from support.site import links

NOTE = "its selector finds several different values"
TWO = '<b class="price">£9.00</b> <b class="price">£4.50</b>'
PRICE = {"css": ".price", "type": "decimal"}


def listing(*prices):
    rows = (f'<li><a href="/p/{n}">S{n}</a> {price}</li>' for n, price in enumerate(prices))
    return f"<html><body><ul>{''.join(rows)}</ul></body></html>"


def source(project, site, price=PRICE, **others):
    record = {"each": "li", "key": "sku", "fields": {"sku": "a", "price": price, **others}}
    return project.source(site, pages={"list": {"record": record}})


def notes(told):
    return [note for note in told.notes if NOTE in note]


def test_parse_reports_it(project, site):
    file, saved = source(project, site), project.folder / "page.html"
    saved.write_text(listing(TWO, '<b class="price">£1.00</b>', TWO))
    parsed = thresher.parse(thresher.load(file), saved.read_text())
    pickled = pickle.dumps(parsed)
    assert b"<li>" not in pickled
    [note] = pickle.loads(pickled).notes
    assert note.startswith(f'price: {NOTE} in 2 of 3 rows checked. It takes "9.00" and not "4.50"')
    assert note in project.cli("parse", file, saved).stderr
    assert project.json("parse", file, saved)[0]["notes"] == [note]


@pytest.mark.parametrize(
    "prices",
    [
        '<b class="price">£9.00</b> <b class="price">£9</b>',
        '<del><b class="price">£12.00</b></del> <b class="price">£9.00</b>',
        '<b class="price">£9.00</b> <b class="price" hidden>£4.50</b>',
        '<b class="price price--was">£12.00</b> <b class="price">£9.00</b>',
        '<b class="price">£9.00</b> <b class="price price--was">£12.00</b>',
        '<b class="price">£9.00</b> RRP <b class="price">£12.00</b>',
        '<b class="price">£9.00</b> <b class="price"></b>',
    ],
)
def test_what_a_person_would_not_take_for_another_value(project, site, prices):
    parsed = thresher.parse(thresher.load(source(project, site)), listing(prices))
    assert (str(parsed.records[0]["price"]), parsed.notes) == ("9.00", [])


@pytest.mark.parametrize(
    ("price", "is_noted"),
    [
        ({"xpath": ".//b/text()"}, True),
        ({"first": [".offer", ".price"]}, True),
        ({"css": ".price", "regex": r"£(\S+)"}, True),
        ({"css": ".price:first-of-type"}, False),
        ({"css": ".price", "many": True}, False),
        ({"first": [".price"]}, False),
        ({"first": [{"xpath": ".//b"}]}, False),
    ],
)
def test_other_finders_and_the_remedies(project, site, price, is_noted):
    site["/"] = listing(TWO)
    summary = thresher.run(source(project, site, price | {"type": "decimal"}))
    assert (summary.status, len(notes(summary))) == ("ok", is_noted)
    assert "9.00" in project.prices()["S0"]


def test_only_a_new_or_edited_field_is_reported(each_database, project, site):
    site["/"] = listing(TWO, TWO)
    file = source(project, site)
    assert project.cli("run", file, "--dry-run").stderr.count(NOTE) == 1
    assert len(notes(thresher.run(file, dry_run=True))) == 1
    assert NOTE in project.cli("run", file).stderr
    assert notes(thresher.run(file, force=True, dry_run=True)) == []
    assert notes(thresher.run(file, force=True)) == []
    file = source(project, site, label="b")
    for run in (lambda: thresher.replay(file, dry_run=True), lambda: thresher.run(file)):
        assert [note.partition(":")[0] for note in notes(run())] == ["label"]
    assert notes(thresher.run(file)) == []


def test_a_joined_page_after_a_run_that_did_not_reach_it(project, site):
    site["/"] = listing("", "", "")
    for n in range(3):
        site[f"/p/{n}"] = f"<html><body><h1>S{n}</h1>{TWO}</body></html>"
    record = {"each": "li", "key": "sku", "fields": {"sku": "a"}}
    record["join"] = {"css": "a", "page": "product"}
    pages = {"list": {"record": record}, "product": {"fields": {"price": PRICE}}}
    file = project.source(site, pages=pages)
    thresher.run(file, limit=1)
    [note] = notes(thresher.run(file))
    assert "in 3 of 3 rows" in note


def test_a_large_run_checks_a_sample(project, site):
    site["/"] = links(*(f"/l/{n}" for n in range(15)))
    for n in range(15):
        site[f"/l/{n}"] = listing(*[TWO] * 40).replace(">S", f">S{n}-")
    record = {"each": "li", "key": "sku", "fields": {"sku": "a", "price": PRICE}}
    pages = {"home": {"follow": [{"css": "a", "page": "list"}]}, "list": {"record": record}}
    [note] = notes(thresher.run(project.source(site, pages=pages)))
    assert "in 240 of 240 rows checked" in note
