"""The HTTP server, on a thread of its own."""

import errno
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from fastapi import FastAPI

from thresher.model.errors import ThresherError, UsageError

_STOP_SECONDS = 3
_EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def listen(host: str, port: int) -> socket.socket:
    """Open the listening socket, or raise an error that names the option to change."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, ValueError):
        raise UsageError(f'--host cannot be "{host}". Give an address of this machine.') from None
    family, *_, address = min(found, key=lambda entry: entry[0])  # IPv4, if it has both
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        cause = "the port is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise ThresherError(
            f"cannot listen on {host}:{port}: {cause}. Choose another --port or --host."
        ) from None
    # Connections inherit it. Without it, each answer's body would wait 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    """Return the URL at which this machine reaches the socket."""
    host, port = listener.getsockname()[:2]
    host = _EVERYWHERE.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


@contextmanager
def serving(app: FastAPI, listener: socket.socket) -> Iterator[None]:
    """Serve the application on the socket, in a thread, until the block ends."""
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,  # URLs hold what people search for
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="console", daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise ThresherError("the console's server could not start.")
            time.sleep(0.005)
        yield
    finally:
        server.should_exit = True
        thread.join(_STOP_SECONDS + 1)
