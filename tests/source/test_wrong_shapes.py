"""A value of the wrong shape, at any key of the schema, gives a message and never a traceback."""

import json
import random
from contextlib import suppress

import thresher
from thresher.source.schema import json_schema

SCHEMA = json_schema()
VALID = {"start": "https://shop.example/", "pages": {"a": {"record": {"fields": {"a": "h1"}}}}}
SCALARS = ["x", "", 0, -1, 1.5, True, False, None]


def paths(schema, at=(), within=()):
    """Yield the path of each key. A section that holds itself is entered twice."""
    if name := schema.get("$ref", "").rpartition("/")[2]:
        if within.count(name) < 2:
            yield from paths(SCHEMA["$defs"][name], at, (*within, name))
        return
    for form in (*schema.get("anyOf", ()), *schema.get("oneOf", ())):
        yield from paths(form, at, within)
    inner = dict(schema.get("properties", {}))
    named = [schema.get("additionalProperties"), *schema.get("patternProperties", {}).values()]
    inner.update(("a", value) for value in named if isinstance(value, dict))
    inner |= {0: schema["items"]} if "items" in schema else {}
    for step, value in inner.items():
        yield (*at, step)
        yield from paths(value, (*at, step), within)


def with_value(data, path, value):
    if not path:
        return value
    if path[0] == 0:
        return [with_value(data, path[1:], value)]
    data = data if isinstance(data, dict) else {}
    return data | {path[0]: with_value(data.get(path[0]), path[1:], value)}


def test_no_shape_at_any_key_gives_a_traceback(load):
    chance = random.Random(0)
    everywhere = list(dict.fromkeys(paths(SCHEMA)))
    assert ("pages", "a", "paginate", "total", "css") in everywhere
    # A finder's keys come again under each of its holders, so one way to each ending is tried.
    chance.shuffle(everywhere)
    endings = {tuple(step for step in path if step != 0)[-2:]: path for path in everywhere}
    for path in {*endings.values(), *(path for path in everywhere if len(path) < 5)}:
        scalar = random.Random(str(path)).choice(SCALARS)
        for value in ({"unknown": scalar}, [scalar, {"unknown": 1}], scalar):
            text = json.dumps(with_value(VALID, path, value))
            try:
                with suppress(thresher.SourceError):
                    load(text)
            except Exception as error:
                error.add_note(text)
                raise
