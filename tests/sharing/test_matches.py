import pytest

from thresher import UsageError
from thresher.api.matches import accept_matches, matches, refuse_matches
from thresher.publish.sharing import near_matches

A, B = ("A", "Acme", "Deluxe Kettle", 1), ("B", "Acme", "Delux Kettle", 2)


def waiting():
    """Ids, by the keys of the two records."""
    return {
        "".join(sorted(side["sources"][0]["key"] for side in one["records"])): one["id"]
        for one in matches()
    }


def test_a_near_match_waits_and_its_decision_lasts_and_can_be_reversed(
    each_database, feed, column, news
):
    feed("a", A)
    assert feed("b", B)[-1].startswith('1 near match waits in "products"')
    assert column("price") == [2, 1]
    id = waiting()["AB"]
    assert accept_matches(id) == ['Shared table "products": 1 updated, 1 removed.']
    assert (column("price"), waiting()) == ([1], {})
    news()
    feed("b")
    feed("b", B)
    assert (column("price"), news()) == ([1], [])
    refuse_matches(id)
    feed("a", A, ("Z", "Zed", "Pan", 3))
    assert (column("price"), waiting()) == ([2, 1, 3], {})
    accept_matches(id)
    assert column("price") == [1, 3]


def test_a_match_stops_waiting_when_a_record_goes(feed):
    feed("a", A)
    feed("b", B)
    id = waiting()["AB"]
    feed("b", ("C", "Acme", "Deluxe Ketle"))
    assert list(waiting()) == ["AC"]
    with pytest.raises(UsageError, match=f"there is no match {id}"):
        accept_matches(id)


def test_no_decision_merges_two_records_of_one_source(feed, column):
    feed("a", A, ("T", "ACME", "deluxe kettle", 3))
    feed("b", ("B", "Acme", "Deluxe Kettle", 2))
    ids = waiting()
    assert sorted(ids) == ["AB", "BT"]
    with pytest.raises(UsageError, match="two records of one source"):
        accept_matches(*ids.values())
    assert waiting() == ids
    accept_matches(ids["AB"])
    assert (column("price"), waiting()) == ([1, 3], {})


def test_an_accepted_match_is_suspended_while_one_source_has_both(feed, column):
    feed("a", A)
    feed("b", B)
    accept_matches(waiting()["AB"])
    feed("b", B, ("C", "Acme", "Deluxe Kettle", 3))
    assert column("price") == [2, 1]
    assert "one source" in next(matches(decided=True))["suspended"]
    feed("b", B)
    assert column("price") == [1]


def test_a_chain_of_matches_cannot_merge_a_refused_pair(feed):
    feed("a", A)
    feed("b", B)
    feed("c", ("C", "Acme", "Deluxe Kettles"))
    ids = waiting()
    refuse_matches(ids["BC"])
    with pytest.raises(UsageError, match=f"match {ids['BC']}, refused"):
        accept_matches(ids["AB"], ids["AC"])


def test_slips_are_found_among_many_without_comparing_every_pair(feed, monkeypatch):
    words = ["amber", "birch", "cedar", "delta", "ember", "flint", "grove", "heron", "ivory"]
    names = [f"{one} {other}" for one in words for other in words if one < other]
    compared, similarity = [], near_matches.similarity
    monkeypatch.setattr(
        near_matches, "similarity", lambda *two: compared.append(1) or similarity(*two)
    )
    feed("a", *((f"a{n}", "Acme", name) for n, name in enumerate(names)))
    slips = [
        ("x", "Akme", "birch flint"),
        ("y", "Acme", "cedar herron"),
        ("z", "Acme", "ivory delta"),
    ]
    feed("b", *slips, *((f"b{n}", "Bolt", name) for n, name in enumerate(names)))
    assert sorted(pair[-1] for pair in waiting()) == ["x", "y", "z"]
    assert len(compared) < len(names) ** 2 / 4


def test_the_commands(project, feed, column):
    feed("a", A)
    feed("b", ("B", "Acme", "Delux\x1b Kettle", 2))
    assert r"b  Acme | Delux\x1b Kettle  http://b.example/B" in project.cli("matches").stdout
    [match] = project.json("matches", "products")
    assert "give the ids" in project.cli("matches", "accept", "one", code=2).stderr
    project.cli("matches", "accept", match["id"])
    assert column("sku") == ["A"]
    with pytest.raises(UsageError, match='Did you mean "products"'):
        matches("product")
