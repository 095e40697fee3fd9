"""The JSON Schema of a source, for editors."""

import ast
import inspect
import json
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from thresher.source.merging import INHERITED
from thresher.source.spec import Spec
from thresher.source.values import Section


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        made, section = super().model_schema(schema), schema["cls"]
        texts = {k: v for base in reversed(section.__mro__) for k, v in _help_texts(base).items()}
        for name, field in section.model_fields.items():
            if name in texts:
                made["properties"][field.alias or name]["description"] = texts[name]
        return made


def _help_texts(section: type) -> dict[str, str]:
    """Return the docstring under each key. pydantic would read them slowly at every start."""
    if not issubclass(section, Section):
        return {}
    [definition] = ast.parse(inspect.getsource(section)).body
    texts = {}
    for pair in pairwise(getattr(definition, "body", ())):
        match pair:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                texts[name] = inspect.cleandoc(text)
    return texts


def json_schema() -> dict[str, Any]:
    """Return the JSON Schema of a source. A file that extends another may have any part of one."""
    whole = Spec.model_json_schema(schema_generator=_ForEditors)
    sections, partial = whole.pop("$defs"), _partial(whole)
    starts = [
        {"required": [key], "properties": {key: {"minItems": 1}}}
        for key in ("start", "sitemaps", "feeds")
    ]
    return {
        "$schema": _ForEditors.schema_dialect,
        "$defs": sections,
        **partial,
        "title": "thresher source",
        "if": {"required": ["extends"]},
        "then": {"$defs": {name: _partial(section) for name, section in sections.items()}},
        "else": {"properties": whole["properties"], "required": whole["required"], "anyOf": starts},
    }


def _partial(schema: dict[str, Any]) -> dict[str, Any]:
    """Return a schema in which no key is required, any may be null, and a list may have `...`."""
    made = {key: rule for key, rule in schema.items() if key not in ("required", "minProperties")}
    if "$ref" in made:
        made["$ref"] = made["$ref"].replace("#/", "#/then/")
    for key in made.keys() & {"anyOf", "oneOf"}:
        made[key] = [_partial(form) for form in made[key]]
    for key in made.keys() & {"properties", "patternProperties"}:
        made[key] = {name: _or(rule, {"type": "null"}) for name, rule in made[key].items()}
    if isinstance(made.get("additionalProperties"), dict):
        made["additionalProperties"] = _or(made["additionalProperties"], {"type": "null"})
    if "items" in made:
        made["items"] = _or(made["items"], {"const": INHERITED})
    return made


def _or(schema: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    made = _partial(schema)
    notes: dict[str, Any] = {
        key: made.pop(key) for key in ("description", "default") if key in made
    }
    forms = made["anyOf"] if list(made) == ["anyOf"] else [made]
    return {"anyOf": forms if other in forms else [*forms, other], **notes}


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
