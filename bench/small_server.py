"""Serves pages made from their paths on many loopback hosts, and notes when each was asked for.

    /list/A-B      links to pages A to B-1       /p/N      a small page with one record
    /sitemap/A-B   the same, as a sitemap        /rows/N   1,000 records as JSON
    /revise        changes a tenth of those records

It reads its `Settings` from stdin and prints its port. When stdin closes it prints the arrivals.
"""

import asyncio
import gc
import json
import os
import resource
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import uvloop

ROWS_PER_PAGE = 1000
REVISED_ONE_IN = 10
_THROTTLED_GAP = 0.5


class Settings(NamedTuple):
    hosts: int
    latency: float = 0
    throttle_for: int = 0
    """The first host is throttled until the others have served this many pages. Their lists wait
    until it is asked for a page, so that its backlog is there before they begin."""


def address(host: int) -> str:
    return f"127.1.{host // 250}.{host % 250 + 1}"


def page_record(number: int) -> dict:
    return {"id": number, "title": f"Item {number}"}


def row_record(number: int, revised: bool) -> dict:
    stock = number % 500 + (revised and number % REVISED_ONE_IN == 0)
    return {"id": number, "title": f"Item {number}", "stock": stock, "note": f"{number:08x}" * 6}


class Site:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.port, self.revised = settings, 0, False
        self.arrivals: list[tuple[int, float, str, int]] = []
        self.awaited, self.throttled_until = settings.throttle_for, 0.0
        self.backlog_known = asyncio.get_running_loop().create_future()

    def answer(self, host: int, path: str, transport: asyncio.Transport) -> None:
        now = time.time()
        kind, _, rest = path[1:].partition("/")
        status, media, body = 429, "text/plain", ""
        if not (kind == "p" and self.refuses(host, now)):
            status, media, body = self.content(host, kind, rest)
        self.arrivals.append((host, now, kind, status))
        wait = "Retry-After: 1\r\n" * (status == 429)
        head = f"HTTP/1.1 {status} -\r\nContent-Type: {media}\r\nContent-Length: {len(body)}\r\n"

        def send(*_: object) -> None:
            if not transport.is_closing():
                transport.write(f"{head}{wait}\r\n{body}".encode())

        if self.awaited and host and kind == "list":
            self.backlog_known.add_done_callback(send)
        elif self.settings.latency:
            asyncio.get_running_loop().call_later(self.settings.latency, send)
        else:
            send()

    def refuses(self, host: int, now: float) -> bool:
        if not self.awaited:
            return False
        if host:
            self.awaited -= 1
            return False
        if not self.backlog_known.done():
            self.backlog_known.set_result(None)
        if now < self.throttled_until:
            return True
        self.throttled_until = now + _THROTTLED_GAP
        return False

    def content(self, host: int, kind: str, rest: str) -> tuple[int, str, str]:
        numbers = [int(number) for number in rest.split("-") if number]
        match kind, numbers:
            case "p", [n]:
                text = f"<p>Words about item {n}, which fill the page.</p>" * 20
                return 200, "text/html", f"<html><h1>Item {n}</h1><b>{n}</b>{text}</html>"
            case "list", [first, end]:
                links = (f'<a href="/p/{n}">{n}</a>' for n in range(first, end))
                return 200, "text/html", f"<html>{''.join(links)}</html>"
            case "sitemap", [first, end]:
                origin = f"http://{address(host)}:{self.port}"
                urls = (f"<url><loc>{origin}/p/{n}</loc></url>" for n in range(first, end))
                return 200, "application/xml", f"<urlset>{''.join(urls)}</urlset>"
            case "rows", [n]:
                ids = range(n * ROWS_PER_PAGE, (n + 1) * ROWS_PER_PAGE)
                rows = [row_record(number, self.revised) for number in ids]
                return 200, "application/json", json.dumps({"rows": rows})
            case "revise", []:
                self.revised = True
                return 200, "text/plain", ""
            case "robots.txt", []:
                return 200, "text/plain", "User-agent: *\nDisallow: /cart\n"
        return 404, "text/plain", ""


class Connection(asyncio.Protocol):
    def __init__(self, site: Site, host: int) -> None:
        self.site, self.host, self.unread = site, host, b""

    def connection_made(self, transport: asyncio.Transport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        *requests, self.unread = (self.unread + data).split(b"\r\n\r\n")
        for request in requests:
            self.site.answer(self.host, request.split(b" ", 2)[1].decode(), self.transport)


async def serve(settings: Settings) -> None:
    loop, site, servers = asyncio.get_running_loop(), Site(settings), []
    for host in range(settings.hosts):
        server = await loop.create_server(
            lambda host=host: Connection(site, host), address(host), site.port
        )
        servers.append(server)
        site.port = server.sockets[0].getsockname()[1]
    print(site.port, flush=True)
    await asyncio.to_thread(sys.stdin.read)
    json.dump(site.arrivals, sys.stdout)


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    given = Settings(*json.loads(sys.stdin.readline()))
    # A pause here would note a request late, and so too close to the next.
    gc.disable()
    if given.latency:
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
    uvloop.run(serve(given))
