"""Each source of each application gives what its database holds, as that changes."""

import pytest

import applications
import thresher
from applications.comparing import changes, differences, published

from support.items import ITEMS, NEW_ITEM, edited

pytestmark = pytest.mark.services


def each_source():
    cases = [
        pytest.param(
            source,
            id=f"{name}-{source.name}",
            marks=pytest.mark.xdist_group(name),
        )
        for name, application in applications.every().items()
        for source in application.sources
    ]
    return pytest.mark.parametrize("source", cases)


def assert_the_next_run_catches_up(path, table):
    before = published(path)
    summary = thresher.run(path)
    assert published(path) == table
    assert changes(path, summary) == differences(before, table)
    assert summary.status == "ok"


@each_source()
def test_a_first_run_gives_every_value(app, source, collect):
    path, first = collect(source.name)
    table = app.table(source.name)

    assert sorted(table) == [item.id for item in ITEMS]
    assert first.published, first
    assert list(thresher.dead_letters(path)) == []
    assert published(path) == table
    assert changes(path, first) == differences({}, table)
    assert first.status == "ok"


@each_source()
def test_changes_between_runs_are_published(app, source, collect):
    path, _ = collect(source.name)
    before = app.table(source.name)
    app.save(edited(110), edited(250), NEW_ITEM)
    app.remove(200)
    after = app.table(source.name)

    made = [change for _, change, _ in differences(before, after)]
    assert made == ["updated", "removed", "updated", "created"]
    assert_the_next_run_catches_up(path, after)


@each_source()
def test_items_saved_during_a_run_are_published_by_the_next(app, source, collect):
    path, _ = collect(source.name)
    before = app.table(source.name)
    read, *_, unread = before

    def save():
        app.save(edited(read), edited(unread), NEW_ITEM)

    with app.proxy.before(2, source.listing, save):
        during = thresher.run(path)
    after = app.table(source.name)

    assert changes(path, during) == differences(before, published(path))
    assert {key for key, _, _ in differences(published(path), after)} <= {read, NEW_ITEM.id}
    assert after[unread] != before[unread]
    assert_the_next_run_catches_up(path, after)


@each_source()
def test_an_item_removed_during_a_run_takes_no_other_with_it(app, source, collect):
    path, _ = collect(source.name)
    before = app.table(source.name)
    read = next(iter(before))

    with app.proxy.before(2, source.listing, lambda: app.remove(read)):
        during = thresher.run(path)
    after = app.table(source.name)

    assert before.keys() - after.keys() == {read}
    assert changes(path, during) == differences(before, published(path))
    wrong = {key for key, _, _ in differences(published(path), after)}
    assert_the_next_run_catches_up(path, after)
    assert wrong <= {read}
