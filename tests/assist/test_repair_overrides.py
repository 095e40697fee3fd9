"""A repair of a source that extends a base is written to the source's own file."""

from functools import reduce
from pathlib import Path

import pytest

import thresher
from thresher.assist.repair.editing import edited
from thresher.assist.repair.overriding import own_changes
from thresher.assist.repair.proposal import Change

from support.redesigned import PRICES, publish, stock

BASE = """\
start: https://a.example/
pages:
  one:
    match: /1
    follow: [a.item, {css: a.next, page: one}]
    record: {key: id, fields: {id: h1, price: {css: b, attr: title, type: decimal}}}
  two:
    record:
      - {table: a, key: id, fields: {id: h1}}
      - {table: b, key: id, each: li, fields: {id: h2}}
"""
PRICE = ["one", "record", 0, "fields", "price"]


@pytest.mark.parametrize(
    ("before", "at", "given", "drop", "after"),
    [
        (
            "  one:\n    priority: 1  # why\n  two: {}",
            *(PRICE, {"css": "i"}, []),
            "  one:\n    priority: 1  # why\n"
            "    record:\n      fields:\n        price: i\n  two: {}",
        ),
        (
            "  one: {record: {fields: {price: u}}}",
            *(PRICE, {"css": "i"}, ["attr"]),
            "  one: {record: {fields: {price: {css: i, attr: null}}}}",
        ),
        (
            "  one: {record: {fields: {price: {css: u, min: 0.5}}}}",
            *(PRICE, {"meta": "cost"}, ["css", "attr"]),
            "  one: {record: {fields: {price: {meta: cost, min: 0.5}}}}",
        ),
        (
            "  one: {}",
            *(["one", "follow", 1], {"css": "a.more"}, []),
            "  one: {follow: [a.item, {css: a.more, page: one}]}",
        ),
        (
            "  one: {follow: [..., a.own]}",
            *(["one", "follow", 2], {"css": "a.new"}, []),
            "  one: {follow: [..., a.new]}",
        ),
        (
            "  one: {follow: [..., a.own]}",
            *(["one", "follow", 0], {"css": "a.new"}, []),
            "  one: {follow: [a.new, {css: a.next, page: one}, a.own]}",
        ),
        (
            "  one: {}",
            *(["two", "record", 1, "each"], {"css": "tr"}, []),
            "  one: {}\n  two:\n    record:\n      table: b\n      each: tr",
        ),
        (
            "  two: {record: {table: a, key: id}}",
            *(["two", "record", 1, "each"], {"css": "tr"}, []),
            "  two: {record: [{table: a, key: id}, {table: b, each: tr}]}",
        ),
    ],
    ids=range(8),
)
def test_a_change_becomes_an_override(project, before, at, given, drop, after):
    Path("base.yaml").write_text(BASE)
    Path("shop.yaml").write_text(f"extends: base.yaml\npages:\n{before}\n")
    source = thresher.load("shop.yaml")
    turns = own_changes(source, [Change("x", "field", ["pages", *at], given, drop, "", 0, 0)])
    assert reduce(edited, turns, source.text) == f"extends: base.yaml\npages:\n{after}\n"


def test_a_source_that_others_extend_is_not_edited(project, site):
    file = publish(project, site)
    before = file.read_bytes()
    Path("other.yaml").write_text("extends: shop.yaml\nstart: https://other.example/")
    stock(site, price="cost", prices=PRICES)
    assert thresher.run("shop").held
    said = project.cli("repair", "shop", "--write", code=1).stderr
    assert "is the base of 1 other source, which would change too" in said
    assert file.read_bytes() == before
