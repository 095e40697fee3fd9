"""A reverse proxy on loopback, which lets a test act at an exact point of a run."""

import re
import socket
import threading
from contextlib import contextmanager

from support.site import Site


class Proxy(Site):
    """Passes requests to a port on loopback, one at a time, and each reply back as it came."""

    def __init__(self, port):
        super().__init__()
        self._port, self._lock, self._watch = port, threading.Lock(), None
        self["*"] = self._forward

    @contextmanager
    def before(self, number, pattern, action):
        """Calls `action` just before that request, counting those whose path has the pattern.

        No other request is under way meanwhile. It is an error if the action fails, or if that
        request never comes.
        """
        matches, errors = [], []

        def watch(request):
            if re.search(pattern, request.path):
                matches.append(request)
                if len(matches) == number:
                    try:
                        action()
                    except Exception as error:
                        errors.append(error)

        self._watch = watch
        try:
            yield
        finally:
            self._watch = None
        if errors:
            raise errors[0]
        if len(matches) < number:
            raise RuntimeError(f"only {len(matches)} of {number} requests matched {pattern}")

    def _forward(self, request):
        del request.headers["Connection"]
        lines = [f"{request.method} {request.path} HTTP/1.1", "Connection: close"]
        lines += [f"{name}: {value}" for name, value in request.headers.items()]
        with self._lock:
            if watch := self._watch:
                watch(request)
            with socket.create_connection(("127.0.0.1", self._port)) as server:
                server.sendall("\r\n".join([*lines, "", ""]).encode("latin-1") + request.body)
                reply = b"".join(iter(lambda: server.recv(65_536), b""))
        # Not every server says that it closes, and the client must not send more on this socket.
        request.socket.sendall(reply.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
