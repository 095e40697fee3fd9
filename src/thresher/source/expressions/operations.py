"""The operators and functions of expressions, with the types that each takes and gives.

One table serves both the check of a source, which knows only types, and the evaluation of a row.
"""

import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal, Inexact, InvalidOperation, localcontext
from fractions import Fraction
from functools import cache, reduce
from typing import Any, NamedTuple

from thresher.model import jsontext, limits

# A type's name, a list with the type of its items, or an object with those of its fields.
Type = str | list["Type"] | dict[str, "Type"]
Number = int | Decimal
ANY, NULL = "any", "null"  # a type that only the row will show, and that of `null` itself

_QUOTIENT_PLACES, _QUOTIENT_DIGITS = 18, 12
_EXACT = Context(prec=limits.EXPRESSION_DIGITS, traps=[Inexact, InvalidOperation])
_PLAIN_NUMBER = re.compile(r"\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)\s*")
_KINDS: dict[type, str] = {
    bool: "boolean",
    int: "integer",
    Decimal: "decimal",
    str: "text",
    datetime: "datetime",
    date: "date",
    list: "list",
    dict: "object",
}
_GROUPS = {"number": ("integer", "decimal"), "day": ("date", "datetime")}
_TOO_MANY_DIGITS = f"makes a number of over {limits.EXPRESSION_DIGITS} digits"


class ExpressionError(ValueError):
    """An expression is wrong, or fails on a row. The message holds none of the row's values."""


class Signature(NamedTuple):
    """One use of an operation: the kinds of its arguments, its result's type, and its code."""

    takes: str
    gives: str  # a type, or "texts", or "item" for that of the first argument's items
    apply: Callable[..., Any]

    def fits(self, kinds: Sequence[str]) -> bool:
        """Return True if arguments of these kinds could be its own."""
        wanted = self.takes.split()
        return len(wanted) == len(kinds) and all(
            want == ANY or kind in (ANY, NULL, *_GROUPS.get(want, [want]))
            for want, kind in zip(wanted, kinds, strict=True)
        )


def _exactly(quotient: Fraction, places: int) -> Decimal:
    """Round to so many decimal places, with halves away from zero."""
    whole = math.floor(abs(quotient) * Fraction(10) ** places + Fraction(1, 2))
    return _EXACT.scaleb(Decimal(whole if quotient >= 0 else -whole), -places)


def _divide(left: Number, right: Number) -> Decimal:
    quotient = Fraction(left) / Fraction(right)
    try:
        return _EXACT.divide(left, right)
    except Inexact:
        zeros = -Context().divide(left, right).adjusted() - 1
        return _exactly(quotient, max(_QUOTIENT_PLACES, zeros + _QUOTIENT_DIGITS))


def _floor_divide(left: Number, right: Number) -> int:
    return Fraction(left) // Fraction(right)


def _remainder(left: Number, right: Number) -> Decimal:
    return _EXACT.subtract(left, _EXACT.multiply(right, _floor_divide(left, right)))


def _power(base: Number, exponent: Number) -> Decimal:
    if (times := abs(int(exponent))) > limits.EXPRESSION_DIGITS or exponent % 1:
        raise ExpressionError(f"has an exponent over {limits.EXPRESSION_DIGITS}, or not whole")
    power = _EXACT.power(base, times) if times else Decimal(1)
    return power if exponent >= 0 else _divide(1, power)


def _round(number: Number, places: int) -> Decimal:
    if abs(places) > limits.EXPRESSION_DIGITS:
        raise ExpressionError(_TOO_MANY_DIGITS)
    return _exactly(Fraction(number), places)


def _number(text: str) -> Decimal:
    if not _PLAIN_NUMBER.fullmatch(text):
        raise ExpressionError("takes a text that is no plain number for one")
    return Decimal(text.strip())


def _whole(text: str) -> int:
    if (number := checked(_number(text))) != int(number):
        raise ExpressionError("takes a text that is no whole number for one")
    return int(number)


def _datetime(text: str) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ExpressionError("takes a text that is not like 2026-01-31 for a date") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _date(text: str) -> date:
    return _datetime(text).date()


def _later(moment: datetime, days: Number) -> datetime:
    return moment + timedelta(microseconds=round(Fraction(days) * 86_400_000_000))


