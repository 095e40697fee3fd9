"""A session: the cookies, the login and the proxy that a site sees as one visitor."""

from typing import Self

from thresher.crawl.login import Authenticator
from thresher.fetch.cookies import Cookies
from thresher.fetch.request_builder import proxy_url
from thresher.fetch.source_levels import SourceLevels
from thresher.home import Home
from thresher.model.run import Run
from thresher.source.source import Source
from thresher.store.database import Database


class Session:
    """One visitor's cookies, login and proxy, with the clients that send requests as that visitor.

    A job names its session in `JobMeta.session`. A run has one, which its workers share through the
    database.
    """

    def __init__(self, source: Source, cookies: Cookies) -> None:
        self.cookies, self.proxy = cookies, proxy_url(source)
        self.levels = SourceLevels(source, cookies, self.proxy)  # a client for each level
        self.login: Authenticator | None = None

    @classmethod
    def of_run(cls, home: Home, source: Source, run: Run, database: Database) -> Self:
        """Open a worker's copy of a run's session, which signs in if the source says how."""
        shared_secret = home.s3.secret_key if home.s3 else None
        session = cls(source, Cookies(home.folder / "cookies.key", shared_secret))
        if source.spec.login or source.spec.oauth2:
            session.login = Authenticator(source, run, database, session.levels, session.cookies)
        return session

    async def close(self) -> None:
        """Close its connections, and its browser if it started one."""
        await self.levels.close()
