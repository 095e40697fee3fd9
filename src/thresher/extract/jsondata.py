"""Parse the JSON in pages leniently, and search it with JMESPath. Numbers keep every digit."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import Any

import jmespath
import msgspec
from jmespath import functions
from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult

from thresher.extract.numbers import read_json_number
from thresher.extract.scripts.values import check_known
from thresher.model import jsontext
from thresher.model.errors import Unreadable

_LENIENT = json.JSONDecoder(parse_float=Decimal, parse_constant=str, strict=False)
_GUARD_PREFIX = re.compile(r"\s*(\)\]\}',?|while\s*\(1\);|for\s*\(;;\);)?\s*")
# Not after a colon: a part of an object that is not JSON would be taken for the whole.
_OPENING = re.compile(r"(?:^|[=(])\s*([\[{])")
_THOUSANDS = re.compile(r"\s*-?[1-9][0-9]{0,2}\.[0-9]{3}\s*")
_OWN_TYPES = {"Decimal": "float", "Lines": "list", "PartlyKnown": "dict"}
_OWN_TYPES |= dict.fromkeys(["JsonText", "ExactText", "ShownText"], "str")
# The first part of these searches the data, and the others search what it finds.
_CHAINS = {"subexpression", "index_expression", "flatten", "pipe"}
_CHAINS |= {"projection", "filter_projection", "value_projection"}
_SPACE = re.compile(r"\s*")
_TAG = re.compile(r"<[A-Za-z][\w:-]*[\s/>]")


class JsonText(str):
    """A string from JSON, where a number is written the same way in every locale."""

    __slots__ = ()


class ExactText(JsonText):
    """A string whose point is surely a decimal point: it is from a JSON number or the source."""

    __slots__ = ()


class ShownText(str):
    """A string written for people, in which a number follows the locale."""

    __slots__ = ()


def as_text(value: Any) -> str:
    """Return any found value as text: a date in ISO 8601, and all but a string as JSON."""
    if isinstance(value, str):
        return value
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal) and abs(value.adjusted()) < 100:
        return format(value, "f")
    try:
        return jsontext.dumps(value)
    except TypeError:
        check_known(value)
        raise


def may_be_thousands(text: str) -> bool:
    """Return True for text such as "1.299", in which the point may group digits."""
    return _THOUSANDS.fullmatch(text) is not None


def parse(text: str) -> Any:
    """Parse JSON, forgiving control characters, NaN and guard prefixes. Raise ValueError."""
    try:
        try:
            return jsontext.loads(text)
        except (msgspec.DecodeError, UnicodeError):
            return _LENIENT.decode(_GUARD_PREFIX.sub("", text, count=1))
    except RecursionError:
        raise ValueError("nested too deeply") from None
    except ArithmeticError:
        raise ValueError("a number is out of range") from None


def parse_at(text: str, start: int) -> tuple[Any, int]:
    """Parse the JSON value that starts at an offset, and return where it ends. Raise ValueError."""
    try:
        return _LENIENT.raw_decode(text, start)
    except (RecursionError, ArithmeticError):
        raise ValueError("nested too deeply, or a number is out of range") from None


def parse_several(text: str) -> Iterator[Any]:
    """Yield JSON values that are written one after another. Raise ValueError."""
    at = 0
    while (space := _SPACE.match(text, at)) and space.end() < len(text):
        value, at = parse_at(text, space.end())
        yield value


def parse_embedded(text: str) -> Any:
    """Parse the text as JSON, or else the first JSON that it assigns or passes as a script."""
    try:
        return parse(text)
    except ValueError:
        openings = [found.start(1) for found in _OPENING.finditer(text.strip())]
    for at in openings[:1] if text.lstrip()[:1] in ("{", "[") else openings[:20]:
        try:
            value, _ = parse_at(text.strip(), at)
        except ValueError:
            continue
        if value:
            return value
    raise Unreadable("is not valid JSON")


def as_items(value: Any) -> list[Any]:
    """Return a list's items, or the one value, without nulls. Strings become JsonText."""
    values = value if isinstance(value, list) else [value]
    return [JsonText(item) if type(item) is str else item for item in values if item is not None]


