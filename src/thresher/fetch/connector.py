"""aiohttp's connector, adapted to thresher's TLS settings, parser and limit on open files.

This module and `response_parser` hold every use of a private part of aiohttp.
"""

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

from thresher.fetch import failures, proxies
from thresher.fetch.address_guard import SocketFactory
from thresher.fetch.response_parser import LenientResponseHandler
from thresher.model import open_files, trust_store

Attempt = Callable[[], Awaitable[ResponseHandler]]

_RESERVED_FILES = 64


class Connector(aiohttp.TCPConnector):
    """A connection pool with a TLS context for each host, and a browser's tolerance."""

    def __init__(
        self,
        context: Callable[[str], ssl.SSLContext] = lambda url: trust_store.context(),
        retrying: Callable[[str, Attempt], Awaitable[ResponseHandler]] = lambda url, once: once(),
        socket_factory: SocketFactory | None = None,
        proxy: str | None = None,
        **options: Any,
    ) -> None:
        """`context` is asked for each https connection, and `retrying` makes that connection."""
        super().__init__(socket_factory=partial(open_socket, socket_factory), **options)
        self._context, self._retrying = context, retrying
        self._socks = proxy if proxies.is_socks(proxy) else None
        self.http_proxy = URL(proxy) if proxy and not self._socks else None  # for its session
        # aiohttp has no option for the class that reads a connection.
        self._factory = partial(LenientResponseHandler, loop=self._loop)  # type: ignore[assignment]
        _connectors.setdefault(self._loop, WeakSet()).add(self)

    @asynccontextmanager
    async def connect_once(self, url: str) -> AsyncIterator[Connection]:
        """Connect to a URL's host without asking for anything, and then close the connector."""
        via = self.http_proxy
        request = aiohttp.ClientRequest("GET", URL(url, encoded=True), proxy=via, loop=self._loop)
        async with self:
            with closing(await self.connect(request, [], aiohttp.ClientTimeout())) as connection:
                yield connection

    def close_idle(self) -> None:
        """Close the idle connections. aiohttp limits only those in use, and has no call for it."""
        while self._conns:
            for connection, _ in self._conns.popitem()[1]:
                connection.abort()  # closing TLS would wait for the site

    def _get_ssl_context(self, req: aiohttp.ClientRequest) -> ssl.SSLContext | None:
        """Choose by origin. aiohttp's `ssl` option would give a proxy the site's context."""
        return self._context(_origin(req)) if req.is_ssl() else None

    async def _create_connection(self, req: aiohttp.ClientRequest, *rest: Any) -> ResponseHandler:
        """Retry a handshake here, where it is certain that no request has been sent."""
        attempt = partial(super()._create_connection, req, *rest)
        return await (self._retrying(_origin(req), attempt) if req.is_ssl() else attempt())

    async def _create_direct_connection(
        self, req: aiohttp.ClientRequest, *rest: Any, **options: Any
    ) -> Any:
        """Tell a proxy's failure from the site's, which aiohttp raises alike."""
        if self._socks:
            return await self._create_socks_connection(self._socks, req)
        try:
            return await super()._create_direct_connection(req, *rest, **options)
        except aiohttp.ClientConnectorError as error:
            if options.get("client_error") is not aiohttp.ClientProxyConnectionError:
                raise
            raise failures.from_proxy_error(error) from error

    async def _create_socks_connection(self, proxy: str, req: aiohttp.ClientRequest) -> Any:
        host, context = req.url.raw_host or "", self._get_ssl_context(req)
        return await self._wrap_existing_connection(
            self._factory,
            sock=await proxies.socks_connection(proxy, host, req.port or 0),
            ssl=context,
            server_hostname=host.rstrip(".") if context else None,
            req=req,
            timeout=aiohttp.ClientTimeout(),
        )


_connectors: WeakKeyDictionary[asyncio.AbstractEventLoop, WeakSet[Connector]] = WeakKeyDictionary()


def close_idle() -> None:
    """Close this event loop's idle connections, of every source."""
    for connector in _connectors.get(asyncio.get_running_loop(), ()):
        connector.close_idle()


def open_socket(factory: SocketFactory | None, address_info: tuple[Any, ...]) -> socket.socket:
    """Make a socket, but leave the last files for the archive, the database and name look-ups."""
    opened = factory(address_info) if factory else socket.socket(*address_info[:3])
    # The system gives out the lowest free number, so at least that many files are open.
    in_use, limit = opened.fileno(), open_files.limit()
    if in_use >= limit // 2:
        close_idle()
    if in_use >= limit - min(limit // 4, _RESERVED_FILES):
        opened.close()
        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
    return opened


async def send_once(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Keep aiohttp from resending at once, which breaks a pace or pays twice. A middleware."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError("no response") from error


def _origin(request: aiohttp.ClientRequest) -> str:
    return f"{request.url.origin()}/"
