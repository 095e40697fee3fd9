"""Serve /healthz and /metrics, in threads, so that they answer while the loop is stuck."""

import errno
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qs

from thresher.model import jsontext
from thresher.model.errors import ThresherError
from thresher.ops.monitoring.monitor import CONTENT_TYPE, LOGGER, Monitor
from thresher.settings import METRICS_PORT, ListenAddress

_PORTS_TRIED = 100
_PLAIN = "text/plain; charset=utf-8"


@contextmanager
def serving(monitor: Monitor, address: ListenAddress) -> Iterator[str]:
    """Serve the endpoints for the length of the block, and yield their URL."""
    with _listen(monitor, address) as server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            yield f"http://{address._replace(port=server.server_address[1])}"
        finally:
            server.shutdown()


def _listen(monitor: Monitor, address: ListenAddress) -> "_Server":
    is_chosen = address.port is not None
    for port in (
        [address.port] if is_chosen else [*range(METRICS_PORT, METRICS_PORT + _PORTS_TRIED), 0]
    ):
        try:
            return _Server(monitor, tried := address._replace(port=port))
        except OSError as error:
            cause = error
            if error.errno != errno.EADDRINUSE:
                break
    raise ThresherError(
        f"cannot serve /healthz and /metrics on {tried}: {cause.strerror}. "
        "Give --metrics or THRESHER_METRICS another address, or off."
    )


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, monitor: Monitor, address: ListenAddress) -> None:
        self.monitor = monitor
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        super().__init__((address.host, address.port or 0), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # the client merely left
            LOGGER.exception("cannot answer a request for /healthz or /metrics")


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    server_version, sys_version, timeout = "thresher", "", 10

    def do_GET(self) -> None:
        status, content_type, body = self._answer()
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def _answer(self) -> tuple[int, str, bytes]:
        path, _, query = self.path.partition("?")
        if path == "/healthz":
            health = self.server.monitor.health()
            return 200 if health["ok"] else 503, "application/json", jsontext.encode(health) + b"\n"
        if path != "/metrics":
            return 404, _PLAIN, b"There are only /healthz and /metrics.\n"
        scope = parse_qs(query).get("scope", ["all"])[-1]
        if scope not in ("all", "process"):
            return 400, _PLAIN, b"The scope is all or process.\n"
        return 200, CONTENT_TYPE, self.server.monitor.metrics(with_fleet=scope == "all")

    def log_message(self, format: str, *args: Any) -> None:
        pass
