"""The manual has each setting and public name of the product, and no other."""

import inspect
import re

import thresher
from thresher import settings

from support import manual
from support.manual import PAGES, ROOT

SETTING = r"THRESHER_[A-Z0-9_]*"


def settings_in_the_product():
    return settings.names()


def test_the_page_of_settings_has_exactly_those_that_are_read():
    listed = {name for row in manual.rows("docs/reference/settings.md") for name in row[0]}
    assert {name for name in listed if name.startswith("THRESHER_")} == settings_in_the_product()


def test_no_page_names_another_setting():
    text = "".join((ROOT / page).read_text(encoding="utf-8") for page in PAGES)
    named = {name for name in re.findall(SETTING, text) if not name.endswith("_")}
    assert named - {*manual.spans("docs/reference/settings.md")} == {
        "THRESHER_MIRROR_KEY"
    }  # an example's


def test_every_public_name_is_documented():
    spans = manual.spans("docs/reference/python.md")
    named = {re.match(r"(?:await )?(\w*)", span)[1] for span in spans}
    assert set(thresher.__all__) - named == set()


def test_each_function_is_documented_with_its_real_parameters():
    spans = manual.spans("docs/reference/python.md#functions")
    calls = [re.fullmatch(r"(\w+)\((.*)\)", span) for span in spans]
    written = {call[1]: re.findall(r"\w+", call[2]) for call in calls if call}
    real = {
        name: [
            one for one in inspect.signature(thing).parameters if one != "home" and one[0] != "_"
        ]
        for name in thresher.__all__
        if inspect.isfunction(thing := getattr(thresher, name))
    }
    assert real.pop("arun") == real["run"]
    assert written == real


def test_each_function_that_a_sentence_names_is_public():
    spans = [span for page in PAGES for span in manual.spans(page)]
    named = {found[1] for span in spans if (found := re.match(r"thresher\.([a-z_]+)\(", span))}
    assert named
    assert named <= set(thresher.__all__)
