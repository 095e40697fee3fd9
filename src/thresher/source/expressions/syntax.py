"""Parse an expression, and rewrite it as names, constants, conditions and calls of operations."""

import ast
import re
import sys
import warnings
from decimal import Decimal
from itertools import pairwise
from typing import Any

from thresher.model import limits
from thresher.source.expressions.operations import FUNCTIONS, ExpressionError, checked
from thresher.source.suggestions import choices

# Calls that take any number of arguments, of which some may be null.
LIST, COALESCE = "[…]", "coalesce"

_SYMBOLS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.UAdd: "+",
    ast.Sub: "-",
    ast.USub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.Is: "==",
    ast.NotEq: "!=",
    ast.IsNot: "!=",
    ast.In: "in",
    ast.NotIn: "not in",
    ast.Not: "not",
}
_WORDS = {"null": None, "true": True, "false": False}
_TEXT_OR_QUOTED_NAME = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`([^`]+)`""")
_HINTS = {
    r"&&|\|\||!(?!=)": "Write `and`, `or` and `not` as words.",
    r"(?<![=!<>])=(?!=)": "To compare, write ==.",
    r"\?|\bif\b": "Write a condition like this: price if in_stock else 0",
    r"[“”‘’]": "Use straight quotes.",
    "": "Write it like qty * price, with `backticks` around a name that is not one word.",
}


def parse(text: str) -> ast.expr:
    """Return the expression's tree. Raises ExpressionError."""
    if len(text) > limits.EXPRESSION_LENGTH:
        raise ExpressionError(f"is over {limits.EXPRESSION_LENGTH:,} characters. Split it.")
    quoted: dict[str, str] = {}

    def unquote(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        quoted[name := f"_quoted_{len(quoted)}_"] = found[1]
        return name

    code = _TEXT_OR_QUOTED_NAME.sub(unquote, text).strip().replace("\n", " ")
    try:
        with warnings.catch_warnings(action="ignore"):  # of an escape such as \d
            tree = ast.parse(code, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        bare = _TEXT_OR_QUOTED_NAME.sub("", text)
        hint = next(hint for sign, hint in _HINTS.items() if re.search(sign, bare))
        raise ExpressionError(f"is not a valid expression. {hint}") from None
    return _Rewriter(code, quoted).rewrite(tree)


def _call(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Name(name), list(arguments), [])


def _constant(value: Any) -> ast.expr:
    return ast.Constant(checked(value))


class _Rewriter:
    def __init__(self, code: str, quoted: dict[str, str]) -> None:
        self._code, self._quoted, self._depth = code, quoted, 0

    def rewrite(self, node: ast.expr) -> ast.expr:
        self._depth += 1
        if self._depth > limits.EXPRESSION_NESTING:
            raise ExpressionError(f"is over {limits.EXPRESSION_NESTING} steps deep. Split it.")
        rewritten = self._rewrite(node)
        self._depth -= 1
        return rewritten

    def _call(self, name: str, *arguments: ast.expr) -> ast.expr:
        return _call(name, *map(self.rewrite, arguments))

    def _rewrite(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Constant(float(number)):
                return _constant(self._as_written(node, number))
            case ast.Constant(None | int() | str()):
                return _constant(node.value)
            case ast.Name(name):
                is_word = name in _WORDS
                return _constant(_WORDS[name]) if is_word else ast.Name(self._name(name))
            case ast.UnaryOp(sign, operand) if type(sign) in _SYMBOLS:
                return self._call(_SYMBOLS[type(sign)], operand)
            case ast.BinOp(left, sign, right) if type(sign) in _SYMBOLS:
                return self._call(_SYMBOLS[type(sign)], left, right)
            case ast.Compare(first, signs, others):
                pairs = zip(signs, pairwise(map(self.rewrite, [first, *others])), strict=True)
                tests = [_call(_SYMBOLS[type(sign)], *pair) for sign, pair in pairs]
                return ast.BoolOp(ast.And(), tests) if tests[1:] else tests[0]
            case ast.BoolOp(word, values):
                return ast.BoolOp(word, [*map(self.rewrite, values)])
            case ast.IfExp(test, then, otherwise):
                return ast.IfExp(self.rewrite(test), self.rewrite(then), self.rewrite(otherwise))
            case ast.List(items) | ast.Tuple(items) | ast.Set(items):
                return self._call(LIST, *items)
            case ast.Attribute(owner, name):
                return _call(".", self.rewrite(owner), _constant(self._name(name)))
            case ast.Subscript(owner, ast.Slice(start, end, None)):
                return self._call(
                    "[:]", owner, start or _constant(0), end or _constant(sys.maxsize)
                )
            case ast.Subscript(owner, index):
                return self._call("[]", owner, index)
            case ast.Call(ast.Name(name), arguments, []):
                return self._function(name, arguments)
            case ast.Call(ast.Attribute(owner, name), arguments, []):
                return self._function(name, [owner, *arguments])
            case ast.JoinedStr(pieces):
                return self._folded("+", [_constant(""), *pieces])
            case ast.FormattedValue(value, -1, style):
                return self._call("format", value, style) if style else self._call("str", value)
        shown = ast.unparse(node)[:60]
        raise ExpressionError(f"cannot have `{shown}`. Use a `transform` for what it cannot do.")

    def _name(self, name: str) -> str:
        return self._quoted.get(name, name)

    def _as_written(self, node: ast.expr, number: float) -> Decimal:
        """Return a literal with all its digits, of which Python's float has only the first."""
        written = ast.get_source_segment(self._code, node) or ""
        try:
            # Before Python 3.12, a place inside an f-string may be wrong.
            return Decimal(written if float(written) == number else repr(number))
        except (ValueError, ArithmeticError):
            return Decimal(repr(number))

    def _function(self, name: str, arguments: list[ast.expr]) -> ast.expr:
        known = [*FUNCTIONS, COALESCE]
        if name not in known:
            raise ExpressionError(f'has the unknown function "{name}". {choices(name, known)}')
        is_of_many = name in ("min", "max") and arguments[2:]
        return self._folded(name, arguments) if is_of_many else self._call(name, *arguments)

    def _folded(self, name: str, arguments: list[ast.expr]) -> ast.expr:
        """Apply an operation of two arguments to several, in halves so that it stays shallow."""
        if not arguments[1:]:
            return self.rewrite(arguments[0])
        half = len(arguments) // 2
        return _call(
            name, self._folded(name, arguments[:half]), self._folded(name, arguments[half:])
        )
