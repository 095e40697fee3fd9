"""The JSON Schema of a source, for editors."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from thresher.source.spec import Spec


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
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
