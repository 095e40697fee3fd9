"""The demo site's server. Each one starts afresh, so its one-off faults happen again."""

import hashlib
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any

from thresher.demo import api, home, market, news, shop
from thresher.demo.layout import Page, error_page
from thresher.model.errors import ThresherError

_HOST = "127.0.0.1"

# By path, what is served in place of the usual page.
Edits = dict[str, Page | HTTPStatus]


@contextmanager
def serve(port: int = 0, edits: Edits | None = None) -> Iterator[str]:
    """Serve the site on loopback and yield its origin. Port 0 takes any free one."""
    try:
        server = _Server(port, {} if edits is None else edits)
    except (OSError, OverflowError) as error:
        raise ThresherError(f"cannot serve the demo site on port {port}: {error}") from error
    with server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True)
        thread.start()
        try:
            yield server.origin
        finally:
            server.shutdown()
            thread.join()


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, port: int, edits: Edits) -> None:
        self.edits = edits
        self._connections: set[socket.socket] = set()
        super().__init__((_HOST, port), _Handler)
        self.origin = f"http://{_HOST}:{self.server_address[1]}"
        self.pages = home.pages() | shop.pages() | api.pages(self.origin) | news.pages()
        self.pages |= market.pages()
        self.faults = dict(shop.FAULTS)

    def server_bind(self) -> None:
        # HTTPServer's own looks up the host's name, which can take seconds when offline.
        TCPServer.server_bind(self)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def server_close(self) -> None:
        # A kept-alive connection would otherwise go on being served.
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        super().server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    # Headers and body are separate writes, and Nagle would hold the second back for 40 ms.
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        pages = self.server.pages | self.server.edits
        path = self.path if self.path in pages else self.path.partition("?")[0]
        if fault := self.server.faults.pop(path, None):
            wait = {"Retry-After": "1"} if fault == HTTPStatus.TOO_MANY_REQUESTS else {}
            self._send(fault, error_page(fault), wait)
        elif isinstance(page := pages.get(path), HTTPStatus):
            self._send(page, error_page(page), {})
        elif page:
            self._send_unless_known(page)
        elif path + "/" in pages:
            moved = HTTPStatus.MOVED_PERMANENTLY
            self._send(moved, error_page(moved), {"Location": path + "/"})
        else:
            self._send(HTTPStatus.NOT_FOUND, error_page(HTTPStatus.NOT_FOUND), {})

    do_HEAD = do_GET

    def _send_unless_known(self, page: Page) -> None:
        etag = f'"{hashlib.sha256(page.text.encode()).hexdigest()[:16]}"'
        known = self.headers.get("If-None-Match", "")
        if etag in known or known == "*":
            self.send_response(HTTPStatus.NOT_MODIFIED)
            self.send_header("ETag", etag)
            self.end_headers()
        else:
            self._send(HTTPStatus.OK, page, {"ETag": etag})

    def _send(self, status: HTTPStatus, page: Page, headers: dict[str, str]) -> None:
        body = page.text.encode()
        self.send_response(status)
        self.send_header("Content-Type", f"{page.media_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
