"""Evaluate JavaScript literals from their syntax tree. Anything that is computed is Unknown."""

import re
from base64 import b64decode
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from thresher.extract import jsondata
from thresher.extract.scripts.values import Unknown
from thresher.model.jsontext import storable

if TYPE_CHECKING:
    from tree_sitter import Node

COMPUTED = Unknown("is computed by its script, and not written out. Read it with a browser")

_CONSTANTS = {"true": True, "false": False, "null": None, "undefined": None}
_NOT_FINITE = {"NaN": "NaN", "Infinity": "Infinity"}  # as in JSON, where they are text too
_ESCAPE = re.compile(
    r"\\(?:x(\w\w)|u(\w{4})|u\{(\w+)\}|([0-3][0-7]{0,2}|[4-7][0-7]?)|(\r\n|.))", re.S
)
_ESCAPED = dict(zip("bfnrtv", "\b\f\n\r\t\v", strict=True))
_ESCAPED |= dict.fromkeys(["\n", "\r", "\r\n", "\u2028", "\u2029"], "")
_MAX_HOLES = 100_000

Arguments = dict[str, Any]


def parse(text: str) -> "Node":
    """Return the root of a script's syntax tree, which marks any syntax errors."""
    import tree_sitter
    import tree_sitter_javascript

    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_javascript.language()))
    return parser.parse(storable(text).encode()).root_node


def text_of(node: "Node | None") -> str:
    """Return a node's source."""
    return node.text.decode() if node and node.text else ""


def children_of(node: "Node | None") -> list["Node"]:
    """Return a node's parts, without punctuation and comments."""
    return [child for child in node.named_children if not child.is_extra] if node else []


def property_name(node: "Node") -> str | None:
    """Return the key that `a.b` or `a["b"]` reads, or None if it is computed."""
    if node.type == "member_expression":
        return text_of(node.child_by_field_name("property"))
    key = evaluate(node.child_by_field_name("index"), {})
    return str(key) if type(key) in (str, int) else None


def evaluate(node: "Node | None", arguments: Arguments) -> Any:
    """Return an expression's value. `arguments` are those of the function that it is in."""
    if node is None or node.has_error or node.type not in _READERS:
        return COMPUTED
    try:
        return _READERS[node.type](node, arguments)
    except (ValueError, TypeError, LookupError, ArithmeticError):
        return COMPUTED


def _string(node: "Node", arguments: Arguments) -> Any:
    if any(part.type == "template_substitution" for part in node.named_children):
        return COMPUTED
    return storable(_ESCAPE.sub(_unescape, text_of(node)[1:-1]))  # which pairs the surrogates


def _unescape(escape: re.Match[str]) -> str:
    if code := escape[1] or escape[2] or escape[3]:
        return chr(int(code, 16))
    return chr(int(escape[4], 8)) if escape[4] else _ESCAPED.get(escape[5], escape[5])


def _number(node: "Node", arguments: Arguments) -> int | Decimal:
    """Read a number with all its digits. 010 is refused, as it is 8 or 10 by the script's mode."""
    text = text_of(node).lower().removesuffix("n")
    is_whole = text.startswith("0x") or not ("." in text or "e" in text)
    return int(text, 0) if is_whole else Decimal(text)


def _unary(node: "Node", arguments: Arguments) -> Any:
    operator = text_of(node.child_by_field_name("operator"))
    value = evaluate(node.child_by_field_name("argument"), arguments)
    if type(value) not in (int, Decimal):
        return COMPUTED
    negated = -value if type(value) is int else value.copy_negate()
    return {"-": negated, "+": value, "!": not value, "void": None}[operator]


def _array(node: "Node", arguments: Arguments) -> list[Any]:
    items: list[Any] = []
    last = "["
    for child in node.children[1:-1]:
        if child.is_extra:
            continue
        if child.type != ",":
            items.append(evaluate(child, arguments))
        elif last in ("[", ","):  # a hole, as in [1,,2]
            items.append(None)
        last = child.type
    return items


