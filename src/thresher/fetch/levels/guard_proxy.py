"""A proxy on loopback that applies the address guard, for clients whose sockets are not ours.

Any local user can connect to it, and it lends the password of `fetch.proxy`. So it has a random
password of its own, which is never on a command line or in the environment.

For a client that cannot be given `fetch.tls`, it makes the site's TLS connection itself.
"""

import asyncio
import re
import secrets
import socket
import ssl
import struct
from base64 import b64encode
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from aiohappyeyeballs import start_connection

from thresher.fetch import address_guard, connector, failures, proxies, response_parser
from thresher.fetch.address_guard import SocketFactory
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Surroundings
from thresher.model import limits, open_files
from thresher.model.reasons import FailureKind

_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}
_HOST = r"(?P<host>[\w.-]{1,255}|\[[0-9a-fA-F:.]{2,45}\])"
_TUNNEL = re.compile(rf"CONNECT {_HOST}:(?P<port>\d{{1,5}}) HTTP/1\.[01]", re.ASCII)
_PLAIN = re.compile(
    rf"(?P<method>[\w-]+) (?:http|ws)://{_HOST}(?::(?P<port>\d{{1,5}}))?"
    r"(?P<rest>/\S* HTTP/1\.[01])",
    re.ASCII,
)
_HOP_BY_HOP = ("connection:", "keep-alive:", "proxy-connection:", "proxy-auth")
_CHALLENGE = (
    "HTTP/1.1 407 Proxy Authentication Required",
    'Proxy-Authenticate: Basic realm="thresher"',
    "Connection: close",
    "Content-Length: 0",
)
_STREAM_ERRORS = (OSError, ValueError, EOFError, asyncio.LimitOverrunError)
_HEAD_BYTES = limits.HEADER_BYTES
_CHUNK = 256 * 1024
_MAX_FAILURES = 1000


