"""Finds the credentials that a source writes out, so that they are kept out of what is stored.

One in a request's parameters becomes a variable such as `${REDACTED_API_KEY}`, and is then masked
like any other. A new key keeps that name, and so makes no new pages. A long value that may be an id
instead has a number in its name that changes with it.

One in a header, a cookie, a login or a URL's user is replaced by REDACTED in the stored source.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain, pairwise
from operator import getitem
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from thresher.model.ids import digest
from thresher.model.secrets import REDACTED_PREFIX, QueryValue, escape_for_url
from thresher.source import credential_names as names
from thresher.source.inputs import TEMPLATE
from thresher.source.values import as_text
from thresher.source.yamlfile import Location, scalars

REQUEST_KEYS = ("start", "sitemaps", "feeds", "login", "oauth2")
REDACTED = "REDACTED"

_QUERY_PARAMETER = re.compile(r"(?<=[?&])([\w.%\[\]-]+)=([^&#\s]+)")
# As in `;key=…`, in a query or JSON that is itself a value, or in GraphQL. The value has a digit.
_EMBEDDED_PARAMETER = re.compile(
    r"""(?<![\w.-])([\w.-]++)["']?\s*[=:]\s*["']?(?:Bearer |Basic |Token )?"""
    r"((?=[\w.+=%~-]{0,100}\d)[\w.+=%~-]{12,})"
)
_USER_AND_PASSWORD = re.compile(r"\s*\w+://([^/?#:]*)(?::([^/?#]*))?@")
_COMMENT = re.compile(r"(?<!\S)#.*")

Span = tuple[int, int]


class _Parameter(NamedTuple):
    name: str
    value: str
    span: Span  # of the value, in the text that holds it


@dataclass
class WrittenCredentials:
    """The parameters of a source that are credentials, each with its new variable."""

    values: dict[str, str] = field(default_factory=dict)  # by the name of the variable
    doubtful: set[str] = field(default_factory=set)  # those of them that may be no secret
    texts: dict[Location, str] = field(default_factory=dict)  # with variables in their place

    def variable_for(self, name: str, value: str) -> str:
        """Return the variable that has this parameter's value, which is added if it is new."""
        if known := next((key for key, held in self.values.items() if held == value), None):
            return known
        is_certain = names.is_certain_credential(name, value)
        stem = REDACTED_PREFIX + re.sub(r"[^A-Z\d]+", "_", name.upper()).strip("_")
        # Two bytes of a digest show an edit, and are too few to give a long value away.
        if not is_certain and len(value) >= names.MIN_RANDOM_LENGTH:
            stem += f"_{int.from_bytes(digest(value)[:2])}"
        numbered = (f"{stem}_{number}" for number in range(2, len(self.values) + 2))
        variable = next(key for key in (stem, *numbered) if key not in self.values)
        self.values[variable] = value
        self.doubtful |= set() if is_certain else {variable}
        return variable

    def redact_repeats(self, text: str) -> str:
        """Take out of a source's text the repeats of the certain ones, and any in its comments."""
        certain = [value for name, value in self.values.items() if name not in self.doubtful]
        for value in sorted(certain, key=len, reverse=True):
            text = text.replace(value, REDACTED).replace(escape_for_url(value), REDACTED)
        return _COMMENT.sub(lambda comment: _redact_comment(comment[0]), text)


def as_in_start(at: Location) -> Location:
    """Return a place in a link's `request` as the same place in `start`, and any other as it is."""
    keys = [(index, step) for index, step in enumerate(at) if isinstance(step, str)]
    for (_, before), (index, key) in pairwise(keys[2:] if at[0] == "pages" else ()):
        if key == "request" and before in ("follow", "join"):
            return ("start", *at[index + 1 :])
    return at


def find_credentials(data: object) -> WrittenCredentials:
    """Return the credentials in the URLs, `query`, `form` and `json` of a source's data."""
    if not isinstance(data, dict):
        return WrittenCredentials()
    texts = {
        at: text
        for key in (*REQUEST_KEYS, "fetch", "pages")
        for at, value in scalars(data.get(key), (key,))
        if as_in_start(at)[0] != "pages"
        if isinstance(text := value if "json" in at else as_text(value), str)
    }
    parameters = {at: list(_parameters(as_in_start(at), text)) for at, text in texts.items()}
    values: dict[str, set[str]] = {}
    for parameter in chain.from_iterable(parameters.values()):
        values.setdefault(parameter.name, set()).add(parameter.value)
    found, has_user = WrittenCredentials(), any(map(names.is_user_name, values))

    def is_credential(parameter: _Parameter) -> bool:
        is_alone = len(values[parameter.name]) == 1
        return names.is_likely_credential(
            parameter.name, parameter.value, is_alone=is_alone, has_user=has_user
        )

    for at, candidates in parameters.items():
        written = (found for found in candidates if not _is_scraped(at, found.value))
        taken = _outermost(filter(is_credential, written))
        if masks := {
            parameter.span: f"${{{found.variable_for(*parameter[:2])}}}" for parameter in taken
        }:
            found.texts[at] = replace_spans(texts[at], masks)
    return found


def _is_scraped(at: Location, text: str) -> bool:
    """Return True if a text in a link's request is filled in from the page."""
    return as_in_start(at) != at and bool(TEMPLATE.search(text))


