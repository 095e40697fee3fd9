from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

import thresher
from thresher.api.decisions import rollback
from thresher.api.history import changes
from thresher.home import Home
from thresher.model.ids import key_of, record_id
from thresher.publish.changes import of_publication, record_ids
from thresher.queries import times

from support.project import SHOP_PAGES
from support.site import links, product


def shop_with(key="sku", **fields):
    record = SHOP_PAGES["product"]["record"]
    record = {"key": key, "fields": record["fields"] | fields}
    return SHOP_PAGES | {"product": {"match": "/p/", "record": record}}


def brief(found):
    return [(one["change"], one["key"], one["fields"]) for one in found]


def prices(as_of):
    return {row["sku"]: str(row["price"]) for row in thresher.records("shop", as_of=as_of)}


def test_history_is_told_and_each_moment_can_be_read_again(each_database, project, site):
    site.stock(4)
    views = {"css": "i", "track": False, "required": False}
    thresher.run(project.source(site, pages=shop_with(views=views)))
    site["/"] = links("/p/1", "/p/2", "/p/4", "/p/5")
    site["/p/1"] = product("S1", "2.50") + "</p><i>7</i>"
    site["/p/2"] = product("S2", "1.000") + "</p><i>9</i>"
    site["/p/4"], site["/p/5"] = 500, product("S5")
    note = {"css": "b", "required": False}
    second = thresher.run(project.source(site, pages=shop_with(views=views, note=note))).run

    found = list(changes("shop"))
    assert [one["change"] for one in found[:4]] == ["created"] * 4
    assert brief(found[4:]) == [
        ("updated", "S1", {"price": [1, Decimal("2.5")]}),
        ("removed", "S3", {"sku": ["S3", None], "price": [1, None]}),
        ("created", "S5", {"sku": [None, "S5"], "price": [None, 1]}),
    ]
    assert list(changes("shop", run=second)) == found[4:]
    assert list(changes("shop", since=found[0]["at"])) == found[4:]
    assert list(changes("shop", "shop", key="S3")) == [found[2], found[5]]
    assert list(changes("shop", limit=2)) == found[:2]
    with Home.find().open() as database, database.read() as conn:
        assert list(of_publication(conn, 1, 2)) == found[4:]

    first, last = found[0]["at"], found[4]["at"]
    before = dict.fromkeys(("S1", "S2", "S3", "S4"), "1.00")
    assert prices(first - timedelta(milliseconds=1)) == {}
    assert prices(first) == prices(last - timedelta(milliseconds=1)) == before
    assert prices(last) == prices(last.date().isoformat()) == project.prices()
    assert list(next(thresher.records("shop", as_of=first))) == ["sku", "price", "views"]

    # Whichever way the stored time was rounded, the one that is shown names it.
    for stored in (1800000000.0000004, 1800000000.0000007):
        project.sql(f"UPDATE thresher_publications SET published_at = {stored!r} WHERE id = 2")
        shown = next(changes("shop", run=second))["at"].isoformat()
        assert "S5" in prices(shown)
        assert list(changes("shop", since=shown, run=second)) == []

    project.sql("UPDATE thresher_publications SET published_at = NULL WHERE id = 2")
    project.sql("UPDATE thresher_sources SET publication = 1")
    assert list(changes("shop")) == found[:4]
    assert prices("9999-01-01") == before


def test_an_update_under_a_new_key_keeps_its_old_values(project, site):
    site.stock(2)
    url = {"page": "url"}
    thresher.run(project.source(site, pages=shop_with(url=url)))
    site["/p/1"] = product("S1", "3")
    edited = project.source(site, pages=shop_with(["sku", "url"], url=url))
    run = thresher.run(edited, url=f"{site.url}/p/1").run
    expected = [("updated", ["S1", f"{site.url}/p/1"], {"price": [1, 3]})]
    assert brief(changes("shop", run=run)) == expected
    assert brief(changes("shop", key=f"S1, {site.url}/p/1")) == expected


