"""The values behind `${NAME}`: put into a request as it is sent, and taken out of all else."""

import json
import re
from collections.abc import Callable, Collection, Mapping
from functools import cache
from html.entities import html5
from urllib.parse import quote, unquote_plus

# In a URL's path the braces arrive percent-encoded.
PLACEHOLDER = re.compile(r"\$(?:\{|%7B)([A-Za-z_]\w*)(?:\}|%7D)", re.ASCII)

_DOLLAR = "THRESHER_DOLLAR"  # expands to "$" everywhere, so that text which looks like one is not
DOLLAR = f"${{{_DOLLAR}}}"
_MAY_START_ONE = re.compile(r"\$(?=[{%]|\Z)")
_BRACE = rb"(?i:[{}]|%7[BD]|&#?\w+;|\\u007[BD])"  # as HTML, a URL or JSON may write it

MASKED = "Thresher-Masked"  # a header: the ordinary variables that may stand in a capture's text
SPELLED = "Thresher-Spelled"  # a header: the variables whose `${NAME}` the site itself has written
# Starts the name of a variable for a parameter that a source writes out.
REDACTED_PREFIX = "REDACTED_"
_WHOLE_PARAMETER = re.compile(rf"[?&;][\w.%\[\]-]+={PLACEHOLDER.pattern}(?![\w%+~-])", re.ASCII)
_BETWEEN_WORDS = r"(?:[\[\]_.+-]|%[\da-f]{2})*"
# A shorter value, such as "2" or "books", occurs in pages by chance: masking it would damage them.
_MIN_LENGTH_IN_TEXT = 8
_MIN_LENGTH_IN_QUERY = 4
_WIDE_ENCODINGS = {b"\xff\xfe": "utf-16-le", b"\xfe\xff": "utf-16-be"}


class QueryValue(str):
    """A parameter's value that goes back into a URL as it was written, since a site may sign it."""

    spelling: str

    @classmethod
    def read(cls, written: str) -> "QueryValue":
        """Decode a value from a query string, and remember how it was spelled."""
        value = cls(unquote_plus(written))
        value.spelling = quote(written, safe="%!$()*+,/:;=?@[]")
        return value


def escape_for_url(value: str) -> str:
    """Escape a variable's value for use within a URL."""
    return value.spelling if isinstance(value, QueryValue) else quote(value, safe="")


def escape_for_json(value: str) -> str:
    """Escape a variable's value for use within a JSON string."""
    return json.dumps(value)[1:-1]


def as_literal(text: str) -> str:
    """Escape scraped text for a request, so that a `${NAME}` in it is sent as it is."""
    return _MAY_START_ONE.sub(DOLLAR, text)


def disarm(text: str, names: Collection[str], dollar: str = "%24") -> str:
    """Write the `$` of these variables' placeholders otherwise, so that they do not expand."""
    return PLACEHOLDER.sub(lambda it: dollar + it[0][1:] if it[1] in names else it[0], text)


def placeholder_in(text: str, names: Collection[str]) -> str | None:
    """Return the first of these variables whose `${NAME}` is in the text.

    A placeholder that is the whole value of a URL's parameter does not count.
    """

    def unless_its_own(parameter: re.Match[str]) -> str:
        return "" if re.match(parameter_pattern(parameter[1]), parameter[0]) else parameter[0]

    found = PLACEHOLDER.findall(_WHOLE_PARAMETER.sub(unless_its_own, text))
    return next((name for name in found if name in names), None)


def parameter_pattern(name: str) -> str:
    """Return a pattern for the `&parameter=` that this variable is named after, or else any."""
    if not name.startswith(REDACTED_PREFIX):
        return r"[?&;][\w.%\[\]-]{1,50}="
    return rf"[?&;](?i:{_BETWEEN_WORDS.join(['', *parameter_words(name), '[0-9]*', ''])})="


def parameter_words(name: str) -> list[str]:
    """Return the words of the parameter that a `REDACTED_` variable is named after."""
    return re.sub(r"(_\d+)+$", "", name).lower().split("_")[1:]


