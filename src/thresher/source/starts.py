"""Turns the entries of a source's `start` into requests."""

import re
from base64 import b64encode
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import quote_plus, unquote

from thresher.model import jsontext, limits, urls
from thresher.model.context import NO_CONTEXT, Context
from thresher.model.request import Pairs, Request
from thresher.model.secrets import PLACEHOLDER, Secrets
from thresher.source.requests import LinkRequest, Start


class StartRequest(NamedTuple):
    """A request with which a run begins, and its kind of page."""

    request: Request
    kind: str
    context: Context = NO_CONTEXT


def checked_url(text: str) -> str:
    """Return a text as an absolute web URL. A ValueError says what is wrong with it."""
    url = urls.absolute(text.strip())
    if url is None or not urls.is_web(url):
        shown = re.sub(r"(?<![^/])[^/]*@", "", text)[:80]
        bare = re.fullmatch(r"[\w-]+(\.[\w-]+)*(:\d+)?(/\S*)?", shown.strip())
        hint = f'Did you mean "https://{shown}"?' if bare else "Write it like https://example.com/"
        raise ValueError(f'"{shown}" is not an http or https URL. {hint}')
    if len(url) > limits.URL_LENGTH:
        raise ValueError(f"this URL is over {limits.URL_LENGTH:,} characters. Shorten it.")
    return urls.without_fragment(url)


def request_for(start: Start) -> Request:
    """Build the request for an entry of `start`, without its URL's user and password."""
    return build(start, checked_url(start.url))


def build(start: LinkRequest, url: str) -> Request:
    """Build a request as it is written, to an absolute URL, without its user and password."""
    url = urls.without_credentials(url)
    if query := query_string(start.query):
        url += ("&" if "?" in url else "?") + query
    has_body = start.form is not None or start.json_ is not None or start.from_form
    return Request(
        url,
        start.method or ("POST" if has_body else "GET"),
        tuple(sorted(start.headers.items())),
        None if start.form is None else pairs_of(start.form),
        None if start.json_ is None else jsontext.dumps(start.json_),
        start.from_form,
    )


def basic_authorization(url: str, secrets: Secrets) -> str | None:
    """Return the Authorization header for the user and password in a URL, if any."""
    credentials, at, _ = url.split("/", 3)[2].rpartition("@")
    if not at:
        return None
    user, _, password = credentials.partition(":")
    pair = secrets.expand(f"{unquote(user)}:{unquote(password)}")
    return f"Basic {b64encode(pair.encode()).decode()}"


def query_string(parameters: Mapping[str, tuple[str, ...]]) -> str:
    """Encode parameters for a URL, but leave each `${NAME}` to be filled in on sending."""
    return "&".join(f"{_escaped(name)}={_escaped(value)}" for name, value in pairs_of(parameters))


def pairs_of(values: Mapping[str, tuple[str, ...]]) -> Pairs:
    """Return a pair for each value of each name."""
    return tuple((name, value) for name, several in values.items() for value in several)


def _escaped(text: str) -> str:
    pieces = PLACEHOLDER.split(text)
    return "".join(f"${{{p}}}" if at % 2 else quote_plus(p) for at, p in enumerate(pieces))
