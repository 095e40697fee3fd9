from contextlib import suppress
from datetime import UTC, date, datetime

import pytest
from babel.dates import format_date
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from thresher.extract.dates.parser import read_date, read_datetime
from thresher.model.errors import Unreadable

NOW = datetime(2026, 3, 31, 23, 30, tzinfo=UTC)
BERLIN = {"timezone": "Europe/Berlin"}


def read(reader, text, locale=None, timezone=None, format=None):
    return reader(text, locale=locale, timezone=timezone, format=format, now=NOW)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("2026-03-04T10:00:00.5+02:00", BERLIN, "2026-03-04 08:00:00.5"),
        ("2026-03-04 10:00", BERLIN, "2026-03-04 09:00"),
        ("2026-03-04 10:00:00 -0500", {}, "2026-03-04 15:00"),
        ("20260304T100000Z", {}, "2026-03-04 10:00"),
        ("2026-03-04", BERLIN, "2026-03-03 23:00"),
        ("Wed, 04 Mar 2026 10:00:00 CST", {"locale": "es"}, "2026-03-04 16:00"),
        ("4 Mar 26 10:00 -0130", {}, "2026-03-04 11:30"),
        ("Wed Mar 04 10:00:00 +0000 2026", {}, "2026-03-04 10:00"),
        ("Published on March 4th, 2026 at 3:05 p.m. ET", {}, "2026-03-04 20:05"),
        ("Sept. 4, 2026 12am", {}, "2026-09-04 00:00"),
        ("4 March 2026 10:00 GMT+5:30", {}, "2026-03-04 04:30"),
        ("4 March 2026 10:00 CST", {"timezone": "Asia/Shanghai"}, "2026-03-04 02:00"),
        ("4. März 2026 um 15:05 Uhr", {"locale": "de", **BERLIN}, "2026-03-04 14:05"),
        ("25.10.2026 02:30 CET", BERLIN, "2026-10-25 01:30"),
        ("1er mars 2026 à 15h05", {"locale": "fr"}, "2026-03-01 15:05"),
        ("mar, 3 mar 2026", {"locale": "es"}, "2026-03-03"),
        ("2026年3月4日 午後3時5分", {"locale": "ja"}, "2026-03-04 15:05"),
        ("ɣetrɔ ga 3:05 3/14/26", {"locale": "ee"}, "2026-03-14 15:05"),
        ("14-03-2026, बेलासे नि 3:05", {"locale": "brx"}, "2026-03-14 15:05"),
        ("03/04/2026", {"locale": "en-US"}, "2026-03-04"),
        ("03/04/99", {"locale": "en-GB"}, "1999-04-03"),
        ("25/12/2026", {}, "2026-12-25"),
        ("04-Mar-26", {}, "2026-03-04"),
        ("04/04/2026", {}, "2026-04-04"),
        ("2 hours ago", {}, "2026-03-31 21:30"),
        ("Updated an hour ago", {"locale": "de"}, "2026-03-31 22:30"),
        ("72h ago", BERLIN, "2026-03-28 23:30"),
        ("1 month ago", {}, "2026-02-28 23:30"),
        ("in 2 days", {}, "2026-04-02 23:30"),
        ("just now", {}, "2026-03-31 23:30"),
        ("yesterday", {}, "2026-03-30"),
        ("vor 3 Tagen", {"locale": "de"}, "2026-03-28 23:30"),
        ("Gestern, 15:00", {"locale": "de", **BERLIN}, "2026-03-31 13:00"),
        ("avant-hier", {"locale": "fr"}, "2026-03-29"),
        ("3時間前", {"locale": "ja"}, "2026-03-31 20:30"),
        ("03/04/2026", {"format": "%d/%m/%Y", "locale": "en-US"}, "2026-04-03"),
        ("Mai 2026", {"format": "%B %Y", "locale": "de"}, "2026-05-01"),
        ("2026-03-04 3:05 PM +01:00", {"format": "%F %I:%M %p %z"}, "2026-03-04 14:05"),
        ("2026-03-04 3:05 PM", {"format": "%F %H:%M %p"}, "2026-03-04 15:05"),
        ("1772618400", {"format": "unix", **BERLIN}, "2026-03-04 10:00"),
        ("1772618400123", {"format": "unix_ms"}, "2026-03-04 10:00:00.123"),
    ],
)
def test_moments(text, options, expected):
    moment = read(read_datetime, text, **options)
    assert moment.tzinfo is UTC
    assert moment.replace(tzinfo=None) == datetime.fromisoformat(expected)


