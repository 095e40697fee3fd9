"""Builds a request's URL, headers and body. Secrets go only to a source's own hosts."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from typing import NamedTuple
from urllib.parse import urlencode

from multidict import CIMultiDict

from thresher.fetch import digest_auth, proxies
from thresher.model import compression, urls
from thresher.model.request import Pairs, Request
from thresher.model.secrets import PLACEHOLDER, Secrets, escape_for_json, escape_for_url
from thresher.source.credential_names import is_archivable_request_header, is_credential_header
from thresher.source.proxies import written as written_proxies
from thresher.source.source import Source

_ACCEPT = "text/html,application/xhtml+xml,application/json,application/xml;q=0.9,*/*;q=0.8"
_SET_BY_A_LEVEL = ("cookie", "accept-encoding")
_NO_SECRETS = Secrets({})


class Headers(NamedTuple):
    """A request's headers as they are sent, and the few of them that are archived."""

    sent: CIMultiDict[str]
    archived: Pairs


def user_agent(source: Source) -> str:
    """Return the source's User-Agent, with any variable filled in."""
    return source.secrets.expand(_written_user_agent(source))


def _written_user_agent(source: Source) -> str:
    fetch = source.spec.fetch
    in_headers = [value for name, value in fetch.headers.items() if name.lower() == "user-agent"]
    return fetch.user_agent or next(iter(in_headers), _bot_name())


@cache
def _bot_name() -> str:
    return f"thresher/{version('thresher')} (bot)"


