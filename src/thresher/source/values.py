"""The types of a source's values. Each reads what people write, or says what it expected."""

import codecs
import re
import unicodedata
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo, available_timezones

import regex
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainValidator

from thresher.model.charsets import known_encoding
from thresher.source.suggestions import suggestion

T = TypeVar("T")

_NUMBER = r"(\d+(?:\.\d+)?|\.\d+)"
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_UNIT_NAMES = {"sec": "s", "second": "s", "min": "m", "minute": "m", "hr": "h", "hour": "h"}
_UNIT_NAMES |= {"day": "d", "week": "w"}
_BYTES = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9}
_BYTES |= {"kib": 2**10, "mib": 2**20, "gib": 2**30}
_YEAR = 366 * 86_400


class Section(BaseModel):
    """A mapping in a source. A docstring under a key is its help text in editors."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


def as_text(value: Any) -> Any:
    """Return a number or boolean as it was written, and any other value unchanged."""
    if isinstance(value, bool):
        return str(value).lower()
    return format(Decimal(value), "f") if isinstance(value, int | Decimal) else value


def one_or_many(item: Any) -> BeforeValidator:
    """Return a validator that lets a single value stand for a list of one."""
    return BeforeValidator(
        lambda value: value if isinstance(value, list | tuple) else [value],
        json_schema_input_type=item | list[item],
    )


def shorthand(key: str, section: Any) -> BeforeValidator:
    """Return a validator that lets bare text stand for `{key: text}`."""
    return BeforeValidator(
        lambda value: {key: value} if isinstance(value, str) else value,
        json_schema_input_type=str | section,
    )


def _unit_seconds(unit: str) -> float | None:
    return _SECONDS.get(unit) or _SECONDS.get(_UNIT_NAMES.get(unit.removesuffix("s"), ""))


def parse_duration(value: Any) -> float:
    """Return the seconds in a length of time such as 90, 500ms or 1h30m. Raises ValueError."""
    text = str(value).lower().strip()
    pieces = re.findall(rf"{_NUMBER}\s*([a-z]*)\s*", text)
    units = [_unit_seconds(unit or "s") for _, unit in pieces]
    if not re.fullmatch(rf"{_NUMBER}|(?>{_NUMBER}\s*[a-z]+\s*)+", text) or None in units:
        raise ValueError("expected a length of time, such as 500ms, 30s, 5m, 6h or 1d.")
    total = sum(float(piece[0]) * (unit or 0) for piece, unit in zip(pieces, units, strict=True))
    if total > 10 * _YEAR:
        raise ValueError("this is over ten years. Give a shorter time.")
    return total


def _parse_rate(value: Any) -> float:
    text = str(value).lower().replace(" ", "")
    if text == "unlimited":
        return 0.0
    found = re.fullmatch(rf"{_NUMBER}/{_NUMBER}?([a-z]+)", text)
    unit = found and _unit_seconds(found[3])
    if not found or not unit or not float(found[1]) or not float(found[2] or 1):
        raise ValueError("expected a rate above zero, such as 2/s or 30/min, or unlimited.")
    return min(float(found[2] or 1) * unit / float(found[1]), _YEAR)


def parse_size(value: Any) -> int:
    """Return the bytes in a size such as 500KB or 20MiB. Raises ValueError."""
    found = re.fullmatch(rf"{_NUMBER}\s*([a-z]*)", str(value).lower().strip())
    if not found or found[2] not in _BYTES or not 1 <= float(found[1]) * _BYTES[found[2]] < 2**50:
        raise ValueError("expected a size above zero, such as 500KB or 20MB.")
    return int(float(found[1]) * _BYTES[found[2]])


def _locale(name: str) -> str:
    from babel import Locale, UnknownLocaleError

    try:
        Locale.parse(name.replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        raise ValueError(f'unknown locale "{name}". Write it like en-US, de-DE or fr.') from None
    return name.replace("_", "-")


def _timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError, RecursionError):
        hint = suggestion(name, available_timezones()) or "Write it like Europe/Berlin or UTC."
        raise ValueError(f'unknown time zone "{name}". {hint}') from None
    return name


def _encoding(name: str) -> str:
    """Return an encoding's WHATWG name. Python's spellings, such as latin-1, are taken too."""
    known = known_encoding(name)
    with suppress(LookupError, ValueError):
        known = known or known_encoding(codecs.lookup(name).name.replace("euc_", "euc-"))
    if known in (None, "replacement", "x-user-defined"):
        raise ValueError(
            f'unknown encoding "{name}". Use a name that browsers know, such as '
            "utf-8, windows-1252, windows-1251, gbk, big5, shift_jis or euc-kr."
        )
    return str(known)


def _matching(pattern: str, expected: str) -> AfterValidator:
    def check(text: str) -> str:
        if not regex.fullmatch(pattern, text):  # its \w, unlike re's, holds combining marks
            raise ValueError(f"expected {expected}.")
        return text

    return AfterValidator(check)


def nfc(name: str) -> str:
    """Normalize a name to NFC, since macOS often writes an accented letter as two characters."""
    return unicodedata.normalize("NFC", name)


def above_zero(value: float) -> float:
    """Return the value if it is positive. Raises ValueError."""
    if value <= 0:
        raise ValueError("expected more than zero.")
    return value


Text = Annotated[str, BeforeValidator(as_text, json_schema_input_type=str | float | bool)]
Texts = Annotated[tuple[Text, ...], one_or_many(Text)]
Seconds = Annotated[float, PlainValidator(parse_duration, json_schema_input_type=str | float)]
Deadline = Annotated[Seconds, AfterValidator(above_zero)]
Interval = Annotated[float, PlainValidator(_parse_rate, json_schema_input_type=str)]
Size = Annotated[int, PlainValidator(parse_size, json_schema_input_type=str | int)]
LocaleName = Annotated[str, AfterValidator(_locale)]
Encoding = Annotated[Text, AfterValidator(_encoding)]
TimezoneName = Annotated[str, AfterValidator(_timezone)]

NAME = r"\w[\w. -]{0,99}"
Name = Annotated[
    Text,
    AfterValidator(nfc),
    _matching(NAME, "a name of up to 100 letters, digits, spaces or . _ -"),
]
HeaderName = Annotated[str, _matching(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+", "a name such as X-Api-Key")]
HeaderValue = Annotated[Text, _matching(r"[^\x00-\x08\x0a-\x1f\x7f]*", "one line")]
HostPattern = Annotated[
    str,
    _matching(
        r"(\*|(\*\.)?[^\s/:*@?#,;\[\]]+|\[[0-9a-fA-F:.]+\])(:\d{1,5})?",
        'a host with no scheme or path, such as cdn.example, "*.example" or cdn.example:8080',
    ),
]
