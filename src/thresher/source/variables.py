"""`${NAME}` in a source, from the environment or a `.env` file.

In a request it stays as written until the request is sent, so that what is stored holds no
secret. Elsewhere, and in a URL's host, the value is needed at once.
"""

import re
from collections.abc import Mapping
from itertools import pairwise
from typing import TYPE_CHECKING, Any, cast

from thresher.model.errors import Problem, SourceError
from thresher.model.secrets import REDACTED_PREFIX, QueryValue
from thresher.source.credential_names import ends_like_credential, looks_generated
from thresher.source.credentials import (
    REDACTED,
    REQUEST_KEYS,
    as_in_start,
    credential_spans,
    find_credentials,
    is_step_value,
    replace_spans,
    session_tokens,
)
from thresher.source.values import as_text
from thresher.source.yamlfile import Location

if TYPE_CHECKING:
    from thresher.source.merged_file import MergedFile

NOT_STORED = "this credential is not stored. Run the source from its file."

_USE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}", re.ASCII)
_SHELL_FORM = re.compile(r"(?<!\$)\$\{(?:(\w+):[-?=+][^{}]*| +(\w+) *)\}", re.ASCII)
_BEFORE_PATH = re.compile(r"\s*(?:[A-Za-z]+://)?(?:[^/?#]*@)?([^/?#]*)")
ENCODED_FILE = re.compile(r"\s*(M|LS0t)[A-Za-z0-9+/=\s]{60,}")  # DER or PEM, in base64
_MIN_DISTINCTIVE = 8  # characters: a shorter value may be part of any word
_SENT_KEYS = ("headers", "cookies", "proxy", "user_agent")
_STORED_KEYS = {"name", "table", "value", "default", "map", "inputs", "watermark"}
_STORED_KEYS |= {"expr", "replace"}


