"""Keep a session's login in step with the run's other workers, so that only one signs in."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

import msgspec
from sqlalchemy import Connection
from yarl import URL

from thresher.crawl.jobs.navigation import Navigator
from thresher.crawl.login.browser import take_steps
from thresher.crawl.login.form import send_form
from thresher.crawl.login.grant import Grant, LoginRefused
from thresher.crawl.login.oauth2 import ask_for_token
from thresher.crawl.login.signs import LapseDetector
from thresher.fetch import failures
from thresher.fetch.client import OnSent
from thresher.fetch.cookies import Cookies
from thresher.fetch.levels.script import StepFailed
from thresher.fetch.source_levels import SourceLevels
from thresher.model.capture import Response
from thresher.model.reasons import LOGIN_FAILED
from thresher.model.run import Run
from thresher.source.source import Source
from thresher.store.database import Database
from thresher.store.queue import sessions

_POLL_SECONDS = 0.1
_CLAIM_SECONDS = 30  # for which others wait for a worker that dies as it signs in


class Authenticator:
    """The login state of a session, which it keeps in step with the run's other workers."""

    def __init__(
        self, source: Source, run: Run, database: Database, levels: SourceLevels, cookies: Cookies
    ):
        self._source, self._run, self._database = source, run, database
        self._levels, self._builder = levels, levels.http.builder
        self._cookies, self._session = cookies, cookies.session
        self._login, self._oauth2 = source.spec.login, source.spec.oauth2
        self.generation = 0  # of the login in use. Each new one has the next number
        self._is_stale = True
        self._has_worked = self._was_tried = False
        self._lapses = LapseDetector(self._login, source) if self._login else None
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
        if self.has_lapsed(response):
            return True
        self._has_worked |= response.status < 400
        return False

    def has_lapsed(self, response: Response) -> bool:
        """Return True if a response asks for a login. It may be a page that is still loading."""
        lapses = self._lapses
        is_own = self._source.scope.owns(response.url)
        return is_own and (response.status == 401 or bool(lapses and lapses.shows_lapse(response)))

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
        async with self._lock:
            while self.is_needed(url):
                claim = partial(
                    sessions.claim_login,
                    run=self._run,
                    session=self._session,
                    stale=self.generation,
                    seconds=_CLAIM_SECONDS,
                )
                found = await self._database.transact(claim)
                if found.failure:
                    raise LoginRefused(found.failure)
                if found.is_claimed:
                    await self._sign_in(interval, on_sent, found.generation + 1)
                elif found.generation > self.generation:
                    saved = partial(sessions.cookies_of, run_id=self._run.id, session=self._session)
                    self._cookies.take_unsaved()  # they are of the login that has gone
                    self._cookies.adopt(sealed := await self._database.transact(saved))
                    if all(map(self._cookies.can_decrypt, [*sealed.values(), found.token])):
                        self._adopt(found.generation, found.token)
                        self._has_worked = True  # another worker's login may be old enough to lapse
                    else:  # it was made on a machine with another key, so this one signs in too
                        self.generation = found.generation
                else:
                    await asyncio.sleep(_POLL_SECONDS)

    async def _sign_in(self, interval: float, on_sent: OnSent, generation: int) -> None:
        try:
            async with self._keeping_the_claim():
                grant = await self._get_grant(interval, on_sent)
        except (LoginRefused, failures.FetchError) as error:
            # What fails through a proxy is not stored, since that proxy may be mended.
            is_proxied = bool(self._source.spec.fetch.proxy) and not isinstance(error, StepFailed)
            may_pass = isinstance(error, failures.FetchError) and (error.may_pass or is_proxied)
            failure = None if may_pass else f"{LOGIN_FAILED}: {error}"
            await self._database.transact(
                partial(
                    sessions.release_login, run=self._run, session=self._session, failure=failure
                )
            )
            if failure:
                raise LoginRefused(failure) from error
            raise
        cookies = self._cookies.take_unsaved()
        token = self._cookies.encrypt(msgspec.json.encode(grant)) if grant else None

        def save(conn: Connection) -> None:
            at = sessions.release_login(
                conn, self._run, self._session, generation=generation, token=token
            )
            sessions.save_cookies(conn, self._run.id, self._session, cookies, at)

        await self._database.transact(save)
        self._adopt(generation, token)

    async def _get_grant(self, interval: float, on_sent: OnSent) -> Grant | None:
        source, login = self._source, self._login
        self._builder.use_token(None)
        if login and login.steps:
            return await take_steps(login, source, self._levels, interval, on_sent)
        navigator = Navigator(self._levels.plain_senders, interval, on_sent, source.scope.owns)
        if login:
            await send_form(navigator, login, source, self._cookies)
            return None
        assert self._oauth2
        return await ask_for_token(navigator, self._oauth2, source.secrets)

    @asynccontextmanager
    async def _keeping_the_claim(self) -> AsyncIterator[None]:
        """Renew the claim on the login meanwhile, so that a slow one is not made twice."""
        is_done = asyncio.Event()
        renew = partial(
            sessions.renew_claim, run=self._run, session=self._session, seconds=_CLAIM_SECONDS
        )

        async def keep() -> None:
            while not is_done.is_set():
                try:
                    await asyncio.wait_for(is_done.wait(), _CLAIM_SECONDS / 6)
                except TimeoutError:
                    await self._database.transact(renew)

        keeping = asyncio.create_task(keep())
        try:
            yield
        finally:
            is_done.set()
            await keeping  # a late renewal would hold the claim after its release

    def _adopt(self, generation: int, sealed: bytes | None) -> None:
        self.generation, self._is_stale, self._has_worked = generation, False, False
        self._was_tried = False
        if sealed:
            grant = msgspec.json.decode(self._cookies.decrypt(sealed), type=Grant)
            self._expires_at = grant.expires_at or math.inf
            self._builder.use_token(grant.token, grant.header, grant.scheme)
            if grant.browser and self._lapses:
                self._lapses.learn(grant.browser)
                if browser := self._levels.clients.get("browser"):
                    browser.level.use_login(grant.browser)