def _parameters(at: Location, text: str) -> Iterator[_Parameter]:
    keys = [step for step in at[1:] if isinstance(step, str)]
    is_a_request = at[0] in REQUEST_KEYS
    is_a_header_url = keys[:1] == ["headers"] and text.startswith("http")
    if is_a_header_url or (is_a_request and keys in ([], ["url"])):
        for pair in _QUERY_PARAMETER.finditer(text):
            yield _Parameter(unquote_plus(pair[1]), QueryValue.read(pair[2]), pair.span(2))
        path = re.match(r"(?:.*?//[^/?#]*)?([^?#]*)", text)
        yield from _embedded_parameters(text, *path.span(1)) if path else ()
    elif is_a_request and keys[0] in ("query", "form", "json") and len(keys) > 1:
        yield _Parameter(keys[-1], text, (0, len(text)))
        yield from _embedded_parameters(text, 0, len(text))


def _embedded_parameters(text: str, start: int, end: int) -> Iterator[_Parameter]:
    for pair in _EMBEDDED_PARAMETER.finditer(text, start, end):
        yield _Parameter(pair[1], pair[2], pair.span(2))
    for token in names.VENDOR_TOKEN.finditer(text, start, end):
        yield _Parameter("issued", token[0], token.span())


def _outermost(parameters: Iterator[_Parameter]) -> Iterator[_Parameter]:
    """Yield them in the order of their text, without those that lie in another."""
    reached = 0
    for parameter in sorted(parameters, key=lambda found: (found.span[0], -found.span[1])):
        start, end = parameter.span
        if start >= reached:
            reached = end
            yield parameter


def replace_spans(text: str, masks: Mapping[Span, str]) -> str:
    """Return the text with each of these spans, which do not overlap, replaced by its mask."""
    for (start, end), mask in sorted(masks.items(), reverse=True):
        text = text[:start] + mask + text[end:]
    return text


def _redact_comment(comment: str) -> str:
    found = (
        parameter
        for parameter in _embedded_parameters(comment, 0, len(comment))
        if names.is_likely_credential(*parameter[:2])
    )
    return replace_spans(comment, {parameter.span: REDACTED for parameter in _outermost(found)})


def credential_spans(data: Any, at: Location, value: str) -> list[Span]:
    """Return where this value of a source's data has a credential that is not a variable."""
    section, name = at[-2:-1], str(at[-1])
    if section == ("headers",) and _is_scraped(at, value):
        return []
    if pair := _USER_AND_PASSWORD.match(value):
        # Some APIs and proxies take their key as the user, with no password or any.
        is_a_key = not pair[2] or names.looks_generated(pair[1])
        spans = [pair.span(1)] * is_a_key + [pair.span(2)]
    else:
        is_named = section in (("headers",), ("oauth2",)) and names.hints_at_credential(name)
        is_password = section == ("fill",) and name in _password_fields(data)
        is_password |= (
            is_step_value(at) and not TEMPLATE.fullmatch(value) and _is_typed_password(data, at)
        )
        spans = [(0, len(value))] if is_named or is_password or section == ("cookies",) else []
    return [(start, end) for start, end in spans if start < end and "${" not in value[start:end]]


def session_tokens(at: Location, value: str) -> Iterator[tuple[str, str]]:
    """Yield each token, with its name, in a credential header or in a cookie of a session."""
    section, name = at[-2:-1], str(at[-1])
    if section == ("headers",) and name.lower() == "cookie":
        for cookie, _, its_value in (pair.strip().partition("=") for pair in value.split(";")):
            yield from session_tokens(("cookies", cookie), its_value)
    elif section == ("headers",) or (section == ("cookies",) and names.is_session_cookie(name)):
        yield from ((name, word) for word in value.split() if names.looks_generated(word))


def _password_fields(data: Any) -> list[str]:
    """Return the fields of `login.fill` that may be its password.

    If no name says so, they are all but the user's.
    """
    fill = data["login"].get("fill") if isinstance(data.get("login"), dict) else None
    fields = {str(k): str(v) for k, v in fill.items()} if isinstance(fill, dict) else {}
    return _passwords_among(fields)


def is_step_value(at: Location) -> bool:
    """Return True for the `value` of a step, in `login` or in a kind of page."""
    keys = [step for step in at if isinstance(step, str)]
    is_in_a_step = keys[-2:-1] == ["steps"] and (keys[0], len(keys)) in (("login", 3), ("pages", 4))
    return is_in_a_step and at[-1] == "value"


def _is_typed_password(data: Any, at: Location) -> bool:
    """Return True if the step at this place seems to fill in a password."""
    box = str(reduce(getitem, at[:-1], data).get("fill", ""))
    if at[0] != "login":
        return any(map(names.is_password_name, re.findall(r"[^\W\d_]+", box)))
    steps = data["login"]["steps"]
    filling = [step for step in steps if isinstance(step, dict) and "fill" in step]
    boxes = {str(step["fill"]): str(step.get("value")) for step in filling}
    return bool(box) and (box not in boxes or box in _passwords_among(boxes))


def _passwords_among(fields: dict[str, str]) -> list[str]:
    others = [name for name in fields if not names.is_user_name(name)]
    named = [
        name for name in fields if names.is_password_name(name) or names.hints_at_credential(name)
    ]
    return named or [name for name in others if "${" in fields[name]] or others
