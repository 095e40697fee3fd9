"""Limits on the size of a request, and on failed logins."""

import asyncio
import math
import threading
import time
from collections import OrderedDict

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive

MOST_BODY_BYTES = 1 << 20
MOST_URL_BYTES = 16 << 10
MOST_FAILURES = 10

_BODY_SECONDS = 30
_WINDOW_SECONDS = 60
_MOST_CLIENTS = 10_000


def check_size(request: Request) -> None:
    """Refuse a request whose URL, or whose declared body, is too long."""
    if len(request.scope["raw_path"]) + len(request.scope["query_string"]) > MOST_URL_BYTES:
        raise HTTPException(414, f"A URL may have at most {MOST_URL_BYTES >> 10} KiB.")
    _check_body(int(request.headers.get("content-length", 0)))


async def with_bounded_body(request: Request) -> Receive:
    """Read the body within its limits before any route does, as a chunked one has no length."""
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                body += chunk
                _check_body(len(body))
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "The request's body did not arrive.") from None
    waiting: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def receive() -> Message:
        return waiting.pop() if waiting else await request.receive()

    return receive


def _check_body(size: int) -> None:
    if size > MOST_BODY_BYTES:
        raise HTTPException(413, f"A request's body may have at most {MOST_BODY_BYTES >> 20} MiB.")


class FailedLogins:
    """Limits each client's failed logins. A good key passes even from behind a flooded proxy."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._clients: OrderedDict[str, tuple[float, set[object]]] = OrderedDict()

    def count(self, request: Request, guess: str | None = None) -> None:
        """Count a failure, and answer 429 past the limit. A repeated `guess` counts once."""
        client, at = request.client.host if request.client else "", time.monotonic()
        with self._lock:
            while self._clients and self._oldest_must_go(at):
                self._clients.popitem(last=False)
            until, guesses = self._clients.setdefault(client, (at + _WINDOW_SECONDS, set()))
            if len(guesses) <= MOST_FAILURES:
                guesses.add(object() if guess is None else hash(guess))
            if len(guesses) <= MOST_FAILURES:
                return
        wait = math.ceil(until - at)
        advice = f"Too many failed logins. Try again in {wait} s."
        raise HTTPException(429, advice, {"Retry-After": str(wait)})

    def _oldest_must_go(self, at: float) -> bool:
        until, _ = next(iter(self._clients.values()))
        return until <= at or len(self._clients) > _MOST_CLIENTS
