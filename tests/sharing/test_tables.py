from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import permutations
from pathlib import Path

import pytest

import thresher
from thresher import SourceError, ThresherError, UsageError, events
from thresher.api.decisions import quarantine, rollback
from thresher.api.reports import gaps
from thresher.api.scheduling import add, pause
from thresher.api.tables import conflicts
from thresher.api.webhooks import recent_events
from thresher.home import Home
from thresher.publish import sharing, streams
from thresher.store import sources
from thresher.store.published import history

KETTLE = ["acme", "kettle"]


def catch_up():
    {chore.name: chore.work for chore in events.periodic_tasks()}["shared tables"](Home.find())


def test_real_runs_feed_the_table_with_only_what_they_publish(project, each_database, site):
    def run(name, price, count, **shared):
        site[f"/{name}"] = "".join(f"<li><b>S{n}</b><i>{price + n}</i>" for n in range(count))
        fields = {"sku": "b", "price": {"css": "i", "type": "integer"}}
        record = {"each": "li", "table": "products", "key": "sku", "fields": fields}
        pages = {"all": {"record": record | {"shared": shared or "products"}}}
        return thresher.run(project.source(site, name, start=f"{site.url}/{name}", pages=pages))

    def cheapest(view="products"):
        return project.sql(f"SELECT min(price), count(*) FROM {view}")[0]

    assert run("a", 100, 30).notes == ['Shared table "products": 30 created.']
    second = run("b", 50, 1, table="products", priority=1)
    assert (cheapest(), cheapest("a_products")) == ((50, 30), (100, 30))
    assert run("a", 100, 2).held
    rollback(second.run)
    assert cheapest() == (100, 30)
    told = [one["data"] for one in recent_events("products")]
    assert [(one["updated"], one["rollback"]) for one in told] == [
        (0, False),
        (1, False),
        (1, True),
    ]
    then = recent_events("products")[1]["timestamp"]
    assert next(thresher.records("products", as_of=then)) == {"sku": "S0", "price": 50}


def test_each_field_comes_from_the_highest_priority_with_a_value(each_database, feed):
    feed("a", ("A1", "Acme", "Kettle", 10, "red"), fields={"colour": {}})
    feed("b", ("B1", "ACME", "kettle!", 12))
    feed("top", ("T1", "Ácme", "Kettle", None), priority=5)
    [row] = thresher.records("products", provenance=True)
    thresher.export("products", "products.csv", provenance=True)
    assert Path("products.csv").read_text("utf-8-sig").splitlines()[0] == ",".join(row)
    assert [row[name] for name in ("sku", "brand", "price", "colour")] == ["T1", "Ácme", 10, "red"]
    assert row["_sources"]["price"] == {"source": "a", "url": "http://a.example/A1"}
    assert row["_sources"]["brand"]["source"] == "top"
    [price] = (one for one in conflicts("products") if one["field"] == "price")
    assert price["others"] == [{"source": "b", "url": "http://b.example/B1", "value": 12}]


def test_the_order_of_runs_does_not_matter(feed):
    rows = {
        "a": [("A1", "Acme", "Kettle", 1), ("A2", "Acme", "Pan", 2), ("A3", "acme", "pan", 3)],
        "b": [("B1", "acme", "kettle", 4), ("B2", "Acme", "Pan", 5), ("B3", None, "Pot", 6)],
        "c": [("C1", "ACME", "PAN", 7), ("C2", None, "Pot", 8)],
    }
    results = []
    for number, order in enumerate(permutations(rows)):
        for name in order:
            feed(name, *rows[name], table=f"t{number}")
        results.append([row["price"] for row in thresher.records(f"t{number}")])
    # Twins within a source, and records with no brand, stand alone.
    assert results == [[1, 2, 3, 5, 6, 8]] * 6


def test_a_record_keeps_its_identity_as_feeders_come_and_go(each_database, feed, news, column):
    feed("b", ("K", "Acme", "Kettle", Decimal("2.50")))
    assert news() == [("created", KETTLE)]
    feed("a", ("K", "Acme", "Kettle", Decimal("2.5")))
    feed("b")
    assert news() == []
    feed("b", ("K", "Acme", "Kettle", 3), ("J", "Acme", "Jug", 1))
    assert news() == [("created", ["acme", "jug"])]
    assert feed("a", ("K", "Acme", "Kettle", 9), table=None) == [
        'Shared table "products": 1 updated.'
    ]
    assert (news(), column("price")) == ([("updated", KETTLE)], [1, 3])
    feed("b", table=None)
    assert column("price") == []