class Secrets:
    """The values of a source's variables, which it expands in requests and masks elsewhere.

    `ordinary` names those whose value a page may hold as data, such as a town or a user.
    """

    def __init__(self, values: Mapping[str, str], ordinary: Collection[str] = ()) -> None:
        self._values, self.ordinary = dict(values), tuple(sorted(ordinary))
        longest_first = sorted(values.items(), key=lambda item: (-len(item[1]), item))
        # Each rule has a plain piece of its value to look for, which is quicker than its pattern.
        self._rules = [
            _masking_rule(name, value)
            for name, value in longest_first
            if len(value) >= _MIN_LENGTH_IN_QUERY
        ]
        self._byte_rules = [tuple(text.encode() for text in rule) for rule in self._rules]

    def __repr__(self) -> str:
        return f"Secrets({', '.join(self._values)})"

    def __bool__(self) -> bool:
        return bool(self._values)

    @property
    def values(self) -> list[str]:
        """The values themselves, for what must hide them where no text can be masked."""
        return list(self._values.values())

    def without(self, names: Collection[str]) -> "Secrets":
        """Return a copy that lacks these variables."""
        kept = {name: value for name, value in self._values.items() if name not in names}
        return Secrets(kept, self.ordinary)

    def with_values(self, values: Mapping[str, str]) -> "Secrets":
        """Return a copy that also has these variables."""
        return Secrets({**self._values, **values}, self.ordinary)

    def expand(self, text: str, escape: Callable[[str], str] = str) -> str:
        """Replace each `${NAME}` with its escaped value.

        Only names that the source itself uses expand, whatever a page's link asks for.
        """
        if "$" not in text:
            return text
        values = self._values | {_DOLLAR: "$"}
        return PLACEHOLDER.sub(
            lambda found: escape(values[found[1]]) if found[1] in values else found[0], text
        )

    def spelled_in(self, data: bytes) -> list[str]:
        """Return the variables whose name is in braces in a body that is not yet masked."""
        return [
            name
            for name in self._values
            if name.encode() in data
            if re.search(_BRACE + name.encode() + _BRACE, data)
        ]

    def mask(self, text: str) -> str:
        """Replace each value in the text, however it is escaped, with its `${NAME}`."""
        for piece, pattern, mask in self._rules:
            text = re.sub(pattern, mask, text) if piece in text else text
        return text

    def mask_bytes(self, data: bytes) -> bytes:
        """Mask a body that is in UTF-16, or in any encoding that extends ASCII."""
        if self._rules and (encoding := _WIDE_ENCODINGS.get(data[:2])):
            text = data.decode(encoding, "replace")
            if (masked := self.mask(text)) != text:
                return masked.encode(encoding)
        for piece, pattern, mask in self._byte_rules:
            data = re.sub(pattern, mask, data) if piece in data else data
        return data


def _masking_rule(name: str, value: str) -> tuple[str, str, str]:
    """Return a plain piece of the value, a pattern for all of it, and its replacement."""
    mask = f"${{{name}}}"
    if len(value) < _MIN_LENGTH_IN_TEXT:
        in_query = rf"({parameter_pattern(name)}){re.escape(value)}(?![\w%+.~-])"
        return value, in_query, rf"\g<1>{mask}"
    piece = max(re.findall("[A-Za-z0-9]*", value), key=len)
    return piece, "".join(map(_spellings, value)), mask


@cache
def _spellings(character: str) -> str:
    """Return a pattern for every escape of a character, since each encoder escapes its own set."""
    if character.isascii() and character.isalnum():
        return character
    code = ord(character)
    units = character.encode("utf-16-be").hex(" ", 2).split()
    escapes = [
        "".join(f"%(?:25)?{byte:02x}" for byte in character.encode()),
        "".join(rf"\\u{unit}" for unit in units),
        rf"\\x{code:02x}|&#0*{code};|&#x0*{code:x};",
        *(f"&{name}" for name, text in html5.items() if text == character and name[-1] == ";"),
        *([r"\+"] if character == " " else []),
    ]
    backslash = r"\\?" if character in "\"'/\\" else ""
    return f"(?:(?i:{'|'.join(escapes)})|{backslash}{re.escape(character)})"