def test_a_rollback_shows_as_changes_of_its_own(project, site):
    site.stock(2)
    site["/p/2"] = product("S2") + "</p><b>new</b>"
    thresher.run(project.source(site))
    site["/p/1"] = product("S1", "3")
    note = {"css": "b", "required": False}
    run = thresher.run(project.source(site, pages=shop_with(note=note))).run
    rollback(run)

    found = list(changes("shop", run=run))
    assert [(one["rollback"], one["fields"]) for one in found] == [
        (False, {"price": [1, 3]}),
        (False, {"note": [None, "new"]}),
        (True, {"price": [3, 1]}),
        (True, {"note": ["new", None]}),
    ]
    assert (prices(found[0]["at"])["S1"], prices(found[2]["at"])["S1"]) == ("3", "1.00")


def test_the_commands_and_what_they_refuse(project, site):
    site.stock(2)
    source = project.source(site)
    thresher.run(source)
    site["/p/1"] = product("S1\x1b[2J", "2")
    site["/p/2"] = product("S2", "4.50")
    thresher.run(source)

    assert project.json("changes", "shop", "--key", "S2", "--run", 2)[0] | {"at": None} == {
        "table": "shop",
        "key": "S2",
        "change": "updated",
        "fields": {"price": [1, Decimal("4.50")]},
        "url": f"{site.url}/p/2",
        "at": None,
        "run": 2,
        "rollback": False,
    }
    text = project.cli("changes", "shop").stdout
    assert "price: 1.00 → 4.50" in text and "\x1b" not in text
    then = project.json("export", "shop", "--as-of", text.split()[0], "--provenance")
    assert [(row["price"], row["_run"]) for row in then] == [(1, 1), (1, 1)]
    assert len({row["_capture"] for row in then}) == 2
    early = project.cli("export", "shop", "--as-of", "2001-02-03", "--format", "csv")
    assert early.stdout.split() == ["sku,price"]
    assert "2001-02-03 23:59:59 UTC: nothing had been published" in early.stderr

    for attempt, message in [
        (lambda: list(changes("shop", run=10**30)), "has no run"),
        (lambda: list(changes("shop", "shops")), 'Did you mean "shop"'),
        (lambda: list(changes("shop", "pages")), "--pages"),
        (lambda: list(changes("shop", limit=-1)), "out of range"),
        (lambda: thresher.records("shop", "pages", as_of="1d"), "keeps no history"),
        (lambda: thresher.export("shop", staged=True, as_of="1d"), "Leave out --staged or"),
        (lambda: thresher.export("shop", staged=True), "no run under way or held"),
    ]:
        with pytest.raises(thresher.UsageError, match=message):
            attempt()


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("2026-01-31T09:30:00Z", "2026-01-31T09:30:00"),
        ("2026-01-31 09:30", "2026-01-31T09:30:00"),
        ("2026-01-31T11:30+02:00", "2026-01-31T09:30:00"),
        ("1769851800", "2026-01-31T09:30:00"),
        ("1801010100", "2027-01-27T00:35:00"),
        (1769851800.5, "2026-01-31T09:30:00.5"),
        ("2026-01-31", "2026-01-31T23:59:59.999999"),
        ("20260131", "2026-01-31T23:59:59.999999"),
        (date(2026, 1, 31), "2026-01-31T23:59:59.999999"),
        (datetime(2026, 1, 31), "2026-01-31T00:00:00"),
    ],
)
def test_times(given, meant):
    assert times.parse(given, end_of_day=True) == datetime.fromisoformat(f"{meant}Z")


def test_an_age_counts_back_from_now():
    before = datetime.now(UTC)
    assert before <= times.parse("3d") + timedelta(days=3) <= datetime.now(UTC)


@pytest.mark.parametrize("given", ["", "soon", "2026-13-01", "1769851800000", "-3d", "nan"])
def test_what_is_not_a_time(given):
    with pytest.raises(thresher.UsageError, match="is not a time"):
        times.parse(given)


@pytest.mark.parametrize(
    ("typed", "values"),
    [
        ("007", ["007"]),
        ("12.50", [Decimal("12.5")]),
        ("a, b", ["a, b"]),
        ("a, 3", ["a", 3]),
        ('["a,b", 3]', ["a,b", 3]),
        ("[x", ["[x"]),
        (("a", date(2026, 1, 31)), ["a", "2026-01-31"]),
    ],
)
def test_a_key_as_users_type_it(typed, values):
    assert record_id(key_of(values)) in record_ids(typed)