class Variables:
    """A source's data with its variables filled in, and the secrets that its requests need."""

    def __init__(self, file: "MergedFile", environment: Mapping[str, str]) -> None:
        self._file = file
        self._environment = environment
        self.written = find_credentials(file.data)
        self.secrets: dict[str, str] = dict(self.written.values)
        self.expanded: dict[str, str] = {}
        self.unset: list[Problem] = []  # only sending needs these
        self.problems: list[Problem] = []
        self.unknown: set[tuple[str, int]] = (
            set()
        )  # the files and lines whose value cannot be judged
        self._redacted: dict[Location, str] = {}  # what to store in place of a credential
        self.tls: dict[str, str] = {}  # `fetch.tls`, filled in
        self._sent: set[str] = set()
        self._credentials: set[str] = set()
        self.data = self._walk(file.data, ())
        self._credentials -= self.written.doubtful

    @property
    def ordinary(self) -> set[str]:
        """The variables in requests that are not named as credentials, or are plain words."""
        words = {name for name, value in self.secrets.items() if value.replace(" ", "").isalpha()}
        return self._sent - (self._credentials - words)

    @property
    def texts_to_store(self) -> dict[str, str]:
        """The text of each of its files, without the credentials that they write out."""
        texts = self._file.with_values(self.written.texts | self._redacted, _in_place_of_unused)
        return {name: self.written.redact_repeats(text) for name, text in texts.items()}

    def mask(self, message: str) -> str:
        """Replace the variables' values in an error message with their names."""
        values = (self.expanded | self.secrets).items()
        for name, value in sorted(values, key=lambda item: -len(item[1])):
            if len(value) >= _MIN_DISTINCTIVE:
                message = message.replace(value, f"${{{name}}}")
                # A message cuts a long value short before its closing quote.
                for size in range(min(len(value), 100), _MIN_DISTINCTIVE - 1, -1):
                    message = message.replace(f'{value[:size]}"', f'${{{name}}}"')
            elif value:
                message = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", f"${{{name}}}", message)
        return message

    def _walk(self, value: Any, at: Location) -> Any:
        if isinstance(value, dict):
            return {key: self._walk(item, (*at, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self._walk(item, (*at, index)) for index, item in enumerate(value)]
        value = self.written.texts.get(at, value)
        if at[-2:-1] in (("headers",), ("cookies",), ("fill",), ("oauth2",)) and "json" not in at:
            value = as_text(value)  # a key may be all digits
        if is_typed := is_step_value(at):
            value = as_text(value)
        if at[:-1] == ("fetch", "tls") and isinstance(value := as_text(value), str):
            return self._expand_tls(value, at)
        if not isinstance(value, str) or not at:
            return value
        if shell := _SHELL_FORM.search(value):
            message = f"a variable has no spaces or default. Write ${{{shell[1] or shell[2]}}}."
            self.problems.append(self._file.problem(at, message))
            self.unknown.add(self._file.line_of(at))
        keys = [step for step in as_in_start(at) if isinstance(step, str)]
        is_sent = is_typed or (at[0] == "fetch" and at[1:2] and at[1] in _SENT_KEYS)
        if keys[0] not in REQUEST_KEYS and not is_sent:
            return _USE.sub(lambda use: self._expand_now(use, at), value)
        kept = self._redact_literal(value, at)
        if kept != value:
            return kept
        if keys[0] in REQUEST_KEYS and keys[1:] in ([], ["url"]):
            value = self._expand_host(value, at)
        return _USE.sub(lambda use: self._defer(use, at), value)

    def _expand_tls(self, value: str, at: Location) -> str:
        """Fill in a value of `fetch.tls` apart from the secrets, which a request could name."""
        unset = len(self.unset)
        filled = _USE.sub(
            lambda use: use[0][1:] if use[1] else self._look_up(use[2], at, self.unset) or "", value
        )
        if value == REDACTED:
            self.unset.append(self._file.problem(at, NOT_STORED))
        may_be_a_key = "PRIVATE KEY" in value or ENCODED_FILE.fullmatch(value)
        if may_be_a_key or (at[-1] == "password" and not _USE.search(value)):
            value = self._redacted[at] = REDACTED
        if len(self.unset) == unset:
            self.tls[str(at[-1])] = filled
        return value

    def _expand_host(self, url: str, at: Location) -> str:
        host = _BEFORE_PATH.match(url)
        assert host is not None
        expanded = _USE.sub(lambda use: self._expand_url_variable(use, at), host[1])
        return url[: host.start(1)] + expanded + url[host.end(1) :]

    def _expand_url_variable(self, use: re.Match[str], at: Location) -> str:
        """Expand a variable that holds a URL, but keep its query and tokens secret."""
        address, mark, query = self._expand_now(use, at).partition("?")
        path = _BEFORE_PATH.sub("", address, count=1)
        origin = address.removesuffix(path)
        patterns = repr(cast(dict[str, Any], self._file.data).get("pages"))
        for number, token in enumerate(filter(looks_generated, re.findall(r"[\w-]+", path)), 1):
            if not (use[0] in patterns or token in patterns):  # they would match no masked URL
                path = path.replace(token, self._add_secret(f"{use[2]}_PATH_{number}", token))
        kept = []
        for number, pair in enumerate(filter(None, query.split("&")), 1):
            (name, _, value), variable = pair.partition("="), f"{use[2]}_{number}"
            kept.append(
                f"{name}={self._add_secret(variable, QueryValue.read(value))}" if value else name
            )
            if value and not ends_like_credential(name):
                self._sent.add(variable)
        return origin + path + mark + "&".join(kept)

    def _add_secret(self, name: str, secret: str) -> str:
        self.secrets[name] = secret
        return f"${{{name}}}"

    def _redact_literal(self, value: str, at: Location) -> str:
        """Note what is to be stored in place of a credential, and return the value to use."""
        if not (spans := credential_spans(self._file.data, at, value)):
            return value
        stored = self._redacted[at] = replace_spans(value, dict.fromkeys(spans, REDACTED))
        if any(value[start:end] == REDACTED for start, end in spans):
            self.unset.append(self._file.problem(at, NOT_STORED))
        if as_in_start(at)[0] == "start" and at[-2:-1] == ("headers",) and stored == REDACTED:
            return self._add_secret(f"THRESHER_HEADER_{len(self._redacted)}", value)
        if is_step_value(at):
            return self._add_secret(f"THRESHER_PASSWORD_{len(self._redacted)}", value)
        for name, token in session_tokens(at, value):  # which a page may repeat
            self._add_secret(variable := self.written.variable_for(name, token), token)
            self._sent |= {variable} & self.written.doubtful
        return value

    def _expand_now(self, use: re.Match[str], at: Location) -> str:
        if use[1]:
            return use[0][1:]
        if stored := _stored_key(at):
            message = f"`{stored}` is stored, so it cannot hold {use[0]}. Write the value out."
            self.problems.append(self._file.problem(at, message))
        elif (value := self._look_up(use[2], at, self.problems)) is not None:
            self.expanded[use[2]] = value
            return value
        self.unknown.add(self._file.line_of(at))
        return use[0]

    def _defer(self, use: re.Match[str], at: Location) -> str:
        if use[1]:
            return use[0][1:]
        self._sent.add(use[2])
        names = (use[2], str(at[-1]), use.string[: use.start()][-50:])
        is_named = use[2].startswith(REDACTED_PREFIX) or any(map(ends_like_credential, names))
        if is_named or "cookies" in at:
            self._credentials.add(use[2])
        if use[2] in self.secrets or self._file.line_of(at) in self.unknown:
            return use[0]
        value = self._look_up(use[2], at, self.unset)
        if value and at[:2] == ("fetch", "proxy") and "://" in value:  # a list, one on each line
            value = " ".join(value.split())
        if value is not None and re.search(r"[\x00-\x08\x0a-\x1f\x7f]", value):
            message = f"{use[0]} holds a line break or a control character. Remove it."
            self.unset.append(self._file.problem(at, message))
        elif value is not None:
            self.secrets[use[2]] = value
        return use[0]

    def _look_up(self, name: str, at: Location, problems: list[Problem]) -> str | None:
        if name.upper().startswith("THRESHER_"):
            message = f"${{{name}}} is thresher's own setting, which no source may read. Rename it."
            self.problems.append(self._file.problem(at, message))
            return None
        if name.startswith(REDACTED_PREFIX):
            problems.append(self._file.problem(at, NOT_STORED))
            return None
        try:
            value = self._environment[name].strip()
            value.encode()
        except SourceError as error:
            problems += error.problems
        except UnicodeError:
            problems.append(self._file.problem(at, f"${{{name}}} is not UTF-8. Set it again."))
        except KeyError:
            message = f"${{{name}}} is not set. Export it, or put {name}=… in a .env file."
            problems.append(self._file.problem(at, message))
        else:
            return value
        return None


def _in_place_of_unused(at: Location) -> str | None:
    """Return what to store for a value of a base that is overridden, if it could be a secret."""
    may_be_sent = at[0] in (*REQUEST_KEYS, "fetch") or not {"request", "steps"}.isdisjoint(at)
    # As a variable it is an error, should an edit bring it into use while the base is gone.
    return f"${{{REDACTED_PREFIX}OVERRIDDEN}}" if may_be_sent else None


def _stored_key(at: Location) -> str | None:
    """Return the key above a value, if what it holds ends in the database."""
    for before, step in pairwise(("", *at)):
        # A field or a kind may happen to be called `name` or `value`.
        if step in _STORED_KEYS and before not in ("fields", "vars", "pages"):
            return str(step)
    return None
