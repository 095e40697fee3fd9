"""JSON and JSON-LD in pages. Numbers keep every digit."""

import json
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any

import jmespath
import msgspec
from jmespath import functions
from jmespath.exceptions import JMESPathError

from thresher.extract.numbers import read_json_number
from thresher.model import jsontext
from thresher.model.errors import Unreadable

_LENIENT = json.JSONDecoder(parse_float=Decimal, parse_constant=str, strict=False)
_GUARD_PREFIX = re.compile(r"\s*(\)\]\}',?|while\s*\(1\);|for\s*\(;;\);)?\s*")
_OPENING = re.compile(r"(?:^|[=(:])\s*([\[{])")


class JsonText(str):
    """A string from JSON, where a number is written the same way in every locale."""

    __slots__ = ()


def parse(text: str) -> Any:
    """Raises ValueError."""
    try:
        try:
            return jsontext.loads(text)
        except (msgspec.DecodeError, UnicodeError):
            return _LENIENT.decode(_GUARD_PREFIX.sub("", text, count=1))
    except RecursionError:
        raise ValueError("nested too deeply") from None
    except ArithmeticError:
        raise ValueError("a number is out of range") from None


def parse_embedded(text: str) -> Any:
    """The text as JSON, or else the first JSON that a script assigns or passes."""
    try:
        return parse(text)
    except ValueError:
        openings = [found.start(1) for found in _OPENING.finditer(text.strip())]
    for at in openings[:1] if text.lstrip()[:1] in ("{", "[") else openings[:20]:
        try:
            value, _ = _LENIENT.raw_decode(text.strip(), at)
        except (ValueError, RecursionError, ArithmeticError):
            continue
        if value:
            return value
    raise Unreadable("is not valid JSON")


def spread(value: Any) -> list[Any]:
    """A list's items, or the one value. Null is nothing."""
    values = value if isinstance(value, list) else [value]
    return [JsonText(one) if type(one) is str else one for one in values if one is not None]


class _ExactFunctions(functions.Functions):
    def _convert_to_jmespath_type(self, pyobject: str) -> str:
        aliases = {"Decimal": "number", "JsonText": "string"}
        return aliases.get(pyobject) or functions.TYPES_MAP.get(pyobject, "unknown")

    def _get_allowed_pytypes(self, types: list[str]) -> Any:
        allowed, nested = super()._get_allowed_pytypes(types)  # type: ignore[misc]
        for names in (allowed, *nested):
            names += ["Decimal"] * ("float" in names) + ["JsonText"] * ("str" in names)
        return allowed, nested

    @functions.signature({"types": []})
    def _func_to_number(self, value: Any) -> Any:
        if isinstance(value, str):
            return read_json_number(value)
        return value if type(value) in (int, Decimal) else None

    @functions.signature({"types": []})
    def _func_to_string(self, value: Any) -> str:
        return value if isinstance(value, str) else jsontext.dumps(value)


_OPTIONS = jmespath.Options(custom_functions=_ExactFunctions())


def searcher(path: str) -> Callable[[Any], Any]:
    if path.isidentifier():
        return lambda data: data.get(path) if isinstance(data, dict) else None
    expression = jmespath.compile(path)

    def search(data: Any) -> Any:
        try:
            return expression.search(data, _OPTIONS)
        except (JMESPathError, TypeError, ArithmeticError) as error:
            if getattr(error, "current_value", ...) is None:
                return None  # a function of something that is not there
            raise Unreadable("does not have the shape that its `json` path expects") from error

    return search


def linked_data(documents: list[Any], path: str) -> list[Any]:
    """The values at `Type.key.key`. Lists are searched through, and `@id` references followed."""
    type_name, *steps = re.findall(r"[^.\[\]\"]+", path) or [""]
    things = list(_things(documents))
    by_id = {str(thing["@id"]): thing for thing in things if "@id" in thing and len(thing) > 1}
    found: list[Any] = [thing for thing in things if type_name in _types(thing)]
    # Other products that this one mentions are not this one.
    inner = {id(thing) for outer in found for thing in _things(list(outer.values()))}
    found = [thing for thing in found if id(thing) not in inner]
    for step in steps:
        if step.isdecimal():
            found = found[int(step) : int(step) + 1]
        elif step != "*":
            found = [v for one in found if isinstance(one, dict) for v in spread(one.get(step))]
            found = [_resolved(one, by_id) for one in found]
    return found


def _resolved(value: Any, by_id: dict[str, Any]) -> Any:
    if isinstance(value, dict) and "@value" in value:
        return next(iter(spread(value["@value"])), None)
    if isinstance(value, dict) and list(value) == ["@id"]:
        return by_id.get(str(value["@id"]), value)
    return value


def _things(values: list[Any]) -> Iterator[dict[str, Any]]:
    """Every object, the outermost first."""
    queue = list(values)
    for value in queue:
        if isinstance(value, dict):
            yield value
            queue.extend(value.values())
        elif isinstance(value, list):
            queue.extend(value)


def _types(thing: dict[str, Any]) -> list[str]:
    return [re.split("[/:#]", str(name))[-1] for name in spread(thing.get("@type"))]
