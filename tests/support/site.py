"""A real HTTP server on loopback, whose pages a test sets and whose requests it reads."""

import hashlib
import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any


@dataclass
class Reply:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    method: str
    path: str
    headers: Any
    body: bytes
    at: float
    socket: Any
    status: int | None = None
    peer: str = ""  # the address that it came from


def redirect(to, status=302, **headers):
    return Reply("", status, {"Location": to, **headers})


def in_turn(*replies):
    """Each reply once, and the last for ever."""
    left = list(replies)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


def links(*targets):
    return "<html><body>" + "".join(f'<a href="{to}">link</a>' for to in targets)


def product(sku, price="1.00"):
    return f'<html><body><h1 class="sku">{sku}</h1><p class="price">{price}</p>'


class Site(ThreadingHTTPServer):
    """`site[path]` is text, a status, a Reply, or a function of the request that gives one.

    A function may write to `request.socket` itself and return None. Text gets an ETag.
    """

    request_queue_size = 128

    def __init__(self, host="127.0.0.1", tls=None):
        super().__init__((host, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"{host}:{self.server_address[1]}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.pages, self.seen = {}, []
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __setitem__(self, path, page):
        self.pages[path] = page

    def __delitem__(self, path):
        del self.pages[path]

    def stock(self, count):
        """A listing at / and that many products."""
        paths = [f"/p/{number}" for number in range(1, count + 1)]
        self["/"] = links(*paths)
        self.pages |= {path: product(f"S{path[3:]}") for path in paths}

    @property
    def requests(self):
        """All but those for robots.txt."""
        return [request for request in self.seen if request.path != "/robots.txt"]

    @property
    def paths(self):
        return [request.path for request in self.requests]

    def server_bind(self):
        TCPServer.server_bind(self)  # HTTPServer's own asks DNS for the host's name

    def handle_error(self, request, client_address):
        pass  # clients are killed on purpose

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        at, body = time.monotonic(), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        seen = Seen(self.command, self.path, self.headers, body, at, self.connection)
        seen.peer = self.client_address[0]
        self.server.seen.append(seen)
        pages = self.server.pages
        reply = pages.get(self.path, pages.get(self.path.partition("?")[0], pages.get("*", 404)))
        reply = reply(seen) if callable(reply) else reply
        if reply is None:
            self.close_connection = True
            with suppress(OSError):
                self.connection.shutdown(socket.SHUT_RDWR)
            return
        if isinstance(reply, int):
            reply = Reply("", reply)
        elif isinstance(reply, str):
            etag = f'"{hashlib.sha256(reply.encode()).hexdigest()[:12]}"'
            is_known = self.headers.get("If-None-Match") == etag
            reply = Reply(*(("", 304) if is_known else (reply, 200)), {"ETag": etag})
        seen.status = reply.status
        self._send(reply)

    do_POST = do_PUT = do_HEAD = do_DELETE = do_CONNECT = do_GET

    def _send(self, reply):
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        self.send_response(reply.status)
        usual = {"Content-Type": "text/html; charset=utf-8", "Content-Length": len(body)}
        for name, value in (usual | reply.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *arguments):
        pass


def raw(*pieces):
    """These very bytes, and then the connection closes."""
    return lambda request: request.socket.sendall(b"".join(pieces))


def drip(site, head=b"HTTP/1.1 200 OK\r\n\r\n"):
    """That much at once, then a byte now and again until the client or the site gives up."""

    def answer(request):
        request.socket.sendall(head)
        while not site.closed.wait(0.05):
            request.socket.sendall(b"x")

    return answer
