"""gc on the versions that an untracked field leaves."""

from datetime import UTC, datetime

import pytest

import thresher
from thresher.api import decisions, reports
from thresher.api.history import changes
from thresher.store.maintenance import version_compaction

from support.ageing import age

TABLES = ("shop", "everything")


@pytest.fixture
def visit(project, site):
    def visit(price, views, *, track=False):
        # S2 never moves, so the first reading of the page is never dropped.
        site["/"] = f"<li><b>S1</b><i>{price}</i><u>{views}</u><li><b>S2</b><i>1</i><u>1</u>"
        fields = {"sku": "b", "price": "i", "views": {"css": "u", "track": track}}
        fields["clock"] = {"css": "li", "track": False}
        record = {"each": "li", "key": "sku", "fields": fields, "shared": "everything"}
        return thresher.run(project.source(site, pages={"all": {"record": record}})).run

    return visit


def as_of_each(project, name, field):
    own = f"source_id = (SELECT id FROM thresher_sources WHERE name = '{name}')"
    times = project.sql(f"SELECT published_at FROM thresher_publications WHERE {own} ORDER BY id")
    tables = (thresher.records(name, as_of=datetime.fromtimestamp(at, UTC)) for (at,) in times)
    return [sorted((row["sku"], row[field]) for row in table) for table in tables]


def test_old_quiet_versions_go_and_history_stands(project, each_database, visit, monkeypatch):
    monkeypatch.setattr(version_compaction, "_BATCH", 1)
    old = [visit(price, views) for views, price in enumerate([1, 1, 1, 1, 2, 2, 2])]
    age(100 * 86_400)
    recent = [visit(2, views) for views in (7, 8)]

    def story():
        return [
            (list(changes(name)), as_of_each(project, name, "price"), list(thresher.records(name)))
            for name in TABLES
        ]

    before = story()
    assert reports.gc(dry_run=True)["versions"] == reports.gc()["versions"] == 6
    assert story() == before
    for name in TABLES:
        views = [table[0][1] for table in as_of_each(project, name, "views")]
        assert views == list("000344678")
    assert reports.gc()["versions"] == 0
    for run in reversed(recent):
        decisions.rollback(run)
    assert [as_of_each(project, name, "views")[-1][0] for name in TABLES] == [("S1", "6")] * 2
    with pytest.raises(thresher.UsageError, match="gc has dropped"):
        decisions.rollback(old[-1])


def test_a_field_keeps_its_values_from_when_it_is_tracked(project, visit):
    for views in range(3):
        visit(1, views)
    visit(1, 2, track=True)
    for views in (3, 4, 5):
        visit(1, views)
    assert reports.gc("shop", keep_archive=0)["versions"] == 1
    assert as_of_each(project, "shop", "views")[3][0] == ("S1", "2")
