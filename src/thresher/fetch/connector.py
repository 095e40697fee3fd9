"""aiohttp's connector, with thresher's authorities and a browser's tolerance for odd replies."""

import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from yarl import URL

from thresher.fetch import failures
from thresher.fetch.replies import TolerantHandler
from thresher.fetch.sockets import Pool
from thresher.model import trust_store

Attempt = Callable[[], Awaitable[ResponseHandler]]


class Connector(Pool):
    """aiohttp takes one SSLContext for both a site and its proxy, so its methods are overridden."""

    def __init__(
        self,
        context: Callable[[str], ssl.SSLContext] = lambda url: trust_store.context(),
        retrying: Callable[[str, Attempt], Awaitable[ResponseHandler]] = lambda url, once: once(),
        **options: Any,
    ) -> None:
        """`context` is asked for each https connection, and `retrying` makes that connection."""
        super().__init__(**options)
        self._context, self._retrying = context, retrying
        self._factory = partial(TolerantHandler, loop=self._loop)  # type: ignore[assignment]

    @asynccontextmanager
    async def once(self, url: str, proxy: str | None) -> AsyncIterator[Connection]:
        """Connect to a URL's host without asking for anything, and then close the connector."""
        via = URL(proxy) if proxy else None
        request = aiohttp.ClientRequest("GET", URL(url, encoded=True), proxy=via, loop=self._loop)
        async with self:
            with closing(await self.connect(request, [], aiohttp.ClientTimeout())) as connection:
                yield connection

    def _get_ssl_context(self, req: aiohttp.ClientRequest) -> ssl.SSLContext | None:
        return self._context(_origin(req)) if req.is_ssl() else None

    async def _create_connection(self, req: aiohttp.ClientRequest, *rest: Any) -> ResponseHandler:
        attempt = partial(super()._create_connection, req, *rest)
        return await (self._retrying(_origin(req), attempt) if req.is_ssl() else attempt())

    async def _create_direct_connection(
        self, req: aiohttp.ClientRequest, *rest: Any, **options: Any
    ) -> Any:
        """Tell a proxy's failure from the site's, which aiohttp raises alike."""
        try:
            return await super()._create_direct_connection(req, *rest, **options)
        except aiohttp.ClientConnectorError as error:
            if options.get("client_error") is not aiohttp.ClientProxyConnectionError:
                raise
            raise failures.of_the_proxy(error) from error


def _origin(request: aiohttp.ClientRequest) -> str:
    return f"{request.url.origin()}/"
