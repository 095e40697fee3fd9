"""Find the credentials that a source writes out as a request's parameters, and name them.

Each becomes a variable such as `${REDACTED_API_KEY}`, and is then kept out of what is stored like
any other. A new key keeps that name, and so makes no new pages. A long value that may be an id
instead has a number in its name that changes with it.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import unquote_plus

from thresher.model.ids import digest
from thresher.model.secrets import REDACTED_PREFIX, QueryValue, escape_for_url
from thresher.source import credential_names as signs
from thresher.source.credential_names import is_generated, names_a_password, names_a_user
from thresher.source.values import as_text
from thresher.source.yamlfile import Location

REQUESTS = ("start", "sitemaps", "feeds", "login", "oauth2")
REDACTED = "REDACTED"

_IN_A_QUERY = re.compile(r"(?<=[?&])([\w.%\[\]-]+)=([^&#\s]+)")
# As in `;key=…`, in a query or JSON that is itself a value, or in GraphQL. The value has a digit.
_IN_A_TEXT = re.compile(
    r"""(?<![\w.-])([\w.-]++)["']?\s*[=:]\s*["']?(?:Bearer |Basic |Token )?"""
    r"((?=[\w.+=%~-]{0,100}\d)[\w.+=%~-]{12,})"
)
_COMMENT = re.compile(r"(?<!\S)#.*")

Span = tuple[int, int]


class _Parameter(NamedTuple):
    name: str
    value: str
    span: Span  # of the value, in the text that holds it


@dataclass
class WrittenCredentials:
    values: dict[str, str] = field(default_factory=dict)  # by the name of the variable
    doubtful: set[str] = field(default_factory=set)  # those of them that may be no secret
    texts: dict[Location, str] = field(default_factory=dict)  # with variables in their place

    def variable_for(self, name: str, value: str) -> str:
        """Return the variable that has this parameter's value, which is added if it is new."""
        if known := next((one for one, its in self.values.items() if its == value), None):
            return known
        is_certain = signs.is_certain(name, value)
        stem = REDACTED_PREFIX + re.sub(r"[^A-Z\d]+", "_", name.upper()).strip("_")
        # Two bytes of a digest show an edit, and are too few to give a long value away.
        if not is_certain and len(value) >= signs.SHORTEST_RANDOM:
            stem += f"_{int.from_bytes(digest(value)[:2])}"
        numbered = (f"{stem}_{number}" for number in range(2, len(self.values) + 2))
        variable = next(one for one in (stem, *numbered) if one not in self.values)
        self.values[variable] = value
        self.doubtful |= set() if is_certain else {variable}
        return variable

    def without_the_rest(self, text: str) -> str:
        """Take out of a source's text the repeats of the certain ones, and any in its comments."""
        certain = [value for name, value in self.values.items() if name not in self.doubtful]
        for value in sorted(certain, key=len, reverse=True):
            text = text.replace(value, REDACTED).replace(escape_for_url(value), REDACTED)
        return _COMMENT.sub(lambda comment: _without_credentials(comment[0]), text)


def find_credentials(data: object) -> WrittenCredentials:
    """Return the credentials in the URLs, `query`, `form` and `json` of a source's data."""
    if not isinstance(data, dict):
        return WrittenCredentials()
    texts = dict(text for key in (*REQUESTS, "fetch") for text in _texts(data.get(key), (key,)))
    parameters = {at: list(_parameters(at, text)) for at, text in texts.items()}
    values: dict[str, set[str]] = {}
    for parameter in (one for several in parameters.values() for one in several):
        values.setdefault(parameter.name, set()).add(parameter.value)
    found, has_user = WrittenCredentials(), any(map(signs.names_a_user, values))

    def is_taken(one: _Parameter) -> bool:
        is_alone = len(values[one.name]) == 1
        return signs.is_likely(one.name, one.value, is_alone=is_alone, has_user=has_user)

    for at, several in parameters.items():
        taken = _outermost(filter(is_taken, several))
        if masks := {one.span: f"${{{found.variable_for(*one[:2])}}}" for one in taken}:
            found.texts[at] = replaced(texts[at], masks)
    return found


