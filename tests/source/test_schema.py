import json
from importlib.resources import files
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from thresher.source.schema import json_schema

DOCS = Path(__file__).parents[2] / "docs"
DEMOS = [path.read_text("utf-8") for path in (files("thresher.demo") / "sources").iterdir()]
SCHEMA = json_schema()
START = "start: https://shop.example/\n"


def faults(text):
    data = json.loads(json.dumps(YAML(typ="safe").load(text), default=str))
    return [error.message for error in Draft202012Validator(SCHEMA).iter_errors(data)]


def test_the_committed_schema_is_current():
    Draft202012Validator.check_schema(SCHEMA)
    committed = json.loads((DOCS / "source.schema.json").read_bytes())
    assert committed == SCHEMA, "run: python -m thresher.source.schema > docs/source.schema.json"


@pytest.mark.parametrize("text", DEMOS, ids=lambda text: text[:20])
def test_the_demos_sources_load_and_fit_the_schema(load, text):
    assert not load(text).warnings
    assert not faults(text)


@pytest.mark.parametrize(
    "text",
    [
        START,
        "pages: {a: {}}",
        "start: []\npages: {a: {}}",
        START + "pages: {}",
        START + "pages: {a: {folow: a}}",
        START + "pages: {a: {gone_if: true}}",
        START + "pages: {a: {record: {key: x}}}",
        START + "pages: {a: {record: {fields: {x: {css: p, type: float}}}}}",
        START + "pages: {a: {record: {fields: {x: {first: [{cs: p}]}}}}}",
        START + "pages: {a: {}}\nfetch: {concurrency: 0}",
    ],
)
def test_the_schema_refuses_what_loading_refuses(refusal, text):
    assert refusal(text)
    assert faults(text)
