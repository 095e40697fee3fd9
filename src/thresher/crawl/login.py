"""Sign in by a form or by OAuth2, once for all of a run's workers, and again when refused."""

import asyncio
import math
import re
import time
from base64 import b64encode
from collections.abc import Collection
from functools import partial
from urllib.parse import quote_plus

import msgspec
from sqlalchemy import Connection
from yarl import URL

from thresher.crawl.jobs.navigation import Navigator
from thresher.extract import forms
from thresher.extract.document import BadPage, Document
from thresher.extract.fields import excerpt
from thresher.fetch import failures, retry
from thresher.fetch.client import OnSent
from thresher.fetch.cookies import Cookies
from thresher.fetch.source_levels import SourceLevels
from thresher.model import urls
from thresher.model.capture import GONE, REDIRECTS, THROTTLING, Exchange, Response
from thresher.model.reasons import LOGIN_FAILED
from thresher.model.request import Request
from thresher.model.run import Run
from thresher.source.login import Login, OAuth2
from thresher.source.source import Source
from thresher.store.database import Database
from thresher.store.queue import sessions

_POLL_SECONDS = 0.1
_RENEW_AFTER = 0.9  # of a token's life
_SIGN_OUT = re.compile(
    r"(?<![a-z])((log|sign)[-_]?(out|off)|abmelden|deconnexion|uitloggen|cerrar.sesion)(?![a-z])",
    re.IGNORECASE,
)


class LoginRefused(Exception):
    """The site refused the credentials. They are not tried again, as that could lock them."""


class Token(msgspec.Struct):
    """The reply of an OAuth2 token endpoint."""

    access_token: str
    expires_in: float | None = None


