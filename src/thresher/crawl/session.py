"""A session: the cookies, the login and the proxy that a site sees as one visitor."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Self

from thresher.crawl.login import Authenticator
from thresher.fetch.cookies import Cookies
from thresher.fetch.source_levels import SourceLevels
from thresher.home import Home
from thresher.model.run import Run
from thresher.source import proxies
from thresher.source.source import Source
from thresher.store.database import Database
from thresher.store.queue.sessions import SealedCookies


class Session:
    """One visitor's cookies, login and proxy, with the clients that send its requests."""

    def __init__(self, levels: SourceLevels, cookies: Cookies, login: Authenticator | None) -> None:
        self.levels, self.cookies, self.login = levels, cookies, login
        self.proxy = levels.http.builder.proxy


class Sessions:
    """A source's sessions, by the number in `JobMeta.session`: one for each proxy, or else one.

    Each is opened when it is first used. A run's workers share them through the database.
    """

    def __init__(
        self,
        source: Source,
        new_jar: Callable[[int], Cookies],
        new_login: Callable[[SourceLevels, Cookies], Authenticator] | None = None,
    ) -> None:
        self._source, self._new_jar, self._new_login = source, new_jar, new_login
        self.proxies = proxies.pool(source.spec.fetch.proxy, source.secrets)
        self._urls = {proxy.session: proxy.url for proxy in self.proxies}
        self._open: dict[int, Session] = {}

    @classmethod
    def of_run(cls, home: Home, source: Source, run: Run, database: Database) -> Self:
        """Make a worker's copy of a run's sessions, which sign in if the source says how."""
        shared_secret = home.s3.secret_key if home.s3 else None
        signs_in = source.spec.login or source.spec.oauth2
        return cls(
            source,
            partial(Cookies, home.folder / "cookies.key", shared_secret),
            partial(Authenticator, source, run, database) if signs_in else None,
        )

    @property
    def first(self) -> Session:
        """The session of the first proxy, or the only one."""
        return self[next(iter(self._urls), 0)]

    def __getitem__(self, number: int) -> Session:
        if not self._urls:  # a job may be from before the source lost its proxies
            number = 0
        if number not in self._open:
            cookies, proxy = self._new_jar(number), self._urls[number] if self._urls else None
            levels = SourceLevels(self._source, cookies, proxy)
            if self._open:
                levels.share_with(next(iter(self._open.values())).levels)
            login = self._new_login(levels, cookies) if self._new_login else None
            self._open[number] = Session(levels, cookies, login)
        return self._open[number]

    def take_unsaved_cookies(self) -> SealedCookies:
        """Return the cookies that each session was given since the last call."""
        return {number: session.cookies.take_unsaved() for number, session in self._open.items()}

    def adopt_cookies(self, sealed: SealedCookies) -> None:
        """Add the cookies that other workers saved, but for those of a proxy that has gone."""
        for number in sealed.keys() & (self._urls or {0}):
            self[number].cookies.adopt(sealed[number])

    async def close(self) -> None:
        """Close every connection, and the browser if one was started."""
        await asyncio.gather(*(session.levels.close() for session in self._open.values()))
