"""Convert a found value to its field's type, and check `min`, `max`, `pattern` and `one_of`."""

from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import regex

from thresher.extract.dates.formats import is_serial, read_serial
from thresher.extract.dates.parser import read_date, read_datetime
from thresher.extract.document import Document
from thresher.extract.jsondata import JsonText, as_text
from thresher.extract.numbers import read_decimal, read_integer, read_json_number
from thresher.extract.tables.workbooks import day_zero
from thresher.model import limits, urls
from thresher.model.errors import Unreadable
from thresher.model.jsontext import storable
from thresher.source.fields import Field

_BOOLEANS = dict.fromkeys(("true", "yes", "y", "on", "1"), True)
_BOOLEANS |= dict.fromkeys(("false", "no", "n", "off", "0"), False)
_MAX_DIGITS = 100


class Converter:
    """The conversion and the checks of one field."""

    def __init__(self, field: Field, locale: str | None, timezone: str | None) -> None:
        self._field, self._locale, self._timezone = field, locale, timezone
        readers: dict[str, Callable[[Any, Document], Any]] = {
            "integer": self._integer,
            "decimal": self._decimal,
            "boolean": self._boolean,
            "date": self._date,
            "datetime": self._date,
            "url": self._url,
            "file": self._url,
            "json": self._json,
        }
        self._read: Callable[[Any, Document], Any] = readers.get(field.type, self._text)
        self._min, self._max = self._bound(field.min), self._bound(field.max)
        self._pattern = regex.compile(field.pattern) if field.pattern else None
        self._has_regex = bool(field.regex or field.replace)
        self._allowed = {self._comparable(text) for text in field.one_of or ()}

    def __call__(self, found: Any, document: Document) -> Any:
        """Return the value in the field's type. Raise Unreadable if it is not valid."""
        value = self.unchecked(found, document)
        if self._min is not None or self._max is not None:
            self._check_bounds(value)
        pattern = self._pattern
        if pattern and not pattern.fullmatch(as_text(value), timeout=limits.REGEX_SECONDS):
            raise Unreadable("does not fit its `pattern`")
        if self._allowed and not self._allowed & {value, as_text(value)}:
            raise Unreadable("is not in its `one_of` list")
        return value

    def unchecked(self, found: Any, document: Document) -> Any:
        """Return the value in the field's type, whatever its rules say. Raises Unreadable."""
        if isinstance(found, str):
            if self._has_regex or "$" in found or not found.isascii():
                self._check_intact(found, document)
        elif isinstance(found, float):
            found = Decimal(repr(found).removesuffix(".0"))
        elif isinstance(found, dict | list):
            self._check_intact(as_text(found), document)
        return self._read(found, document)

    def _check_intact(self, text: str, document: Document) -> None:
        """Raise Unreadable if the text was decoded wrongly, or has a masked secret in it."""
        fault = document.decoding_fault(text, is_cut=self._has_regex)
        if self._field.page != "url":  # a page's own address keeps its `${NAME}`
            fault = fault or document.masking_fault(text, is_cut=self._has_regex)
        if fault:
            raise Unreadable(fault)

    def _comparable(self, text: str) -> Any:
        number = read_json_number(text) if self._field.type in ("integer", "decimal") else None
        return text if number is None else number

    def _bound(self, text: str | None) -> Any:
        bound = None if text is None else self._field.bound(text)
        if isinstance(bound, datetime) and bound.tzinfo is None:
            return bound.replace(tzinfo=ZoneInfo(self._timezone or "UTC"))
        return bound

    def _check_bounds(self, value: Any) -> None:
        is_text = isinstance(value, str)
        measure = len(value) if is_text else value
        if self._min is not None and measure < self._min:
            raise Unreadable(f"is {'shorter than' if is_text else 'below'} min {self._field.min}")
        if self._max is not None and measure > self._max:
            raise Unreadable(f"is {'longer than' if is_text else 'above'} max {self._field.max}")

    def _text(self, found: Any, document: Document) -> str:
        if type(found) is str:
            return storable(found)
        if isinstance(found, bytes | set | frozenset):  # from a parser
            raise TypeError
        return storable(str(as_text(found)))

    def _json(self, found: Any, document: Document) -> Any:
        if isinstance(found, dict):
            return {storable(str(key)): self._json(item, document) for key, item in found.items()}
        if isinstance(found, list):
            return [self._json(item, document) for item in found]
        is_plain = found is None or isinstance(found, int | Decimal)
        return found if is_plain else self._text(found, document)

    def _url(self, found: Any, document: Document) -> str:
        url = document.resolve(str(found)) if isinstance(found, str) else None
        if url is None:
            raise Unreadable("is not a URL")
        if url.startswith(("javascript:", "data:", "about:", "blob:")):
            raise Unreadable("is a script or a placeholder, not an address. Try another `attr`")
        # A file is downloaded from this very address, for which the site may need the session.
        return url if self._field.type == "file" else urls.without_session(url)

    def _boolean(self, found: Any, document: Document) -> bool:
        value = _BOOLEANS.get(as_text(found).strip().lower())
        if value is None:
            raise Unreadable("is not true or false. Say which it is with `map`")
        return value

    def _decimal(self, found: Any, document: Document) -> Decimal:
        exact = _exact_number(found)
        return read_decimal(found, self._locale) if exact is None else exact

    def _integer(self, found: Any, document: Document) -> int:
        exact = _exact_number(found)
        if exact is None:
            return read_integer(found, self._locale)
        if exact != exact.to_integral_value():
            raise Unreadable("is not a whole number")
        return int(exact)

    def _date(self, found: Any, document: Document) -> date:
        read = read_date if self._field.type == "date" else read_datetime
        is_day_count = isinstance(found, int | Decimal) and is_serial(str(found))
        if is_day_count and (start := day_zero(document.response.body)):
            found = read_serial(str(found), start)  # a workbook's date that has lost its format
        return read(
            as_text(found),
            locale=self._locale,
            timezone=self._timezone,
            format=None if isinstance(found, date) else self._field.format,
            now=document.fetched_at,
        )


def _exact_number(found: Any) -> Decimal | None:
    """Return a number that needs no locale to be read, or None for text that does."""
    if isinstance(found, str):
        return read_json_number(found) if isinstance(found, JsonText) else None
    if isinstance(found, bool) or not isinstance(found, int | Decimal):
        raise Unreadable("is not a number")
    number = Decimal(found)
    if not number.is_finite() or abs(number.adjusted()) > _MAX_DIGITS:
        raise Unreadable(f"is not a number of up to {_MAX_DIGITS} digits")
    return Decimal(format(number, "f"))