def html_in(value: Any) -> str:
    """Return the strings in a value that have a tag, at any depth, one after another."""
    found, waiting = [], [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, dict | list):
            waiting += reversed(item.values() if isinstance(item, dict) else item)
        elif isinstance(item, str) and _TAG.search(item):
            found.append(item)
    return "\n".join(found)


def constant_items(value: Any) -> list[Any]:
    """Return the items of a value that the source states. Strings become ExactText."""
    return [ExactText(item) if isinstance(item, str) else item for item in as_items(value)]


def _with_own_types(names: Sequence[str]) -> list[str]:
    return [*names, *(own for own, like in _OWN_TYPES.items() if like in names)]


class _ExactFunctions(functions.Functions):
    """JMESPath's functions, taught about Decimal and our subclasses."""

    def _convert_to_jmespath_type(self, pyobject: str) -> str:
        return functions.TYPES_MAP.get(_OWN_TYPES.get(pyobject, pyobject), "unknown")

    def _get_allowed_pytypes(self, types: list[str]) -> Any:
        allowed, nested = super()._get_allowed_pytypes(types)  # type: ignore[misc]
        return _with_own_types(allowed), [_with_own_types(names) for names in nested]

    @functions.signature({"types": []})
    def _func_to_number(self, value: Any) -> Any:
        if isinstance(value, str):
            return read_json_number(value)
        return value if type(value) in (int, Decimal) else None

    @functions.signature({"types": []})
    def _func_type(self, value: Any) -> str:
        return self._convert_to_jmespath_type(type(value).__name__)

    @functions.signature({"types": []})
    def _func_to_string(self, value: Any) -> str:
        text = value if isinstance(value, str) else jsontext.dumps(value)
        return ShownText(text) if may_be_thousands(text) else text


_OPTIONS = jmespath.Options(custom_functions=_ExactFunctions())


def _with_exact_literals(node: Any) -> Any:
    """Turn a parsed path's floats into Decimals, so that a filter's 19.99 equals the data's."""
    if isinstance(node, dict):
        return {key: _with_exact_literals(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_with_exact_literals(item) for item in node]
    return Decimal(repr(node)) if isinstance(node, float) else node


def lacks_path(data: Any, path: str) -> bool:
    """Return True if an object on the path has other keys but not the next one.

    Null and {} are merely empty, and do not count.
    """
    if path.startswith("["):
        return bool(data) and not isinstance(data, list)
    if path.startswith("*"):
        return bool(data) and not isinstance(data, dict)
    plain = re.match(r"\w+(?:\.\w+)*(?![\w(])", path)
    for key in plain[0].split(".") if plain and "||" not in path else ():
        if not data or not isinstance(data, dict):
            return bool(data) and not isinstance(data, dict)
        if key not in data:
            return True
        data = data[key]
    return False


def compile_path(path: str) -> Callable[[Any], Any]:
    """Compile a JMESPath into a function, which raises Unreadable for data of the wrong shape."""
    if path.isidentifier():
        return lambda data: data.get(path) if isinstance(data, dict) else None
    expression = ParsedResult(path, _with_exact_literals(jmespath.compile(path).parsed))

    def search(data: Any) -> Any:
        try:
            return expression.search(data, _OPTIONS)
        except (JMESPathError, TypeError, ArithmeticError) as error:
            if getattr(error, "current_value", ...) is None:
                return None  # a function of something that is not there
            raise Unreadable("does not have the shape that its `json` path expects") from error

    return search


class Path:
    """A compiled JMESPath. `keys` are those that it reads at the top of the data."""

    def __init__(self, text: str) -> None:
        self.search = compile_path(text)
        self.keys = frozenset(_top_keys(jmespath.compile(text).parsed))
        self._shape = (
            list if text.startswith("[") else dict if text.startswith("*") else dict | list
        )

    def fits(self, data: Any) -> bool:
        """Return True if the data has one of the keys or, if there are none, the right shape."""
        if self.keys:
            return isinstance(data, dict) and any(key in data for key in self.keys)
        return isinstance(data, self._shape)


def _top_keys(node: Any) -> Iterator[str]:
    if node["type"] == "field":
        yield node["value"]
    elif node["type"] not in ("expref", "slice"):
        for child in node["children"][: 1 if node["type"] in _CHAINS else None]:
            yield from _top_keys(child)