def _texts(value: Any, at: Location) -> Iterator[tuple[Location, str]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _texts(item, (*at, key))
    elif isinstance(text := value if "json" in at else as_text(value), str):
        yield at, text


def _parameters(at: Location, text: str) -> Iterator[_Parameter]:
    keys = [step for step in at[1:] if isinstance(step, str)]
    is_a_request = at[0] in REQUESTS
    is_a_header_url = keys[:1] == ["headers"] and text.startswith("http")
    if is_a_header_url or (is_a_request and keys in ([], ["url"])):
        for pair in _IN_A_QUERY.finditer(text):
            yield _Parameter(unquote_plus(pair[1]), QueryValue.read(pair[2]), pair.span(2))
        path = re.match(r"(?:.*?//[^/?#]*)?([^?#]*)", text)
        yield from _within(text, *path.span(1)) if path else ()
    elif is_a_request and keys[0] in ("query", "form", "json") and len(keys) > 1:
        yield _Parameter(keys[-1], text, (0, len(text)))
        yield from _within(text, 0, len(text))


def _within(text: str, start: int, end: int) -> Iterator[_Parameter]:
    for pair in _IN_A_TEXT.finditer(text, start, end):
        yield _Parameter(pair[1], pair[2], pair.span(2))
    for token in signs.ISSUED.finditer(text, start, end):
        yield _Parameter("issued", token[0], token.span())


def _outermost(parameters: Iterator[_Parameter]) -> Iterator[_Parameter]:
    """Yield them in the order of their text, without those that lie in another."""
    reached = 0
    for one in sorted(parameters, key=lambda one: (one.span[0], -one.span[1])):
        start, end = one.span
        if start >= reached:
            reached = end
            yield one


def replaced(text: str, masks: Mapping[Span, str]) -> str:
    """Return the text with each of these spans, which do not overlap, replaced by its mask."""
    for (start, end), mask in sorted(masks.items(), reverse=True):
        text = text[:start] + mask + text[end:]
    return text


def _without_credentials(comment: str) -> str:
    found = (one for one in _within(comment, 0, len(comment)) if signs.is_likely(*one[:2]))
    return replaced(comment, {one.span: REDACTED for one in _outermost(found)})


_USER_AND_PASSWORD = re.compile(r"\s*\w+://([^/?#:]*)(?::([^/?#]*))?@")
_CREDENTIAL_NAME = re.compile("auth|cookie|token|secret|key|pass|pw|pin|session", re.IGNORECASE)
_SESSION_COOKIE = re.compile("sid$|sess|auth|token|jwt|login|remember", re.IGNORECASE)


def credential_spans(data: Any, at: Location, value: str) -> list[Span]:
    """Return where this value of a source's data has a credential that is not a variable."""
    section, name = at[-2:-1], str(at[-1])
    if pair := _USER_AND_PASSWORD.match(value):
        # Some APIs and proxies take their key as the user, with no password or any.
        is_a_key = not pair[2] or is_generated(pair[1])
        spans = [pair.span(1)] * is_a_key + [pair.span(2)]
    else:
        is_named = section in (("headers",), ("oauth2",)) and _CREDENTIAL_NAME.search(name)
        is_password = section == ("fill",) and name in _passwords(data)
        spans = [(0, len(value))] if is_named or is_password or section == ("cookies",) else []
    return [(start, end) for start, end in spans if start < end and "${" not in value[start:end]]


def session_tokens(at: Location, value: str) -> Iterator[tuple[str, str]]:
    """Yield each token, with its name, in a credential header or in a cookie of a session."""
    section, name = at[-2:-1], str(at[-1])
    if section == ("headers",) and name.lower() == "cookie":
        for cookie, _, its_value in (pair.strip().partition("=") for pair in value.split(";")):
            yield from session_tokens(("cookies", cookie), its_value)
    elif section == ("headers",) or (section == ("cookies",) and _SESSION_COOKIE.search(name)):
        yield from ((name, word) for word in value.split() if is_generated(word))


def _passwords(data: Any) -> list[str]:
    """The fields of `login.fill` that may be its password: any but the user's, if none says so."""
    fill = data["login"].get("fill") if isinstance(data.get("login"), dict) else None
    fields = {str(k): str(v) for k, v in fill.items()} if isinstance(fill, dict) else {}
    others = [name for name in fields if not names_a_user(name)]
    named = [name for name in fields if names_a_password(name) or _CREDENTIAL_NAME.search(name)]
    return named or [name for name in others if "${" in fields[name]] or others
