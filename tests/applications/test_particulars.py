"""What only one of the applications does, and what thresher should make of it."""

from dataclasses import replace
from datetime import datetime, timedelta

import pytest

import thresher
from applications.comparing import changes, published

from support.items import ITEMS, MAKERS, NEW_ITEM, ZONE

pytestmark = pytest.mark.services

on = pytest.mark.xdist_group

TOTAL = "total: {header: X-WP-Total}"


def assert_some_rows_and_all_right(path, table):
    rows = published(path)
    assert rows
    assert rows == {key: table[key] for key in rows}


@on("wordpress")
@pytest.mark.parametrize("paging", ["{header: link}", f"{{header: link, {TOTAL}}}"])
def test_a_list_sorted_by_a_column_with_ties_is_whole_or_partial(app, paging):
    edits = {"per_page=20": "per_page=20&orderby=modified", "{header: link}": paging}
    path = app.source("api", edits)

    summary = thresher.run(path)

    table = app.table("api")
    assert_some_rows_and_all_right(path, table)
    assert len(published(path)) == len(table) or summary.status == "partial"


@on("wordpress")
@pytest.mark.parametrize("total", ["", f", {TOTAL}"])
def test_numbered_pages_end_at_the_error_past_the_last(app, total):
    path = app.source("api", {"{header: link}": f"{{param: page, start: 1{total}}}"})

    summary = thresher.run(path)

    assert published(path) == app.table("api")
    assert (summary.status, list(thresher.dead_letters(path))) == ("ok", [])


@on("wordpress")
@pytest.mark.parametrize(
    "later",
    [
        pytest.param(timedelta(days=1), id="a day"),
        pytest.param(timedelta(hours=1), id="an hour"),
    ],
)
def test_a_watermark_finds_a_post_that_was_modified_later(app, later):
    watermark = "{field: modified, start: '2020-01-01T00:00:00Z', format: '%Y-%m-%dT%H:%M:%S'}"
    path = app.source(
        "api",
        {
            "per_page=20": "per_page=100&modified_after={watermark}",
            "pages:": f"watermark: {watermark}\npages:",
        },
    )
    thresher.run(path)
    assert published(path) == app.table("api")
    app.save(replace(NEW_ITEM, modified=max(item.modified for item in ITEMS) + later))

    summary = thresher.run(path)

    assert summary.status == "ok"
    assert published(path) == app.table("api")


@on("gitea")
@pytest.mark.parametrize(
    "success",
    [
        pytest.param("\n  success: a[data-url$=logout]", id="with success"),
        pytest.param("", id="without"),
    ],
)
def test_a_login_that_lapses_on_a_private_repository_is_renewed(app, success):
    path = app.source("issues", {"login:": f"login:{success}"})
    thresher.run(path)
    assert published(path) == app.table("issues")

    with app.proxy.before(10, app.sources[0].listing, app.end_sessions):
        summary = thresher.run(path)

    assert len(published(path)) == len(ITEMS)
    assert (summary.status, changes(path, summary)) == ("ok", [])


@on("gitea")
def test_the_user_who_signs_in_may_be_an_author(app, monkeypatch):
    monkeypatch.setenv("GITEA_USER", MAKERS[0])
    path = app.source("issues", {"user_name: workshop": 'user_name: "${GITEA_USER}"'})

    thresher.run(path)

    rows, table = published(path), app.table("issues")
    assert rows.keys() | {letter["key"] for letter in thresher.dead_letters(path)} == table.keys()
    assert {row["author"] for row in rows.values()} <= {*MAKERS}
    assert_some_rows_and_all_right(path, table)


@on("django")
def test_a_login_that_lapses_in_the_admin_is_renewed(app, collect):
    path, _ = collect("admin")

    with app.proxy.before(2, app.sources[0].listing, app.end_sessions):
        summary = thresher.run(path)

    assert len(app.sql("SELECT * FROM django_session")) == 1
    assert published(path) == app.table("admin")
    assert (summary.status, changes(path, summary)) == ("ok", [])


@on("django")
@pytest.mark.parametrize(
    "hour",
    [
        pytest.param(15, id="3 p.m."),
        pytest.param(12, id="noon"),
        pytest.param(0, id="midnight"),
    ],
)
def test_a_time_on_the_hour_is_read(app, hour):
    app.save(replace(NEW_ITEM, added=datetime(2026, 5, 23, hour, tzinfo=ZONE)))
    path = app.source("admin")

    thresher.run(path)

    assert published(path).keys() >= {item.id for item in ITEMS}
    assert [letter["value"] for letter in thresher.dead_letters(path)] == []
    assert published(path) == app.table("admin")


@on("strawberry")
def test_a_value_that_failed_beside_other_data_is_kept(app, collect):
    path, _ = collect("products")
    failing = [item.id for item in ITEMS if item.note][:3]
    app.fail_notes(*failing)

    summary = thresher.run(path)

    assert published(path).keys() == app.table("products").keys()
    assert changes(path, summary) == []
    assert summary.status == "partial"
    assert any(thresher.dead_letters(path))


@on("react_window")
@pytest.mark.parametrize("page", ["/", "/?reuse"], ids=["replaced", "reused"])
@pytest.mark.parametrize("scroll", ["scroll: true", ""], ids=["scroll", "no scroll"])
def test_the_rows_that_a_virtual_list_draws_are_all_collected(app, page, scroll):
    path = app.source("rows", {"site.example/": f"site.example{page}", "scroll: true": scroll})

    summary = thresher.run(path)

    assert (published(path), summary.status) == (app.table("rows"), "ok")
