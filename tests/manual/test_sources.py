"""Every source in the manual loads, and the manual has the keys that a source has."""

import json
import re
import shutil
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

import thresher
from thresher.source.schema import json_schema

from support import manual
from support.manual import PAGES, ROOT

SCHEMA = json_schema()
SECTIONS = {"Top": SCHEMA, **SCHEMA["$defs"]}
FINDERS = ["docs/reference/finders.md#finders"]

# Where the keys of each section of a source are explained.
PLACES = {
    "Top": ["docs/reference/sources.md#top-level"],
    "Start": ["docs/reference/sources.md#requests"],
    "Fetch": ["docs/reference/sources.md#fetch"],
    "PageKind": ["docs/reference/sources.md#kinds-of-page"],
    "Record": ["docs/reference/sources.md#records"],
    "Limits": ["docs/reference/sources.md#top-level"],
    "FieldFinder": FINDERS,
    "Field": [*FINDERS, "docs/reference/finders.md#types", "docs/reference/finders.md#rules"],
    "Each": [*FINDERS, "docs/reference/sources.md#records"],
    "LinkRequest": ["docs/reference/sources.md#requests"],
    "Follow": [*FINDERS, "docs/guides/requests.md#describe-the-request"],
    "Join": [*FINDERS, "docs/guides/listings.md#join-a-row-to-its-own-page"],
    "Sign": [*FINDERS, "docs/reference/finders.md#verdicts"],
    "Browser": ["docs/guides/javascript.md#set-up-a-browser"],
    "Step": ["docs/guides/javascript.md#take-steps-before-a-page-is-read"],
    "Scroll": ["docs/guides/javascript.md#take-steps-before-a-page-is-read"],
    "StoredToken": ["docs/guides/login.md#sign-in-with-a-browser"],
    "Click": ["docs/guides/javascript.md#load-more-rows"],
    "Repeat": ["docs/guides/javascript.md#load-more-rows"],
    "Tls": ["docs/guides/login.md#use-a-private-authority-or-a-client-certificate"],
    "Checks": ["docs/guides/failures.md#tune-the-checks"],
    "Entries": ["docs/guides/feeds.md#choose-feeds-and-entries"],
    "Index": ["docs/guides/feeds.md#follow-a-sitemap"],
    "Login": ["docs/guides/login.md#describe-the-login-form"],
    "OAuth2": ["docs/guides/json-api.md#authenticate"],
    "Paginate": ["docs/guides/json-api.md#page-through-the-results"],
    "Finder": FINDERS,
    "Total": [
        *FINDERS,
        "docs/reference/finders.md#rules",
        "docs/guides/json-api.md#page-through-the-results",
    ],
    "Watermark": ["docs/guides/json-api.md#fetch-only-what-is-new"],
    "Revisit": ["docs/guides/schedules.md#revisit-pages-only-when-they-are-due"],
    "Schedule": ["docs/guides/schedules.md#write-a-schedule"],
    "Scrapfly": ["docs/guides/blocked.md#use-a-paid-provider"],
    "Share": ["docs/guides/shared-tables.md#set-the-priority-and-the-match"],
}


def keys_of(section):
    return set(SECTIONS[section]["properties"])


def words_in(places):
    spans = [span for place in places for span in manual.spans(place)]
    return {word for span in spans for word in re.findall(r"^\w+$|\w+(?=:)|(?<=: )\w+", span)}


@pytest.mark.parametrize("section", SECTIONS)
def test_each_key_is_explained_with_its_section(section):
    assert keys_of(section) - words_in(PLACES[section]) == set()


def test_each_choice_is_in_the_manual():
    rules = [rule for section in SECTIONS.values() for rule in section["properties"].values()]
    rules += [one for rule in rules for one in (*rule.get("anyOf", ()), rule.get("items", {}))]
    assert {choice for rule in rules for choice in rule.get("enum", ())} - words_in(PAGES) == set()


@pytest.mark.parametrize("place", sorted({one for places in PLACES.values() for one in places}))
def test_a_table_of_keys_has_only_real_ones(place):
    """Some tables also have the keys that the section goes under, or is used with."""
    sections = [name for name, places in PLACES.items() if place in places]
    real = set().union(*map(keys_of, (*sections, "PageKind", "Record", "Each")))
    listed = {key for row in manual.rows(place, header="Key|Rule|Under") for key in row[0]}
    assert {key.partition(":")[0] for key in listed} - real == set()


def made_whole(part):
    """A fragment goes where its keys belong, in the least source that can hold it."""
    keys, record = set(part), {"key": "id", "each": {"json": "rows"}, "fields": {"id": "b"}}
    if "extends" in keys:
        return part | {"extends": "base.yaml"}
    if keys <= keys_of("Top"):
        pages = part.get("pages", {"any": {"record": record}})
        return {"start": {"url": "https://a.example/", "page": next(iter(pages))}} | {
            "pages": pages,
            **part,
        }
    if keys == {"fields"} or (keys <= keys_of("Record") and not keys <= keys_of("PageKind")):
        return made_whole(
            {"record": record | {"key": next(iter(part.get("fields", ["id"])))} | part}
        )
    if keys <= keys_of("PageKind"):
        return made_whole({"pages": {"any": {"record": record} | part}})
    return made_whole({"pages": part})


def fragments(block):
    """A block whose lines all have one key shows several ways to write it."""
    lines = block.text.splitlines()
    return lines if len({line.partition(":")[0] for line in lines}) == 1 else [block.text]


def check(text):
    source = made_whole(YAML(typ="safe").load(text))
    Path("source.yaml").write_text(json.dumps(source))
    Draft202012Validator(SCHEMA).validate(source)
    assert not thresher.load("source.yaml").warnings


@pytest.fixture
def files_beside(project):
    shutil.copy(ROOT / "examples/postcode-search/postcodes.csv", ".")
    Path("base.yaml").write_text(manual.blocks("yaml", "docs/guides/extends.md#")[0].text)
    shutil.copy(ROOT / "examples/orders/hooks.py", ".")
    Path("shop_parser.py").write_text(
        manual.only("python", "docs/reference/python.md#write-a-parser")
    )


@pytest.mark.parametrize("block", manual.blocks("yaml"), ids=str)
def test_a_source_or_a_part_of_one_loads_and_fits_the_schema(files_beside, block):
    for text in fragments(block):
        is_one_field = text.startswith(" ")
        check(f"fields:\n  id: b\n  {text.strip()}" if is_one_field else text)


def test_the_settings_of_fetch_that_sentences_show_load(files_beside):
    shown = [span for page in PAGES for span in manual.spans(page) if span.startswith("fetch: {")]
    assert shown
    for text in shown:
        check(text)
