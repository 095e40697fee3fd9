import json
import time
from datetime import UTC, datetime, timedelta
from urllib.parse import unquote
from zoneinfo import ZoneInfo

import pytest

import thresher
from thresher.source import validation

from support.site import Reply

CLOCK = "%Y-%m-%dT%H:%M:%S"
NEW_YORK, TOKYO = "America/New_York", "Asia/Tokyo"
NOON = "2020-06-01T12:00:00Z"


class Api:
    """It gives the values that a test sets, whatever it is asked for."""

    def __init__(self, project, site):
        self._project, self._site = project, site

    def source(self, type, format=None, timezone=None, *, key="id", field="at", fields=None):
        own = {"id": {"json": "id"}, "at": {"json": "at", "type": type}}
        record = {"each": {"json": "@"}, "fields": own | (fields or {})}
        self.path = self._project.source(
            self._site,
            start=f"{self._site.url}/api?after={{watermark}}",
            watermark={"field": field, "start": "0"} | ({"format": format} if format else {}),
            pages={"api": {"record": record | ({"key": key} if key else {})}},
            **({"timezone": timezone} if timezone else {}),
        )
        return self.path

    def give(self, *values):
        self._site["/api"] = Reply(json.dumps([{"id": str(at), "at": at} for at in values]))
        return thresher.run(self.path)

    def asked(self):
        """The mark that the next run sends."""
        self.give()
        return unquote(self._site.paths[-1].partition("=")[2])

    def store_as_release_0_1(self, value, format=None):
        mark = json.dumps([{"field": "at", "start": "0", "format": format}, value])
        escaped = mark.replace(":", "\\:")
        self._project.sql(f"UPDATE thresher_publications SET watermark = '{escaped}'")


@pytest.fixture
def api(project, site):
    return Api(project, site)


@pytest.mark.parametrize(
    ("type", "format", "zone", "value", "sent"),
    [
        ("datetime", CLOCK, NEW_YORK, NOON, "2020-06-01T08:00:00"),
        ("datetime", CLOCK, TOKYO, NOON, "2020-06-01T21:00:00"),
        ("datetime", CLOCK, None, NOON, "2020-06-01T12:00:00"),
        ("datetime", "%Y-%m-%d", NEW_YORK, "2020-06-01T02:00:00Z", "2020-05-31"),
        ("datetime", f"{CLOCK}Z", TOKYO, NOON, NOON),
        ("datetime", f"{CLOCK}%z", TOKYO, NOON, "2020-06-01T12:00:00+0000"),
        ("datetime", "%d %b %Y %H:%M GMT", TOKYO, NOON, "01 Jun 2020 12:00 GMT"),
        ("datetime", None, TOKYO, NOON, NOON),
        ("datetime", "unix", TOKYO, NOON, "1591012800"),
        # Half past one comes twice.
        ("datetime", CLOCK, NEW_YORK, "2020-11-01T05:30:00Z", "2020-11-01T00:30:00"),
        ("datetime", CLOCK, NEW_YORK, "2020-11-01T06:30:00Z", "2020-11-01T00:30:00"),
        ("datetime", CLOCK, NEW_YORK, "2020-11-01T07:00:00Z", "2020-11-01T02:00:00"),
        ("date", "unix", TOKYO, "2020-06-01", "1590937200"),
        ("date", "unix_ms", None, "2020-06-01", "1590969600000"),
        ("date", f"{CLOCK}Z", TOKYO, "2020-06-01", "2020-05-31T15:00:00Z"),
        ("date", "%d.%m.%Y", NEW_YORK, "2020-06-01", "01.06.2020"),
    ],
)
def test_a_mark_is_written_in_the_zone_that_the_site_reads(api, type, format, zone, value, sent):
    api.source(type, format, zone)
    api.give(value)
    assert api.asked() == sent


@pytest.mark.parametrize(
    ("type", "format", "values", "sent"),
    [
        ("datetime", None, (NOON, "2962-01-01T00:00:00Z"), NOON),
        ("date", None, ("2020-06-01", "9999-12-31"), "2020-06-01"),
        ("date", None, ("2962-01-01",), "0"),
        ("integer", "unix", (1591012800, 99_000_000_000), "1591012800"),
        ("integer", "unix_ms", (1591012800000, 99_000_000_000_000), "1591012800000"),
        ("decimal", "unix", (1591012800.5, 99_000_000_000), "1591012800.5"),
        ("integer", None, (9, 10, 99_000_000_000_000), "99000000000000"),
    ],
)
def test_a_time_that_has_not_come_is_no_mark(api, type, format, values, sent):
    api.source(type, format)
    api.give(*values)
    assert api.asked() == sent