class RequestBuilder:
    """Fills a source's headers, credentials and `${NAME}` values into its requests.

    `site_secrets` are the values that the site may repeat. `all_secrets` has the proxy's too.
    """

    def __init__(self, source: Source, proxy: str | None) -> None:
        self._source, self._settings = source, (fetch := source.spec.fetch)
        self.proxy = proxy
        # Any page can write ${NAME} in a link, so what only the proxy needs must never expand.
        for_the_site = source.spec.model_dump_json(exclude={"fetch": {"proxy"}})
        self._secrets = source.secrets.without(
            _variables_in(" ".join(written_proxies(fetch.proxy))) - _variables_in(for_the_site)
        )
        encoded = _basic_credentials(source, self.proxy)
        self.site_secrets = self._secrets.with_values(encoded)
        self.all_secrets = source.secrets.with_values(encoded | proxies.secrets_of(proxy))
        self._public = CIMultiDict({"Accept": _ACCEPT, "Accept-Encoding": compression.ACCEPTED})
        self._usual = {*self._public.items(), ("User-Agent", _bot_name())}
        self._public.update({k: v for k, v in fetch.headers.items() if k[:6].lower() == "accept"})
        self._public["User-Agent"] = _written_user_agent(source)
        self._user_agent = user_agent(source)
        self._digest = digest_auth.DigestAuth()
        self._token: dict[str, str] = {}  # as a header

    def use_token(
        self, token: str | None, header: str = "Authorization", scheme: str = "Bearer"
    ) -> None:
        """Send this token from now on, and mask it like any other secret."""
        self._token = {header: f"{scheme} {token}".strip()} if token else {}
        masked = {"THRESHER_TOKEN": token or ""}
        self.site_secrets = self.site_secrets.with_values(masked)
        self.all_secrets = self.all_secrets.with_values(masked)

    def url(self, request: Request) -> str:
        """Return the URL to send."""
        return self._secrets_for(request).expand(request.url, escape_for_url)

    def body(self, request: Request) -> bytes:
        """Return the body to send."""
        return _body(request, self._secrets_for(request))

    def headers(self, request: Request, validators: Pairs, cookies: Pairs) -> Headers:
        """Return the headers to send and to archive, with these validators and cookies."""
        written = self._public.copy()
        if request.json is not None:
            written["Content-Type"] = "application/json"
        elif request.form is not None:
            written["Content-Type"] = "application/x-www-form-urlencoded"
        # An HTTP client refuses to send a control character, even one that the site chose.
        written.update([pair for pair in validators if pair[1].isprintable()])
        if self._source.scope.owns(request.url):
            if authorization := self._authorization(request):
                written["Authorization"] = authorization
            written.update(self._settings.headers)
            written.update(self._token)
            written.update(request.headers)
            expand, sent = self._secrets.expand, written.copy()
            if self._secrets or request.headers:
                sent = CIMultiDict([(name, expand(value)) for name, value in written.items()])
            if given := self._settings.cookies:  # the site's own value takes a given one's place
                renewed = dict(cookies)
                own = [(k, expand(v)) for k, v in given.items() if k not in renewed]
                cookies = (*own, *cookies)
        else:
            written.update([pair for pair in request.headers if not is_credential_header(*pair)])
            sent = written.copy()
            sent["User-Agent"] = self._user_agent
        if cookies:
            pairs = [f"{name}={value}" for name, value in cookies]
            sent["Cookie"] = "; ".join([*sent.getall("Cookie", ()), *pairs])
        harmless = [pair for pair in written.items() if is_archivable_request_header(pair[0])]
        return Headers(sent, tuple(harmless))

    def custom_headers(self, headers: Iterable[tuple[str, str]]) -> Pairs:
        """Return the headers that the source chose, without those that a level sets."""
        return tuple(
            (str(name), value)
            for name, value in headers
            if (name, value) not in self._usual and name.lower() not in _SET_BY_A_LEVEL
        )

    def check_challenge(self, request: Request, sent: str, status: int, headers: Pairs) -> None:
        """Raise Challenged if a response asks for a URL's user and password by Digest.

        `sent` is the request's Authorization header.
        """
        if self._source.authorizations and self._basic(request):
            offers = (value for name, value in headers if name.lower() == "www-authenticate")
            self._digest.receive(request.url, sent, status, offers)

    def secrets_in_response(self, sent: str, status: int) -> Secrets:
        """Return what to mask in the response to a request with this Authorization header."""
        known = self.all_secrets if status >= 400 else self.site_secrets  # it may be the proxy's
        answer = digest_auth.answer_in(sent).get("response")
        return known.with_values({"THRESHER_DIGEST": answer}) if answer else known

    def _secrets_for(self, request: Request) -> Secrets:
        is_allowed = self._secrets and self._source.scope.owns(request.url)
        return self._secrets if is_allowed else _NO_SECRETS

    def _authorization(self, request: Request) -> str | None:
        if not (basic := self._basic(request)):
            return None
        digest = self._digest.header(basic, request.method, self.url(request), self.body(request))
        return digest or (basic if self._settings.auth == "auto" else None)

    def _basic(self, request: Request) -> str | None:
        known = self._source.authorizations
        if not (known and self._source.scope.owns(request.url)):
            return None
        host = urls.host_of(request.url)
        # A start URL's password follows it from http to https.
        return known.get(host) or known.get(f"{host.removesuffix(':443')}:80")


def archived_body(request: Request) -> bytes:
    """Return a request's body as it is archived, with each `${NAME}` unexpanded."""
    return _body(request, _NO_SECRETS)


def _body(request: Request, secrets: Secrets) -> bytes:
    if request.json is not None:
        return secrets.expand(request.json, escape_for_json).encode()
    if not request.form:
        return b""
    pairs = [(name, secrets.expand(value)) for name, value in request.form]
    return urlencode(pairs, encoding=request.charset, errors="xmlcharrefreplace").encode()


def _variables_in(text: str) -> set[str]:
    return set(PLACEHOLDER.findall(text))


def _basic_credentials(source: Source, proxy: str | None) -> dict[str, str]:
    """Name each Basic credential as it is sent, to mask it in pages that echo headers."""
    encoded = [header.removeprefix("Basic ") for header in source.authorizations.values()]
    encoded += filter(None, [proxies.basic_credentials(proxy)])
    return {f"THRESHER_BASIC_{number}": text for number, text in enumerate(encoded, 1)}
