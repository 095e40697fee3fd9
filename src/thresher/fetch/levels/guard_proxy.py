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
from urllib.parse import unquote, urlsplit

from aiohappyeyeballs import start_connection

from thresher.fetch import address_guard, connector, failures, response_parser
from thresher.fetch.failures import FetchError
from thresher.fetch.levels.base import Surroundings
from thresher.model import limits, open_files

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
_BROKEN = (OSError, ValueError, EOFError, asyncio.LimitOverrunError)
_HEAD_BYTES = limits.HEADER_BYTES
_CHUNK = 256 * 1024
_MOST_FAILURES = 1000


class _End(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


class _Place(NamedTuple):
    name: str
    port: int

    def spelled(self, default_port: int | None = None) -> str:
        host = f"[{self.name}]" if ":" in self.name else self.name
        return host if self.port == default_port else f"{host}:{self.port}"


class GuardProxy:
    def __init__(self, surroundings: Surroundings, inner: ssl.SSLContext | None = None) -> None:
        """With `inner`, the client's TLS ends here wherever `fetch.tls` applies."""
        self._inner, self._handshakes = inner, surroundings.handshakes
        self._trusts, self._settings = surroundings.trusts, surroundings.spec.fetch
        self._proxy = urlsplit(surroundings.proxy) if surroundings.proxy else None
        pair = self._proxy.netloc.rpartition("@")[0] if self._proxy else ""
        basic = b64encode(unquote(pair).encode()).decode()
        self._credentials = [f"Proxy-Authorization: Basic {basic}"] if pair else []
        self.username, self.password = "thresher", secrets.token_urlsafe()
        self._server: asyncio.Server | None = None
        self._opening = asyncio.Lock()
        self._clients: dict[asyncio.Task[None], _End] = {}
        self._failures: dict[_Place, tuple[str, bool]] = {}

    async def open(self) -> str:
        """Start listening. Return the URL to give a client, beside `username` and `password`."""
        async with self._opening:
            self._server = self._server or await asyncio.start_server(
                self._accept, "127.0.0.1", 0, limit=_HEAD_BYTES, backlog=1024
            )
            return f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        server, self._server = self._server, None
        if server:
            server.close()
        for task, client in self._clients.items():
            _reset(client)
            task.cancel()
        await asyncio.gather(*self._clients, return_exceptions=True)

    def failure(self, url: str) -> FetchError | None:
        """Why the last connection to this URL's host and port failed, if it did."""
        try:
            parts = urlsplit(url)
            place = _Place(parts.hostname or "", parts.port or _PORTS[parts.scheme])
            reason, may_pass = self._failures[place]
        except (ValueError, KeyError):
            return None
        return FetchError(reason, may_pass=may_pass)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        client = _End(reader, writer)
        if self._server is None:
            return _reset(client)
        task = asyncio.create_task(self._serve(client))
        self._clients[task] = client
        return task.add_done_callback(self._clients.pop)

    async def _serve(self, client: _End) -> None:
        try:
            async with asyncio.timeout(self._settings.timeout):
                line, *headers = await _read_head(client)
            if not self._has_the_password(headers):
                _write_head(client, *_CHALLENGE)
            elif asked := _TUNNEL.fullmatch(line) or _PLAIN.fullmatch(line):
                await self._pass_on(client, asked, headers)
            elif line.startswith("CONNECT "):
                _write_head(client, "HTTP/1.1 400 Bad Request", "Content-Length: 0")
            client.writer.close()
            await client.writer.wait_closed()
        except _BROKEN:
            _reset(client)

    def _has_the_password(self, headers: list[str]) -> bool:
        expected = b"Basic " + b64encode(f"{self.username}:{self.password}".encode())
        return secrets.compare_digest(_value(headers, "proxy-authorization").encode(), expected)

    async def _pass_on(self, client: _End, asked: re.Match[str], headers: list[str]) -> None:
        place = _Place(asked["host"].strip("[]").lower(), int(asked["port"] or 80))
        is_tunnel, site = asked.re is _TUNNEL, None
        url = f"https://{place.spelled(443)}/"
        inner = self._inner if is_tunnel and self._handshakes.has_settings_for(url) else None
        try:
            async with asyncio.timeout(self._settings.timeout):
                if inner:
                    site = await self._handshakes.connect(url, lambda: self._secured(place, url))
                else:
                    site = await (self._tunnel(place) if is_tunnel else self._connect(place, False))
        except (FetchError, *_BROKEN) as error:
            self._remember(place, error)
            # To a plain request, any reply would be taken for the site's.
            if is_tunnel:
                _write_head(client, "HTTP/1.1 502 Bad Gateway", "Content-Length: 0")
        else:
            self._failures.pop(place, None)
            if is_tunnel:
                _write_head(client, "HTTP/1.1 200 OK")
                if inner:
                    await client.writer.start_tls(inner)
                await _until_either_ends(_copy(client, site), _copy(site, client))
            else:
                origin = f"http://{place.spelled(80)}" if self._proxy else ""
                line = f"{asked['method']} {origin}{asked['rest']}"
                _write_head(site, line, *_for_one_use(headers), *self._credentials)
                switched = asyncio.Event()
                await _until_either_ends(
                    _send_body(client, site, headers, switched),
                    self._send_reply(site, client, place, switched),
                )
        finally:
            if site:
                site.writer.transport.abort()

    async def _connect(self, place: _Place, is_tunnel: bool) -> _End:
        if not 0 < place.port < 65_536:
            raise ValueError("no such port")
        schemes = ("https", "http") if is_tunnel else ("http",)
        trusted = any(self._trusts(f"{one}://{place.spelled(_PORTS[one])}/") for one in schemes)
        if not (proxy := self._proxy):
            return await _connect_directly(place, trusted)
        if not trusted:
            await address_guard.check_host(place.name)
        port = proxy.port or _PORTS.get(proxy.scheme)
        tls = self._handshakes.context() if proxy.scheme == "https" else None
        try:
            ends = await asyncio.open_connection(proxy.hostname, port, ssl=tls, limit=_HEAD_BYTES)
        except OSError as error:
            raise failures.from_proxy_error(error) from None
        return _End(*ends)

    async def _tunnel(self, place: _Place) -> _End:
        end, where = await self._connect(place, True), place.spelled()
        if self._proxy:
            with _aborted_on_error(end):
                _write_head(end, f"CONNECT {where} HTTP/1.1", f"Host: {where}", *self._credentials)
                if (status := (await _read_reply(end))[0]) != 200:
                    raise failures.proxy_refused(status)
        return end

    async def _secured(self, place: _Place, url: str) -> _End:
        with _aborted_on_error(end := await self._tunnel(place)):
            await end.writer.start_tls(self._handshakes.context(url), server_hostname=place.name)
        return end

    async def _send_reply(
        self, site: _End, client: _End, place: _Place, switched: asyncio.Event
    ) -> None:
        try:
            status, head = await _read_reply(site)
            while status < 200 and status != 101:
                _write_head(client, *head)
                await client.writer.drain()
                status, head = await _read_reply(site)
            if status == 407 and self._proxy:
                raise failures.proxy_refused(status)
        except (FetchError, *_BROKEN) as error:
            return self._remember(place, error)
        if status == 101:
            switched.set()
        _write_head(client, head[0], *_for_one_use(head[1:], may_upgrade=status == 101))
        return await _copy(site, client)

    def _remember(self, place: _Place, error: BaseException) -> None:
        if isinstance(error, asyncio.LimitOverrunError):
            error = FetchError(failures.LONG_HEADERS, may_pass=False)
        elif not isinstance(error, FetchError):
            error = failures.from_exception(error, self._settings.timeout, self._settings.max_size)
        self._failures.pop(place, None)
        self._failures[place] = error.reason, error.may_pass
        if len(self._failures) > _MOST_FAILURES:
            del self._failures[next(iter(self._failures))]


async def _connect_directly(place: _Place, trusted: bool) -> _End:
    found = await asyncio.get_running_loop().getaddrinfo(*place, type=socket.SOCK_STREAM)
    factory = partial(connector.open_socket, None if trusted else address_guard.public_socket)
    try:
        connected = await start_connection(found, happy_eyeballs_delay=0.25, socket_factory=factory)
    except OSError as error:
        is_ours = open_files.is_shortage(error) or "not a public address" in str(error)
        if is_ours or isinstance(error, ConnectionRefusedError):
            raise
        raise FetchError(failures.NO_CONNECTION, may_pass=True) from None
    return _End(*await asyncio.open_connection(sock=connected, limit=_HEAD_BYTES))


async def _read_head(end: _End) -> list[str]:
    lines: list[str] = []
    size = 0
    while (line := await end.reader.readuntil(b"\n")).strip(b"\r\n") or not lines:
        if (size := size + len(line)) > _HEAD_BYTES:
            raise asyncio.LimitOverrunError("the head is too long", size)
        lines.append(line.rstrip(b"\r\n").decode("latin-1"))
    return lines


async def _read_reply(end: _End) -> tuple[int, list[str]]:
    head = response_parser.regular("\n".join(await _read_head(end)).encode("latin-1"))
    return int(head[9:12]), head.decode("latin-1").split("\r\n")[:-2]


def _write_head(end: _End, *lines: str) -> None:
    _write(end, "\r\n".join([*lines, "", ""]).encode("latin-1"))


def _write(end: _End, data: bytes) -> None:
    if end.writer.is_closing():  # uvloop would raise a RuntimeError
        raise ConnectionResetError
    end.writer.write(data)


@contextmanager
def _aborted_on_error(end: _End) -> Iterator[None]:
    try:
        yield
    except BaseException:
        end.writer.transport.abort()
        raise


def _value(headers: list[str], name: str) -> str:
    values = (one.partition(":")[2] for one in headers if one.lower().startswith(f"{name}:"))
    return next(values, "").strip()


def _for_one_use(headers: list[str], may_upgrade: bool = True) -> list[str]:
    then = "Upgrade" if may_upgrade and _value(headers, "upgrade") else "close"
    kept = [one for one in headers if not one.lower().startswith(_HOP_BY_HOP)]
    return [*kept, f"Connection: {then}"]


async def _send_body(client: _End, site: _End, headers: list[str], switched: asyncio.Event) -> None:
    """Only this request's bytes pass: a second request may be for a host that nobody checked."""
    if _value(headers, "transfer-encoding"):
        size = None
        while size != 0:
            size = int((await client.reader.readuntil(b"\n")).partition(b";")[0], 16)
            _write(site, b"%x\r\n" % size)
            await _copy(client, site, size + len(b"\r\n"))
    else:
        await _copy(client, site, int(_value(headers, "content-length") or 0))
    while data := await client.reader.read(_CHUNK):
        if switched.is_set():
            _write(site, data)
            await site.writer.drain()


async def _copy(source: _End, to: _End, left: int = 2**63) -> None:
    while left > 0 and (data := await source.reader.read(min(left, _CHUNK))):
        left -= len(data)
        _write(to, data)
        await to.writer.drain()


async def _until_either_ends(*directions: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(one) for one in directions]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


def _reset(end: _End) -> None:
    """A plain close would pass for the end of a body that states no length."""
    with suppress(OSError, ValueError, AttributeError):  # it is closed already
        linger = struct.pack("ii", 1, 0)
        end.writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
    end.writer.transport.abort()
