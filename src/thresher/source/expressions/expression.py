"""An expression: the names that it reads, the type of its result, and its value for a row."""

import ast
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from simpleeval import SimpleEval

from thresher.source.expressions import syntax
from thresher.source.expressions.operations import (
    ANY,
    FUNCTIONS,
    NULL,
    OPERATIONS,
    ExpressionError,
    Type,
    apply,
    kind_of,
    mismatch,
)
from thresher.source.expressions.syntax import COALESCE, LIST
from thresher.source.suggestions import choices

_PROPERTIES = ("year", "month", "day", "hour", "minute", "days")
_TEXT_HINT = "A field is text unless it has a `type`, and str(…) makes text of any value."


def _member(owner: Any, name: str) -> Any:
    """Return an object's field, or a part of a date. No Python attribute is ever read."""
    is_property = name in _PROPERTIES and not isinstance(owner, dict | list)
    return apply(name, owner) if is_property else apply("[]", owner, name)


_CALLS: dict[str, Callable[..., Any]] = {name: partial(apply, name) for name in OPERATIONS} | {
    ".": _member,
    LIST: lambda *items: list(items),
    COALESCE: lambda *values: next((value for value in values if value is not None), None),
}


class Expression:
    """A parsed expression. It and its methods raise ExpressionError, and one thread may use it."""

    def __init__(self, text: str) -> None:
        self._text, self._tree = text, syntax.parse(text)
        self._evaluator = SimpleEval(operators={}, functions=_CALLS, names={})
        self.paths = tuple(dict.fromkeys(_paths(self._tree)))
        """What it reads: each name, with the names after its dots, as ("new", "price")."""

    def type_for(self, names: Mapping[str, Type]) -> Type:
        """Check it against the types of the names that it may use, and return its own."""
        result = _type_of(self._tree, names)
        for constant in _constant_parts(self._tree):  # one that fails would fail on every row
            self._evaluator.eval(self._text, constant)
        return result

    def evaluate(self, names: Mapping[str, Any]) -> Any:
        """Return its value. A name that is not given is null."""
        self._evaluator.names = lambda node: names.get(node.id)
        return self._evaluator.eval(self._text, self._tree)


def _paths(node: ast.AST) -> list[tuple[str, ...]]:
    match node:
        case ast.Name(name):
            return [(name,)]
        case ast.Call(ast.Name("." | "[]"), [owner, ast.Constant(str(name))]):
            return [(*path, name) for path in _paths(owner)]
        case ast.Call(args=arguments):
            return [path for argument in arguments for path in _paths(argument)]
    return [path for child in ast.iter_child_nodes(node) for path in _paths(child)]


def _constant_parts(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.Call) and not _paths(node):
        return [node]
    return [part for child in ast.iter_child_nodes(node) for part in _constant_parts(child)]


def _type_of(node: ast.expr, names: Mapping[str, Type]) -> Type:
    def types(nodes: Iterable[ast.expr]) -> list[Type]:
        return [_type_of(inner, names) for inner in nodes]

    match node:
        case ast.Name(name):
            return _field_type(names, name)
        case ast.IfExp(test, then, otherwise):
            return _common(types([test, then, otherwise])[1:])
        case ast.BoolOp(values=values):
            return _common(types(values))
        case ast.Call(ast.Name("." | "[]"), [owner, ast.Constant(str(name))]):
            return _member_type(_type_of(owner, names), name)
        case ast.Call(ast.Name(name), arguments):
            return _result_type(name, types(arguments))
    assert isinstance(node, ast.Constant)
    return kind_of(node.value)


def _field_type(fields: Mapping[str, Type], name: str) -> Type:
    if name not in fields:
        hint = choices(name, fields) if fields else "There is no other field."
        raise ExpressionError(f'has the unknown name "{name}". {hint}')
    return fields[name]


def _member_type(owner: Type, name: str) -> Type:
    if isinstance(owner, dict):
        return _field_type(owner, name)
    if isinstance(owner, list):
        return [_member_type(owner[0], name)]
    if owner in (ANY, NULL):
        return ANY
    if name not in _PROPERTIES:
        hint = f"Write .{name}(…)." if name in FUNCTIONS else "Only an object has fields."
        raise ExpressionError(f"cannot read .{name} of {owner}. {hint}")
    return _result_type(name, [owner])


def _result_type(name: str, arguments: list[Type]) -> Type:
    if name in (LIST, COALESCE):
        return [_common(arguments)] if name == LIST else _common(arguments)
    kinds = [*map(_kind, arguments)]
    item = next((argument[0] for argument in arguments if isinstance(argument, list)), ANY)
    if name in ("==", "!="):
        _check_comparable(name, *kinds)
    elif name in ("in", "not in") and kinds[1] == "list":
        _check_comparable(name, kinds[0], _kind(_result_type("[]", [arguments[1], "integer"])))
    elif name == "sum" and _kind(item) not in ("integer", "decimal", ANY):
        raise _mismatch_error(name, [f"a list of {_kind(item)}"])
    signatures = OPERATIONS["in" if name == "not in" else name]
    fitting = [signature.gives for signature in signatures if signature.fits(kinds)]
    if not fitting:
        raise _mismatch_error(name, kinds)
    results: dict[str, Type] = {"texts": ["text"], "item": item, "list": [item]}
    possible = fitting if {ANY, NULL} & {*kinds} else fitting[:1]
    return _common([results.get(gives, gives) for gives in possible])


def _check_comparable(name: str, *kinds: str) -> None:
    """Refuse a test that no row could pass, such as whether a text equals a number."""
    may_be_equal = len({*kinds} - {ANY, NULL}) < 2
    if not (may_be_equal or any(signature.fits(kinds) for signature in OPERATIONS["<"])):
        raise _mismatch_error(name, list(kinds))


def _mismatch_error(name: str, kinds: list[str]) -> ExpressionError:
    uses = " or ".join(f"({', '.join(use.takes.split())})" for use in OPERATIONS[name])
    if name in FUNCTIONS and name != "sum":
        hint = f"It takes {uses}."
    elif any("text" in kind for kind in kinds):
        hint = _TEXT_HINT
    else:
        hint = "Convert one, as date(…), datetime(…), int(…) and decimal(…) do."
    return ExpressionError(f"is wrong: {mismatch(name, kinds)}. {hint}")


def _kind(type_: Type) -> str:
    return type_ if isinstance(type_, str) else kind_of(type_)


def _common(types: list[Type]) -> Type:
    """Return the type that holds a value of any of these."""
    first, *others = [type_ for type_ in types if type_ != NULL] or [NULL]
    if all(other == first for other in others):
        return first
    return "decimal" if all(type_ in ("integer", "decimal") for type_ in (first, *others)) else ANY