def test_a_date_is_the_sites_own_day():
    assert read(read_date, "2026-03-04T23:30:00-08:00") == date(2026, 3, 4)
    assert read(read_date, "today", **BERLIN) == date(2026, 4, 1)
    assert read(read_date, "2026-10-25 02:30", **BERLIN) == date(2026, 10, 25)


@pytest.mark.parametrize(
    ("reason", "options", "texts"),
    [
        ("ambiguous.*set `locale`", {}, ["03/04/2026", "25/12/26"]),
        ("ambiguous", {"locale": "en-CA"}, ["03/04/2026"]),
        ("locale's order", {"locale": "en-US"}, ["25/12/2026"]),
        ("no such date", {}, ["2026-02-30", "31/31/2026", "4 May 2026 25:00", "9999 years ago"]),
        ("known form", {}, ["", "March 4", "March 2026", "1772618400", "4. März 2026"]),
        ("known form", {}, ["4-6 March 2026", "2026-03-04 to 2026-03-06", "4 March 2026 BC"]),
        ("known form", {}, ["4 March 2026 10:00-12:00", "2026-03-04 10:00-12:00"]),
        ("known form", {}, ["4 March 2026 10:00:00 - 12:00:00", "4 March 2026 10:00 XYZ"]),
        ("known form", {}, ["the day before yesterday", "1.5 hours ago", "30+ days ago"]),
        ("known form", {}, ["March 4 10:30", "March 10-12", "10-12 March", "March 10 - 12"]),
        ("known form", {}, ["March 10 at 12", "4 March at 10", "March 10, 12", "10, 12 March"]),
        ("weekday", {}, ["Monday, 4 March 2026"]),
        ("set `timezone`", {}, ["4 March 2026 10:00 IST"]),
        ("clocks changed", BERLIN, ["2026-10-25 02:30", "2026-03-29 02:30"]),
        ("another calendar", {"locale": "th"}, ["4/3/2569", "4/3/69", "4 มี.ค. 69"]),
        ("more than one day", {"locale": "hi"}, ["कल"]),
        ("does not fit", {"format": "%d/%m/%Y"}, ["2026-03-04"]),
        ("no year", {"format": "%d/%m"}, ["03/04"]),
        ("directive", {"format": "%c"}, ["03/04"]),
        ("in seconds", {"format": "unix_ms"}, ["1772618400"]),
        ("no such date", {"format": "unix"}, ["1772618400123"]),
        ("zone is unknown", {"timezone": "Europe"}, ["2026-03-04"]),
        ("too long", {}, ["1 " * 5_000_000]),
    ],
)
def test_doubtful_text_is_refused(reason, options, texts):
    for text in texts:
        with pytest.raises(Unreadable, match=reason):
            read(read_datetime, text, **options)


@pytest.mark.parametrize(
    "locale",
    [
        "en-US",
        "en-GB",
        "de",
        "fr",
        "es",
        "pt-BR",
        "it",
        "nl",
        "pl",
        "cs",
        "ru",
        "tr",
        "sv",
        "fi",
        "hu",
        "ja",
        "zh",
        "ko",
        "ar",
        "hi",
        "vi",
    ],
)
def test_what_a_locale_writes_is_read_back(locale):
    for day in (date(2026, month, month + 2) for month in range(1, 13)):
        for width in ("short", "medium", "long", "full"):
            text = format_date(day, width, locale=locale.replace("-", "_"))
            assert read(read_date, text, locale) == day, text


PIECES = [*"0139 ./-:+TZ年", "2026", "12", "0001-01-01", "9999-12-31", "23:59", "mar", "pm", "ago"]
PIECES += ["days", "today", " CET", "Mon"]


@seed(1)
@settings(max_examples=400, deadline=None, database=None)
@given(
    text=st.text() | st.lists(st.sampled_from(PIECES), max_size=8).map("".join),
    locale=st.sampled_from([None, "en-US", "es", "ja", "no such"]),
    timezone=st.sampled_from([None, "Asia/Tokyo", "America/New_York"]),
    format=st.sampled_from([None, None, None, "unix", "unix_ms", "%Y", "%d %b %Y %z", "%"]),
)
def test_only_unreadable_is_raised(text, locale, timezone, format):
    with suppress(Unreadable):
        read(read_date, text, locale, timezone, format)
    with suppress(Unreadable):
        assert read(read_datetime, text, locale, timezone, format).tzinfo is UTC