class _Stream(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


class _Address(NamedTuple):
    name: str
    port: int

    def netloc(self, default_port: int | None = None) -> str:
        host = f"[{self.name}]" if ":" in self.name else self.name
        return host if self.port == default_port else f"{host}:{self.port}"


class GuardProxy:
    """An HTTP proxy for one level, which refuses private addresses and remembers failures."""

    def __init__(self, surroundings: Surroundings, inner: ssl.SSLContext | None = None) -> None:
        """With `inner`, the client's TLS ends here wherever `fetch.tls` applies."""
        self._inner, self._tls = inner, surroundings.tls
        self._trusts, self._settings = surroundings.trusts, surroundings.spec.fetch
        upstream = surroundings.proxy
        self._socks = upstream if proxies.is_socks(upstream) else None
        self._proxy = urlsplit(upstream) if upstream and not self._socks else None  # an HTTP one
        basic = proxies.basic_credentials(upstream) if self._proxy else ""
        self._credentials = [f"Proxy-Authorization: Basic {basic}"] if basic else []
        self.username, self.password = "thresher", secrets.token_urlsafe()
        self._server: asyncio.Server | None = None
        self._opening = asyncio.Lock()
        self._clients: dict[asyncio.Task[None], _Stream] = {}
        self._failures: dict[_Address, FetchError] = {}

    async def open(self) -> str:
        """Start listening. Return the URL to give a client, beside `username` and `password`."""
        async with self._opening:
            self._server = self._server or await asyncio.start_server(
                self._accept, "127.0.0.1", 0, limit=_HEAD_BYTES, backlog=1024
            )
            return f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        """Stop listening, and reset every client's connection."""
        server, self._server = self._server, None
        if server:
            server.close()
        for task, client in self._clients.items():
            _reset(client)
            task.cancel()
        await asyncio.gather(*self._clients, return_exceptions=True)

    def failure(self, url: str) -> FetchError | None:
        """Return why the last connection to this URL's host and port failed, if it did."""
        try:
            parts = urlsplit(url)
            address = _Address(parts.hostname or "", parts.port or _PORTS[parts.scheme])
            error = self._failures[address]
        except (ValueError, KeyError):
            return None
        return error.restated(error.reason, error.kind)  # a copy, for the caller to raise

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = _Stream(reader, writer)
        if self._server is None:
            return _reset(client)
        task = asyncio.create_task(self._serve(client))
        self._clients[task] = client
        return task.add_done_callback(self._clients.pop)

    async def _serve(self, client: _Stream) -> None:
        try:
            async with asyncio.timeout(self._settings.timeout):
                line, *headers = await _read_head(client)
            if not self._is_authorized(headers):
                _write_head(client, *_CHALLENGE)
            elif asked := _TUNNEL.fullmatch(line) or _PLAIN.fullmatch(line):
                await self._forward(client, asked, headers)
            elif line.startswith("CONNECT "):
                _write_head(client, "HTTP/1.1 400 Bad Request", "Content-Length: 0")
            client.writer.close()
            await client.writer.wait_closed()
        except _STREAM_ERRORS:
            _reset(client)

    def _is_authorized(self, headers: list[str]) -> bool:
        expected = b"Basic " + b64encode(f"{self.username}:{self.password}".encode())
        return secrets.compare_digest(_header(headers, "proxy-authorization").encode(), expected)

    async def _forward(self, client: _Stream, asked: re.Match[str], headers: list[str]) -> None:
        address = _Address(asked["host"].strip("[]").lower(), int(asked["port"] or 80))
        is_tunnel, site = asked.re is _TUNNEL, None
        url = f"https://{address.netloc(443)}/"
        inner = self._inner if is_tunnel and self._tls.has_settings_for(url) else None
        try:
            async with asyncio.timeout(self._settings.timeout):
                if inner:
                    site = await self._tls.connect(url, lambda: self._tls_tunnel(address, url))
                else:
                    site = await (
                        self._tunnel(address) if is_tunnel else self._connect(address, False)
                    )
        except (FetchError, *_STREAM_ERRORS) as error:
            self._record_failure(address, error)
            # To a plain request, any reply would be taken for the site's.
            if is_tunnel:
                _write_head(client, "HTTP/1.1 502 Bad Gateway", "Content-Length: 0")
        else:
            self._failures.pop(address, None)
            if is_tunnel:
                _write_head(client, "HTTP/1.1 200 OK")
                if inner:
                    await client.writer.start_tls(inner)
                await _until_either_ends(_copy(client, site), _copy(site, client))
            else:
                origin = f"http://{address.netloc(80)}" if self._proxy else ""
                line = f"{asked['method']} {origin}{asked['rest']}"
                _write_head(site, line, *_single_use_headers(headers), *self._credentials)
                switched = asyncio.Event()
                await _until_either_ends(
                    _send_body(client, site, headers, switched),
                    self._send_reply(site, client, address, switched),
                )
        finally:
            if site:
                site.writer.transport.abort()

    async def _connect(self, address: _Address, is_tunnel: bool) -> _Stream:
        if not 0 < address.port < 65_536:
            raise ValueError("no such port")
        schemes = ("https", "http") if is_tunnel else ("http",)
        trusted = any(self._trusts(f"{name}://{address.netloc(_PORTS[name])}/") for name in schemes)
        factory = await address_guard.socket_factory(
            address.name, trusted, self._socks or self._proxy
        )
        if self._socks:
            connected = await proxies.socks_connection(self._socks, *address)
            return _Stream(*await asyncio.open_connection(sock=connected, limit=_HEAD_BYTES))
        if not (proxy := self._proxy):
            return await _connect_directly(address, factory)
        port = proxy.port or _PORTS.get(proxy.scheme)
        context = self._tls.context() if proxy.scheme == "https" else None
        try:
            ends = await asyncio.open_connection(
                proxy.hostname, port, ssl=context, limit=_HEAD_BYTES
            )
        except OSError as error:
            raise failures.from_proxy_error(error) from None
        return _Stream(*ends)

    async def _tunnel(self, address: _Address) -> _Stream:
        stream, where = await self._connect(address, True), address.netloc()
        if self._proxy:
            with _aborted_on_error(stream):
                _write_head(
                    stream, f"CONNECT {where} HTTP/1.1", f"Host: {where}", *self._credentials
                )
                if (status := (await _read_reply(stream))[0]) != 200:
                    raise failures.from_proxy_status(status)
        return stream

    async def _tls_tunnel(self, address: _Address, url: str) -> _Stream:
        with _aborted_on_error(stream := await self._tunnel(address)):
            await stream.writer.start_tls(self._tls.context(url), server_hostname=address.name)
        return stream

    async def _send_reply(
        self, site: _Stream, client: _Stream, address: _Address, switched: asyncio.Event
    ) -> None:
        try:
            status, head = await _read_reply(site)
            while status < 200 and status != 101:
                _write_head(client, *head)
                await client.writer.drain()
                status, head = await _read_reply(site)
            if self._proxy:
                proxies.raise_for_own_page(status, head[1:])
        except (FetchError, *_STREAM_ERRORS) as error:
            return self._record_failure(address, error)
        if status == 101:
            switched.set()
        _write_head(client, head[0], *_single_use_headers(head[1:], may_upgrade=status == 101))
        return await _copy(site, client)

    def _record_failure(self, address: _Address, error: BaseException) -> None:
        if isinstance(error, asyncio.LimitOverrunError):
            error = FetchError.of(FailureKind.LONG_HEADERS)
        elif not isinstance(error, FetchError):
            error = failures.from_exception(error, self._settings.timeout, self._settings.max_size)
        self._failures.pop(address, None)
        self._failures[address] = error.restated(error.reason, error.kind)  # without its traceback
        if len(self._failures) > _MAX_FAILURES:
            del self._failures[next(iter(self._failures))]


async def _connect_directly(address: _Address, guard: SocketFactory | None) -> _Stream:
    found = await asyncio.get_running_loop().getaddrinfo(*address, type=socket.SOCK_STREAM)
    factory = partial(connector.open_socket, guard)
    try:
        connected = await start_connection(found, happy_eyeballs_delay=0.25, socket_factory=factory)
    except OSError as error:
        is_ours = open_files.is_shortage(error) or address_guard.is_refusal(error)
        if is_ours or isinstance(error, ConnectionRefusedError):
            raise
        raise FetchError.of(FailureKind.NO_CONNECTION) from None
    return _Stream(*await asyncio.open_connection(sock=connected, limit=_HEAD_BYTES))


async def _read_head(stream: _Stream) -> list[str]:
    lines: list[str] = []
    size = 0
    while (line := await stream.reader.readuntil(b"\n")).strip(b"\r\n") or not lines:
        if (size := size + len(line)) > _HEAD_BYTES:
            raise asyncio.LimitOverrunError("the head is too long", size)
        lines.append(line.rstrip(b"\r\n").decode("latin-1"))
    return lines


async def _read_reply(stream: _Stream) -> tuple[int, list[str]]:
    head = response_parser.normalize_head("\n".join(await _read_head(stream)).encode("latin-1"))
    return int(head[9:12]), head.decode("latin-1").split("\r\n")[:-2]


def _write_head(stream: _Stream, *lines: str) -> None:
    _write(stream, "\r\n".join([*lines, "", ""]).encode("latin-1"))


def _write(stream: _Stream, data: bytes) -> None:
    if stream.writer.is_closing():  # uvloop would raise a RuntimeError
        raise ConnectionResetError
    stream.writer.write(data)


@contextmanager
def _aborted_on_error(stream: _Stream) -> Iterator[None]:
    try:
        yield
    except BaseException:
        stream.writer.transport.abort()
        raise


def _header(headers: list[str], name: str) -> str:
    values = (line.partition(":")[2] for line in headers if line.lower().startswith(f"{name}:"))
    return next(values, "").strip()


def _single_use_headers(headers: list[str], may_upgrade: bool = True) -> list[str]:
    then = "Upgrade" if may_upgrade and _header(headers, "upgrade") else "close"
    kept = [line for line in headers if not line.lower().startswith(_HOP_BY_HOP)]
    return [*kept, f"Connection: {then}"]


async def _send_body(
    client: _Stream, site: _Stream, headers: list[str], switched: asyncio.Event
) -> None:
    """Forward one request's body and no more: a second request may be for an unchecked host."""
    if _header(headers, "transfer-encoding"):
        size = None
        while size != 0:
            size = int((await client.reader.readuntil(b"\n")).partition(b";")[0], 16)
            _write(site, b"%x\r\n" % size)
            await _copy(client, site, size + len(b"\r\n"))
    else:
        await _copy(client, site, int(_header(headers, "content-length") or 0))
    while data := await client.reader.read(_CHUNK):
        if switched.is_set():
            _write(site, data)
            await site.writer.drain()


async def _copy(source: _Stream, to: _Stream, left: int = 2**63) -> None:
    while left > 0 and (data := await source.reader.read(min(left, _CHUNK))):
        left -= len(data)
        _write(to, data)
        await to.writer.drain()


async def _until_either_ends(*directions: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(direction) for direction in directions]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


def _reset(stream: _Stream) -> None:
    """Abort a connection, since a plain close would pass for the end of a body with no length."""
    with suppress(OSError, ValueError, AttributeError):  # it is closed already
        linger = struct.pack("ii", 1, 0)
        stream.writer.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, linger
        )
    stream.writer.transport.abort()