def _object(node: "Node", arguments: Arguments) -> Any:
    found: dict[str, Any] = {}
    for entry in children_of(node):
        key = entry.child_by_field_name("key") or entry.child_by_field_name("name") or entry
        name = text_of(key) if key.type.endswith("identifier") else evaluate(key, {})
        if isinstance(name, Unknown):  # a spread or a computed key may replace any other
            return COMPUTED
        found[str(name)] = evaluate(entry.child_by_field_name("value"), arguments)
    return found


def _moment(value: str | int) -> str:
    if isinstance(value, str):
        return value
    moment = datetime.fromtimestamp(0, UTC) + timedelta(milliseconds=value)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def _bare_object(prototype: Any, properties: dict[str, Any] | None = None) -> Any:
    values = {key: about["value"] for key, about in dict(properties or {}).items()}
    return values if prototype is None else COMPUTED


# The calls that serializers write, for values that have no literal.
_CONSTRUCTORS: dict[str, Callable[..., Any]] = {
    "JSON.parse": jsondata.parse,
    "decodeURIComponent": lambda text: unquote(text + "", errors="strict"),
    "atob": lambda text: b64decode(text + "").decode("latin-1"),
    "Object.freeze": lambda value: value,
    "Object.create": _bare_object,
    "Object.assign": lambda first, second: first | second if type(first) is dict else COMPUTED,
    "Array": lambda length: [None] * length if length <= _MAX_HOLES else COMPUTED,
    "Date": _moment,
    "Map": lambda pairs=(): {str(key): value for key, value in pairs},
    "Set": lambda items=(): list(items),
}


def _call(node: "Node", arguments: Arguments) -> Any:
    function = node.child_by_field_name("function") or node.child_by_field_name("constructor")
    while function and function.type == "parenthesized_expression":
        function = children_of(function)[0]
    given = (
        evaluate(part, arguments) for part in children_of(node.child_by_field_name("arguments"))
    )
    if function and function.type == "function_expression":
        return _run(function, list(given))
    construct = _CONSTRUCTORS[text_of(function)]
    values = list(given)
    return COMPUTED if COMPUTED in values else construct(*values)


def _run(function: "Node", given: list[Any]) -> Any:
    """Evaluate a function that only fills in its arguments and returns a literal made of them.

    That is how Nuxt 2 writes each repeated value once.
    """
    names = [text_of(name) for name in children_of(function.child_by_field_name("parameters"))]
    arguments = dict.fromkeys(names) | dict(zip(names, given, strict=False))
    *steps, last = children_of(function.child_by_field_name("body"))
    for step in steps:
        _fill_in(children_of(step)[0], arguments)
    return (
        evaluate(children_of(last)[0], arguments) if last.type == "return_statement" else COMPUTED
    )


def _fill_in(step: "Node", arguments: Arguments) -> None:
    """Do `a.b = …` or `a[0] = …`. Raise ValueError for any other statement."""
    left = step.child_by_field_name("left")
    if step.type != "assignment_expression" or not left or not (key := property_name(left)):
        raise ValueError
    holder = arguments[text_of(left.child_by_field_name("object"))]
    value = evaluate(step.child_by_field_name("right"), arguments)
    holder[int(key) if isinstance(holder, list) else key] = value


_READERS: dict[str, Callable[["Node", Arguments], Any]] = {
    **dict.fromkeys(_CONSTANTS, lambda node, _: _CONSTANTS[node.type]),
    "identifier": lambda node, arguments: (
        _NOT_FINITE.get(text_of(node)) or arguments[text_of(node)]
    ),
    "string": _string,
    "template_string": _string,
    "number": _number,
    "unary_expression": _unary,
    "array": _array,
    "object": _object,
    "call_expression": _call,
    "new_expression": _call,
    "parenthesized_expression": lambda node, arguments: evaluate(children_of(node)[0], arguments),
    "assignment_expression": lambda node, arguments: evaluate(children_of(node)[-1], arguments),
}
