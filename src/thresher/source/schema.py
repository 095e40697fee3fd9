"""The JSON Schema of a source, for editors."""

import ast
import inspect
import json
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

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
    """Return the JSON Schema of a source."""
    schema = Spec.model_json_schema(schema_generator=_ForEditors)
    return {
        "$schema": _ForEditors.schema_dialect,
        **schema,
        "title": "thresher source",
        "anyOf": [
            {"required": [key], "properties": {key: {"minItems": 1}}}
            for key in ("start", "sitemaps", "feeds")
        ],
    }


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=1))