def test_a_twin_that_comes_later_displaces_nothing(each_database, feed, news, column):
    feed("b", ("B", "Acme", "Kettle", 9))
    feed("a", ("A2", "Acme", "Kettle", 2))
    news()
    feed("a", ("A1", "acme", "kettle", 1), ("A2", "Acme", "Kettle", 2))
    assert news() == [("created", [*KETTLE, {"source": "a", "key": "A1"}])]
    feed("a", ("A1", "acme", "kettle", 1))
    assert (news(), column("price")) == ([("updated", KETTLE)], [9, 1])


def test_keys_and_typed_values_match_exactly(feed, column):
    feed("a", ("x1", "", "", 1), ("X2", "", "", Decimal("1.50")), match=[])
    feed("b", ("x1", "", "", 15), ("x2", "", "", Decimal("1.5")), match=[])
    assert column("sku") == ["X2", "x1", "x2"]
    feed("a", ("A1", "", "", 1), ("A2", "", "", Decimal("1.50")), match="price", table="prices")
    feed("b", ("B1", "", "", 15), ("B2", "", "", Decimal("1.5")), match="price", table="prices")
    assert column("sku", "prices") == ["A1", "A2", "B1"]


def test_an_untracked_field_moves_without_a_change(feed, news, column):
    for views in ("1", "2"):
        feed("a", ("A", "Acme", "Kettle", 1, views), fields={"views": {"track": False}})
    assert (news(), column("views")) == ([("created", KETTLE)], ["2"])


@pytest.mark.parametrize(
    ("clash", "said"),
    [
        ({"fields": {"price": {}}}, 'a has "price" as decimal, and b has "price" as text'),
        ({"match": []}, "a matches records by `match` (brand, model), and b by its key (sku)"),
    ],
)
def test_a_clash_is_told_and_the_table_stands_until_it_is_mended(feed, column, clash, said):
    feed("a", ("A", "Acme", "Kettle", 1))
    assert said in feed("b", ("B", "Acme", "Pan"), **clash)[0]
    assert said in feed("a", ("A", "Acme", "Kettle", 2))[0]
    with pytest.raises(ThresherError, match="is not updated"):
        catch_up()
    assert column("price") == [1]
    feed("b", ("B", "Acme", "Pan", 3))
    assert column("price") == [2, 3]


def test_a_crash_shows_nothing_and_the_chore_catches_up(each_database, feed, column, monkeypatch):
    monkeypatch.setattr(streams, "_BATCH", 2)
    feed("a", *((f"A{n}", "Acme", f"K{n}", 1) for n in range(5)))
    feed("a", *((f"A{n}", "Acme", f"K{n}", 2) for n in range(1, 5)), refresh=False)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(history, "make_visible", lambda *_: 1 / 0)
        catch_up()
    assert column("price") == [1] * 5
    catch_up()
    assert column("price") == [2] * 4


def test_feeders_that_publish_at_once_all_arrive(each_database, database, feed, column, news):
    for name in "abc":
        feed(name, *((f"S{n}", name, f"K{n}") for n in range(50)), refresh=False)
    with database.read() as conn:
        ids = [source.id for source in sources.all_defined(conn)]
    with ThreadPoolExecutor(3) as pool:
        notes = list(pool.map(lambda id: sharing.refresh(database, id), ids))
    assert "not updated" not in str(notes)
    assert len(column("sku")) == len(news()) == 150


def test_a_name_is_a_source_or_a_shared_table_and_never_both(project, site, feed):
    feed("a", ("A", "Acme", "Kettle"))
    for given in ("products", project.source(site, "products")):
        for command in (thresher.run, thresher.replay, add, pause, quarantine):
            with pytest.raises(UsageError, match="is a shared table"):
                command(given)
    with pytest.raises(UsageError, match="is a shared table"):
        list(gaps("products"))
    assert "a source has that name" in feed("b", ("B", "Acme", "Pan"), table="a")[0]
    with pytest.raises(SourceError, match="cannot have the name of a source"):
        feed("c", table="c")
    with pytest.raises(SourceError, match=r'no field "modle"\. Did you mean "model"'):
        feed("c", match="modle")
