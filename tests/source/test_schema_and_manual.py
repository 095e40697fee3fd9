import json
import re
from importlib.resources import files
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

import thresher
from thresher.source.schema import json_schema

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = "".join((DOCS / name).read_text(encoding="utf-8") for name in ("sources.md", "values.md"))
EXAMPLES = [text for text in re.findall(r"```yaml\n(.*?)```", MANUAL, re.S) if "\npages:" in text]
DEMOS = [path.read_text("utf-8") for path in (files("thresher.demo") / "sources").iterdir()]
WHOLE_MANUAL = "".join(page.read_text(encoding="utf-8") for page in DOCS.rglob("*.md"))
SCHEMA = json_schema()
START = "start: https://shop.example/\n"


def faults(text):
    data = json.loads(json.dumps(YAML(typ="safe").load(text), default=str))
    return [error.message for error in Draft202012Validator(SCHEMA).iter_errors(data)]


def test_the_committed_schema_is_current():
    Draft202012Validator.check_schema(SCHEMA)
    committed = json.loads((DOCS / "source.schema.json").read_bytes())
    assert committed == SCHEMA, "run: python -m thresher.source.schema > docs/source.schema.json"


@pytest.mark.parametrize("text", DEMOS + EXAMPLES, ids=lambda text: text[:20])
def test_whole_examples_load_and_fit_the_schema(load, tmp_path, text):
    code = re.search(r"```python\n(# shop_parser\.py\n.*?)```", MANUAL, re.S)
    (tmp_path / "shop_parser.py").write_text(code[1])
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


def test_every_key_and_choice_is_in_the_manual():
    words = set()
    for section in (SCHEMA, *SCHEMA["$defs"].values()):
        for key, rule in section["properties"].items():
            words.add(key)
            words.update(*(one.get("enum", ()) for one in (rule, *rule.get("anyOf", ()))))
    assert sorted(word for word in words if not re.search(rf"`{word}[`:]", WHOLE_MANUAL)) == []


def test_the_manuals_parser_works(load, tmp_path):
    code = re.search(r"```python\n(# shop_parser\.py\n.*?)```", MANUAL, re.S)
    (tmp_path / "shop_parser.py").write_text(code[1])
    source = load(next(text for text in EXAMPLES if "parser:" in text))
    page = thresher.parse(source, "<h1>Flour</h1><li>R1 | 2.50</li><a rel=next href=/2>")
    assert (len(page.records), len(page.links), page.dead) == (1, 1, [])