def _between(late: datetime, early: datetime, unit: timedelta = timedelta(days=1)) -> Decimal:
    return _divide((late - early) // timedelta.resolution, unit // timedelta.resolution)


def _as_text(value: Any) -> str:
    if isinstance(value, str | date):
        return value if isinstance(value, str) else value.isoformat()
    return format(value, "f") if isinstance(value, Decimal) else jsontext.dumps(value)


def _check_length(length: int) -> None:
    if length > limits.EXPRESSION_TEXT:
        raise ExpressionError(f"makes a text of over {limits.EXPRESSION_TEXT:,} characters")


def _join(separator: str, items: list[Any]) -> str:
    texts = [_as_text(item) for item in items if item is not None]
    _check_length(sum(map(len, texts)) + len(separator) * (len(texts) - 1))
    return separator.join(texts)


def _replace(text: str, old: str, new: str) -> str:
    _check_length(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


def _pad(text: str, width: int) -> str:
    _check_length(width)
    return text.zfill(width)


def _format(value: Any, style: str) -> str:
    if not isinstance(value, date) and re.search(r"\d{3}", style):
        raise ExpressionError("has a format with a width of over 99")
    with localcontext(rounding=ROUND_HALF_UP):
        return format(Decimal(value) if type(value) is int and "." in style else value, style)


def _at(items: Sequence[Any], index: int) -> Any:
    return items[index] if -len(items) <= index < len(items) else None


def _field_of_each(items: list[Any], name: str) -> list[Any]:
    return [apply("[]", item, name) for item in items]


def _over(name: str, empty: Any = None) -> Callable[[list[Any]], Any]:
    """Return a function that folds a list with an operation, and passes over its nulls."""

    def fold(items: list[Any]) -> Any:
        filled = [item for item in items if item is not None]
        return reduce(lambda left, right: apply(name, left, right), filled) if filled else empty

    return fold


def _arithmetic(whole: Callable[..., int], exact: Callable[..., Decimal]) -> list[Signature]:
    return [
        Signature("integer integer", "integer", whole),
        Signature("number number", "decimal", exact),
    ]


def _comparison(test: Callable[[Any, Any], bool]) -> list[Signature]:
    alike = ("number", "text", "date", "datetime", "boolean")
    return [
        *(Signature(f"{kind} {kind}", "boolean", test) for kind in alike),
        Signature("date text", "boolean", lambda day, text: test(day, _date(text))),
        Signature("text date", "boolean", lambda text, day: test(_date(text), day)),
        Signature("datetime text", "boolean", lambda time, text: test(time, _datetime(text))),
        Signature("text datetime", "boolean", lambda text, time: test(_datetime(text), time)),
    ]


def _extreme(name: str, pick: Callable[..., Any]) -> list[Signature]:
    alike = (Signature(f"{kind} {kind}", kind, pick) for kind in ("text", "date", "datetime"))
    return [*_arithmetic(pick, pick), *alike, Signature("list", "item", _over(name))]


def _equal(left: Any, right: Any) -> bool:
    found = _signature("<", (kind_of(left), kind_of(right)))
    if found is None or left is None or right is None:
        return bool(left == right) and kind_of(left) == kind_of(right)
    return not (found.apply(left, right) or apply(">", left, right))


def _of_text(name: str, *takes: str, gives: str = "text") -> list[Signature]:
    return [Signature(f"text {more}", gives, getattr(str, name)) for more in takes or [""]]


OPERATORS: dict[str, list[Signature]] = {
    "+": [
        *_arithmetic(operator.add, _EXACT.add),
        Signature("text text", "text", lambda left, right: _join("", [left, right])),
        Signature("date integer", "date", lambda day, days: day + timedelta(days)),
        Signature("datetime number", "datetime", _later),
        Signature("integer", "integer", operator.pos),
        Signature("decimal", "decimal", _EXACT.plus),
    ],
    "-": [
        *_arithmetic(operator.sub, _EXACT.subtract),
        Signature("date integer", "date", lambda day, days: day - timedelta(days)),
        Signature("date date", "integer", lambda late, early: (late - early).days),
        Signature("datetime number", "datetime", lambda at, days: _later(at, _EXACT.minus(days))),
        Signature("datetime datetime", "decimal", _between),
        Signature("integer", "integer", operator.neg),
        Signature("decimal", "decimal", _EXACT.minus),
    ],
    "*": _arithmetic(operator.mul, _EXACT.multiply),
    "/": [Signature("number number", "decimal", _divide)],
    "//": [Signature("number number", "integer", _floor_divide)],
    "%": _arithmetic(operator.mod, _remainder),
    "**": [Signature("number number", "decimal", _power)],
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "==": [Signature("any any", "boolean", _equal)],
    "!=": [Signature("any any", "boolean", lambda left, right: not _equal(left, right))],
    "in": [
        Signature("text text", "boolean", lambda part, text: part in text),
        Signature("any list", "boolean", lambda value, items: any(_equal(value, i) for i in items)),
        Signature("text object", "boolean", lambda name, fields: name in fields),
    ],
    "not in": [Signature("any any", "boolean", lambda *pair: not apply("in", *pair))],
    "not": [Signature("any", "boolean", operator.not_)],
    "[]": [
        Signature("text integer", "text", _at),
        Signature("list integer", "item", _at),
        Signature("object text", ANY, dict.get),
        Signature("list text", ANY, _field_of_each),
    ],
    "[:]": [
        Signature("text integer integer", "text", lambda text, start, end: text[start:end]),
        Signature("list integer integer", "list", lambda items, start, end: items[start:end]),
    ],
}
FUNCTIONS: dict[str, list[Signature]] = {
    "abs": [Signature("integer", "integer", abs), Signature("decimal", "decimal", _EXACT.abs)],
    "round": [
        Signature("number", "integer", lambda number: int(_round(number, 0))),
        Signature("number integer", "decimal", _round),
    ],
    "floor": [Signature("number", "integer", math.floor)],
    "ceil": [Signature("number", "integer", math.ceil)],
    "min": _extreme("min", min),
    "max": _extreme("max", max),
    "sum": [Signature("list", "item", lambda items: _over("+")([0, *items]))],
    "len": [Signature(kind, "integer", len) for kind in ("text", "list", "object")],
    "int": [Signature("text", "integer", _whole)]
    + [Signature(kind, "integer", int) for kind in ("number", "boolean")],
    "decimal": [Signature("text", "decimal", _number), Signature("number", "decimal", Decimal)],
    "str": [Signature("any", "text", _as_text)],
    "bool": [Signature("any", "boolean", bool)],
    "format": [Signature(f"{kind} text", "text", _format) for kind in ("number", "day", "text")],
    "lower": _of_text("lower"),
    "upper": _of_text("upper"),
    "title": _of_text("title"),
    "strip": _of_text("strip", "", "text"),
    "removeprefix": _of_text("removeprefix", "text"),
    "removesuffix": _of_text("removesuffix", "text"),
    "startswith": _of_text("startswith", "text", gives="boolean"),
    "endswith": _of_text("endswith", "text", gives="boolean"),
    "split": _of_text("split", "", "text", "text integer", gives="texts"),
    "replace": [Signature("text text text", "text", _replace)],
    "zfill": [Signature("text integer", "text", _pad)],
    "join": [
        Signature("text list", "text", _join),
        Signature("list text", "text", lambda items, separator: _join(separator, items)),
    ],
    "date": [
        Signature("text", "date", _date),
        Signature("datetime", "date", datetime.date),
        Signature("date", "date", lambda day: day),
        Signature("integer integer integer", "date", date),
    ],
    "datetime": [
        Signature("text", "datetime", _datetime),
        Signature("day", "datetime", lambda day: _datetime(day.isoformat())),
    ],
    "timestamp": [
        Signature(
            "datetime",
            "decimal",
            lambda moment: _between(moment, _datetime("1970-01-01"), timedelta(seconds=1)),
        )
    ],
    "weekday": [Signature("day", "integer", date.weekday)],
    "days": [Signature("number", "integer", math.floor)],  # as in (shipped - placed).days
    **{
        part: [Signature(kind, "integer", operator.attrgetter(part))]
        for kind, parts in (("day", "year month day"), ("datetime", "hour minute"))
        for part in parts.split()
    },
}
FUNCTIONS |= {"float": FUNCTIONS["decimal"], "strftime": FUNCTIONS["format"]}
OPERATIONS = OPERATORS | FUNCTIONS
# Any other operation on a null gives null.
_TAKE_NULL = ("==", "!=", "not", "bool")


def kind_of(value: Any) -> str:
    """Return the name of a value's type, without those of its items or fields."""
    subclasses = (kind for known, kind in _KINDS.items() if isinstance(value, known))
    return _KINDS.get(type(value)) or next(subclasses, NULL)


@cache
def _signature(name: str, kinds: tuple[str, ...]) -> Signature | None:
    return next((signature for signature in OPERATIONS[name] if signature.fits(kinds)), None)


def mismatch(name: str, kinds: Iterable[str]) -> str:
    """Say that an operation has no use for arguments of these kinds."""
    return f"`{name}` cannot take {' and '.join(kinds) or 'no arguments'}"


def checked(value: Any) -> Any:
    """Return a value, unless it is a number that is too long to work with."""
    if isinstance(value, int | Decimal):
        number = Decimal(value)
        if not number.is_finite() or abs(number.adjusted()) >= limits.EXPRESSION_DIGITS:
            raise ExpressionError(_TOO_MANY_DIGITS)
    return value


def apply(name: str, *arguments: Any) -> Any:
    """Return an operation's result. Raises ExpressionError."""
    kinds = tuple(map(kind_of, arguments))
    if NULL in kinds and name not in _TAKE_NULL:
        return None
    if (signature := _signature(name, kinds)) is None:
        raise ExpressionError(mismatch(name, kinds))
    try:
        result = checked(signature.apply(*map(checked, arguments)))
    except ExpressionError:
        raise
    except ZeroDivisionError:
        raise ExpressionError("divides by zero") from None
    except Inexact:
        raise ExpressionError(_TOO_MANY_DIGITS) from None
    except (ArithmeticError, ValueError):
        raise ExpressionError(f"gives `{name}` a value that is out of its range") from None
    return (
        Decimal(0) if isinstance(result, Decimal) and result.is_signed() and not result else result
    )