def test_today_is_the_day_in_the_sources_zone(api):
    zone = ZoneInfo("Pacific/Kiritimati")
    today = datetime.now(zone).date()
    api.source("date", None, zone.key)
    api.give(str(today), str(today + timedelta(days=2)))
    assert api.asked() == str(today)


def test_an_edit_during_the_run_does_not_move_the_mark(api, site):
    def edited_just_now(request):
        now = datetime.fromtimestamp(time.time() + 0.002, UTC).isoformat()
        return Reply(json.dumps([{"id": 1, "at": NOON}, {"id": 2, "at": now}]))

    site["/api"] = edited_just_now
    assert thresher.run(api.source("datetime")).records.created == 2
    assert api.asked() == NOON


@pytest.mark.parametrize(
    ("type", "format", "zone", "stands"),
    [
        ("datetime", CLOCK, NEW_YORK, False),
        ("date", "unix", TOKYO, False),
        ("datetime", CLOCK, None, True),
        ("datetime", CLOCK, "UTC", True),
        ("datetime", f"{CLOCK}Z", NEW_YORK, True),
        ("datetime", "unix", NEW_YORK, True),
        ("datetime", None, NEW_YORK, True),
        ("date", "%Y-%m-%d", NEW_YORK, True),
        ("integer", "unix", NEW_YORK, True),
    ],
)
def test_an_old_mark_stands_unless_its_zone_was_wrong(api, type, format, zone, stands):
    api.source(type, format, zone)
    api.give({"datetime": NOON, "date": "2020-06-01", "integer": 7}[type])
    api.store_as_release_0_1("old", format)
    assert api.asked() == ("old" if stands else "0")


def test_a_home_that_is_stuck_starts_again(api):
    api.source("datetime")
    api.give(NOON, "2962-01-01T00:00:00Z")
    api.store_as_release_0_1("2962-01-01T00:00:00Z")
    assert [api.asked(), api.asked()] == ["0", NOON]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({}, '"9" comes after "10".* Give it `type: integer`'),
        ({"type": "url"}, "`type: url`, which has no order.* Name a field"),
        ({"type": "boolean"}, "has no order"),
        ({"type": "json"}, "has no order"),
        ({"type": "integer", "many": True}, "holds several values.* Name a field"),
    ],
)
def test_a_field_with_no_order_is_refused(api, rule, said):
    with pytest.raises(thresher.SourceError, match=said):
        thresher.load(api.source("text", fields={"at": {"json": "at"} | rule}))


@pytest.fixture
def as_release_0_1(api, monkeypatch):
    """Publishes rows under a watermark on text, and leaves a second run held."""

    def store(key):
        with monkeypatch.context() as patch:
            patch.setattr(validation, "watermark_order_errors", lambda source: ())
            api.source("text", key=key)
            api.give(9, 10)
            api.store_as_release_0_1("9")
            thresher.quarantine("shop")
            held = api.give(11)
            thresher.quarantine("shop", False)
        return held.run

    return store


@pytest.mark.parametrize("decision", ["publish", "discard"])
def test_what_was_stored_under_such_a_source_still_opens(
    project, site, api, as_release_0_1, decision
):
    held = as_release_0_1("id")
    assert "could stick" in project.cli("run", api.path, code=2).stderr
    for source in ("shop", api.path):
        assert "10" in project.cli("export", source).stdout
        assert "11" in project.cli("export", source, "--staged").stdout
        assert "10" in project.cli("changes", source).stdout
        assert "/api" in project.cli("trace", "--source", source, "--record", "10").stdout
        project.cli("trace", "--source", source, f"{site.url}/api?after=0")
        project.cli("status", source)
        project.cli("runs", source)
    project.cli(decision, held)
    assert len(list(thresher.records("shop"))) == 2 + (decision == "publish")


def test_a_stored_copy_of_such_a_source_asks_for_everything(site, api, as_release_0_1):
    as_release_0_1("id")
    api.path.unlink()
    assert thresher.run("shop").published
    assert site.paths[-1] == "/api?after=0"


def test_a_type_mends_it_though_old_rows_stay_text(api, as_release_0_1):
    as_release_0_1("id")
    api.source("integer")
    api.give(10, 11)
    assert (api.asked(), len(list(thresher.records("shop")))) == ("11", 3)


@pytest.mark.parametrize("key", ["at", None])
def test_a_second_field_mends_it_for_a_key(api, as_release_0_1, key):
    as_release_0_1(key)
    with pytest.raises(thresher.SourceError, match="Add a field that reads the same value"):
        thresher.load(api.path)
    number = {"json": "at", "type": "integer", "track": False}
    api.source("text", key=key, field="number", fields={"number": number})
    api.give(9, 10)
    assert (api.asked(), len(list(thresher.records("shop")))) == ("10", 2)
