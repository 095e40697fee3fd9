"""aiohttp's connector, with thresher's authorities and a browser's tolerance for odd replies."""

import asyncio
import errno
import os
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from yarl import URL

from thresher.fetch import failures
from thresher.fetch.response_parser import LenientResponseHandler
from thresher.model import open_files, trust_store

Factory = Callable[[tuple[Any, ...]], socket.socket]

_KEPT_FOR_FILES = 64


class Pool(aiohttp.TCPConnector):
    """aiohttp limits only the connections in use, and would keep an idle one for every host."""

    def __init__(self, *, socket_factory: Factory | None = None, **options: Any) -> None:
        super().__init__(socket_factory=partial(open_socket, socket_factory), **options)
        _pools.setdefault(self._loop, WeakSet()).add(self)

    def close_idle(self) -> None:
        while self._conns:
            for connection, _ in self._conns.popitem()[1]:
                connection.abort()  # closing TLS would wait for the site


_pools: WeakKeyDictionary[asyncio.AbstractEventLoop, WeakSet[Pool]] = WeakKeyDictionary()


def close_idle() -> None:
    """Close this event loop's idle connections, of every source."""
    for pool in _pools.get(asyncio.get_running_loop(), ()):
        pool.close_idle()


def open_socket(factory: Factory | None, address_info: tuple[Any, ...]) -> socket.socket:
    """Make a socket, but leave the last files for the archive, the database and name look-ups."""
    opened = factory(address_info) if factory else socket.socket(*address_info[:3])
    # The system gives out the lowest free number, so at least that many files are open.
    in_use, limit = opened.fileno(), open_files.limit()
    if in_use >= limit // 2:
        close_idle()
    if in_use >= limit - min(limit // 4, _KEPT_FOR_FILES):
        opened.close()
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
    return opened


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
        self._factory = partial(LenientResponseHandler, loop=self._loop)  # type: ignore[assignment]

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
            raise failures.from_proxy_error(error) from error


def _origin(request: aiohttp.ClientRequest) -> str:
    return f"{request.url.origin()}/"