class Authenticator:
    """The login state of a session, which it keeps in step with the run's other workers."""

    def __init__(
        self, source: Source, run: Run, database: Database, levels: SourceLevels, cookies: Cookies
    ):
        self._source, self._run, self._database = source, run, database
        self._senders, self._builder = levels.plain_senders, levels.http.builder
        self._cookies = cookies
        self._login, self._oauth2 = source.spec.login, source.spec.oauth2
        self.generation = 0  # of the login in use. Each new one has the next number
        self._is_stale = True
        self._has_worked = self._was_tried = self._pages_show_success = False
        self._expires_at = math.inf
        self._lock = asyncio.Lock()

    def is_needed(self, url: str) -> bool:
        """Return True if `sign_in` must be called before a request for this URL."""
        # However short its life, a token gets the chance to be used.
        is_due = self._is_stale or (self._was_tried and time.time() >= self._expires_at)
        return is_due and self._source.scope.owns(url)

    def is_asked_for(self, response: Response) -> bool:
        """Return True if a response asks for a login in place of the page.

        A response that does not is noted as proof that the login works.
        """
        if not self._source.scope.owns(response.url):
            return False
        self._was_tried = True
        if response.status == 401 or (self._login and self._shows_login(response, self._login)):
            return True
        self._has_worked |= response.status < 400
        return False

    def does_not_reach(self, url: str) -> bool:
        """Return True for another host's URL that gets none of the login's cookies."""
        if not self._login or self._source.scope.owns(url):
            return False
        own = self._cookies.for_url(URL(self._login.url.strip()))
        return bool(own) and set(own).isdisjoint(self._cookies.for_url(URL(url)))

    def renew_after_refusal(self, generation: int) -> bool:
        """Ask for a new login. Return False if that would do no better.

        `generation` is the login that was refused. One that has opened no page yet is not renewed.
        """
        if generation == self.generation and self._has_worked:
            self._is_stale = True
        return generation < self.generation or self._is_stale

    async def sign_in(self, url: str, interval: float, on_sent: OnSent) -> None:
        """Sign in, or wait for another worker that is doing so and adopt its login.

        Raises LoginRefused, or FetchError for a failure that is worth a retry.
        """
        seconds = 4 * (self._source.spec.fetch.timeout + interval)
        async with self._lock:
            while self.is_needed(url):
                claim = partial(
                    sessions.claim_login, run=self._run, stale=self.generation, seconds=seconds
                )
                found = await self._database.transact(claim)
                if found.failure:
                    raise LoginRefused(found.failure)
                if found.is_claimed:
                    await self._sign_in(
                        Navigator(self._senders, interval, on_sent, self._source.scope.owns),
                        found.generation + 1,
                    )
                elif found.generation > self.generation:
                    saved = partial(sessions.cookies_since, run_id=self._run.id, since=0)
                    self._cookies.take_unsaved()  # they are of the login that has gone
                    self._cookies.adopt(sealed := await self._database.transact(saved))
                    if all(map(self._cookies.can_decrypt, [*sealed.values(), found.token])):
                        self._adopt(found.generation, found.token)
                        self._has_worked = True  # another worker's login may be old enough to lapse
                    else:  # it was made on a machine with another key, so this one signs in too
                        self.generation = found.generation
                else:
                    await asyncio.sleep(_POLL_SECONDS)

    async def _sign_in(self, navigator: Navigator, generation: int) -> None:
        token = None
        try:
            if self._login:
                await self._send_form(navigator, self._login)
            elif self._oauth2:
                token = await self._ask_for_token(navigator, self._oauth2)
        except (LoginRefused, failures.FetchError) as error:
            may_pass = isinstance(error, failures.FetchError) and error.may_pass
            failure = None if may_pass else f"{LOGIN_FAILED}: {error}"
            await self._database.transact(
                partial(sessions.release_login, run=self._run, failure=failure)
            )
            raise (LoginRefused(failure) if failure else error) from None
        cookies = self._cookies.take_unsaved()

        def save(conn: Connection) -> None:
            at = sessions.release_login(conn, self._run, generation=generation, token=token)
            sessions.save_cookies(conn, self._run.id, cookies, at)

        await self._database.transact(save)
        self._adopt(generation, token)

    def _adopt(self, generation: int, sealed: bytes | None) -> None:
        self.generation, self._is_stale, self._has_worked = generation, False, False
        self._was_tried = False
        if sealed:
            token, expires_at = msgspec.json.decode(self._cookies.decrypt(sealed))
            self._expires_at = expires_at or math.inf
            self._builder.use_token(token)

    async def _send_form(self, navigator: Navigator, login: Login) -> None:
        url = urls.absolute(login.url) or ""
        had_cookies = bool(self._cookies.for_url(URL(url)))
        page = _unless_unavailable(await navigator.open(Request(url)))
        document = Document(page.response, source=self._source)
        inputs = forms.input_names(document, login.form)
        if (
            not (forms.has_form(document, login.form, login.fill) if had_cookies else inputs)
            and (login.success or page.response.url != url)
            and _is_signed_in(document, login, login.fill)
        ):
            return  # the cookies of an interrupted run still hold
        reply = _unless_unavailable(
            await navigator.submit(page, login.form, tuple(login.fill.items()), self._source)
        ).response
        # The form is known again by inputs that it really has, whatever `fill` calls them.
        known = [name for name in login.fill if name in inputs]
        if not _is_signed_in(Document(reply, source=self._source), login, known or inputs):
            sign = f"no `{login.success}`" if login.success else "the form again"
            reason = f"the next page (HTTP {reply.status}) shows {sign}. Check `login.fill`"
            if unknown := ", ".join(name for name in login.fill if name not in inputs):
                reason += f": the form has no input {unknown}, but {excerpt(', '.join(inputs))}"
            raise LoginRefused(reason)

    async def _ask_for_token(self, navigator: Navigator, oauth2: OAuth2) -> bytes:
        form = {"grant_type": "client_credentials", **oauth2.form}
        headers = {"Accept": "application/json"}
        if oauth2.send_as == "form":
            form |= {"client_id": oauth2.client_id, "client_secret": oauth2.client_secret}
        else:
            pair = map(self._source.secrets.expand, (oauth2.client_id, oauth2.client_secret))
            encoded = b64encode(":".join(map(quote_plus, pair)).encode()).decode()
            headers["Authorization"] = f"Basic {encoded}"
        self._builder.use_token(None)
        request = Request(
            urls.absolute(oauth2.url) or "", "POST", tuple(headers.items()), tuple(form.items())
        )
        reply = _unless_unavailable(await navigator.open(request)).response
        try:
            token = msgspec.json.decode(reply.body, type=Token, strict=False)
        except msgspec.DecodeError:
            remedy = "Check `client_id` and `client_secret`, or try `send_as: form`"
            raise LoginRefused(f"no token came (HTTP {reply.status}). {remedy}") from None
        expires_at = token.expires_in and time.time() + _RENEW_AFTER * token.expires_in
        return self._cookies.encrypt(msgspec.json.encode([token.access_token, expires_at]))

    def _shows_login(self, response: Response, login: Login) -> bool:
        if response.status in REDIRECTS:
            target = urls.resolver(response.url)(response.header("location") or "") or ""
            return _path(target) == _path(urls.absolute(login.url) or "")
        document = Document(response, source=self._source)
        is_signed_in = _shows(document, login.success) if login.success else _can_sign_out(document)
        self._pages_show_success |= is_signed_in
        if is_signed_in and login.success:
            return False
        has_form = forms.has_form(document, login.form, login.fill)
        return has_form or (not is_signed_in and self._is_for_guests(document, login))

    def _is_for_guests(self, document: Document, login: Login) -> bool:
        """Return True if a page links to the login, where others show that we are signed in."""
        if not self._pages_show_success or document.format != "html":
            return False
        if document.response.status in GONE:  # often a static page; the review asks for it again
            return False
        targets = (
            document.resolve(link.attr("href") or "")
            for link in document.markup.root.select("a[href]")
        )
        return _path(urls.absolute(login.url) or "") in {_path(url) for url in targets if url}


def _is_signed_in(document: Document, login: Login, inputs: Collection[str]) -> bool:
    """Return True if a page shows `success`, or else lacks the form with these inputs."""
    if login.success:
        return _shows(document, login.success)
    return document.response.status < 300 and not forms.has_form(document, login.form, inputs)


def _shows(document: Document, selector: str) -> bool:
    """Return True if a page that was served with success has such an element."""
    try:
        markup = document.markup if document.response.status < 300 else None
    except BadPage:
        return False
    return bool(markup and markup.select(markup.root, selector))


def _can_sign_out(document: Document) -> bool:
    """Return True if a page has a link or a form that signs out."""
    ways = document.markup.root.select("a[href], form[action]") if document.format == "html" else ()
    return any(_SIGN_OUT.search(way.attr("href") or way.attr("action") or "") for way in ways)


def _unless_unavailable(exchange: Exchange) -> Exchange:
    """Return the exchange, or raise FetchError if the server is failing or throttling."""
    response = exchange.response
    if response.status >= 500 or response.status in THROTTLING:
        raise failures.FetchError(
            f"HTTP {response.status}", may_pass=True, wait=retry.retry_after(response)
        )
    return exchange


def _path(url: str) -> str:
    return urls.without_fragment(url).partition("?")[0].rstrip("/")
