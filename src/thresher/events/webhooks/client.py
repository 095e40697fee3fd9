"""Post to a webhook's URL, signed as the Standard Webhooks specification says."""

import asyncio
import base64
import hmac
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import aiohttp

from thresher.events.webhooks import settings
from thresher.fetch import failures
from thresher.fetch.connector import Connector
from thresher.store.outbox.webhooks import Webhook

# Like a 5xx, these say nothing about the message itself.
_BUSY_STATUSES = (408, 429)


class Failure(NamedTuple):
    """Why a post was not accepted."""

    reason: str  # never with the URL or the reply's text, which may repeat the URL
    refused: bool = False
    retry_after: float = 0


def signature(key: bytes, id: str, timestamp: str, body: bytes) -> str:
    """Return the value of the `webhook-signature` header."""
    signed = hmac.digest(key, f"{id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(signed).decode()}"


@dataclass(frozen=True)
class Client:
    """A blocking HTTP client for one webhook's URL."""

    url: str = field(repr=False)
    key: bytes = field(repr=False)
    runner: asyncio.Runner
    session: aiohttp.ClientSession

    def post(self, id: str, body: bytes) -> Failure | None:
        """Post one message. Return None if it was accepted."""
        timestamp = str(int(time.time()))
        headers = {"webhook-id": id, "webhook-timestamp": timestamp}
        if self.key:
            headers["webhook-signature"] = signature(self.key, id, timestamp, body)
        try:
            return self.runner.run(self._post(headers, body))
        except TimeoutError:
            return Failure(f"no answer in {self.session.timeout.total:g} s")
        except failures.CLIENT_ERRORS as error:
            return Failure(_describe_error(error))

    async def _post(self, headers: dict[str, str], body: bytes) -> Failure | None:
        request = self.session.post(self.url, data=body, headers=headers, allow_redirects=False)
        async with request as reply:
            status, wait = reply.status, reply.headers.get("Retry-After", "")
        if 200 <= status < 300:
            return None
        if status < 400:
            return Failure(f"HTTP {status}, and redirects are not followed")
        refused = status < 500 and status not in _BUSY_STATUSES
        return Failure(f"HTTP {status}", refused, float(wait) if wait.isdecimal() else 0)


@contextmanager
def connect(hook: Webhook, folder: Path, timeout: float) -> Iterator[Client]:
    """Open a client for a webhook, in a thread that has no event loop.

    A UsageError says that this process cannot read the webhook's URL or secret.
    """
    url = settings.decrypt(hook.url, folder)
    settings.origin(url)
    key = settings.signing_key(settings.decrypt(hook.secret, folder) if hook.secret else "")

    async def session() -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=Connector(),
            timeout=aiohttp.ClientTimeout(total=timeout),
            headers={"Content-Type": "application/json", "User-Agent": "thresher"},
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    with asyncio.Runner() as runner:
        client = Client(url, key, runner, runner.run(session()))
        try:
            yield client
        finally:
            runner.run(client.session.close())


def _describe_error(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return f"TLS: {getattr(error.certificate_error, 'verify_message', 'a bad certificate')}"
    if isinstance(error, aiohttp.ClientSSLError):
        return "TLS: the handshake failed"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its host's name is not found"
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno).lower()
    if isinstance(error, failures.RESPONSE_ERRORS):
        return failures.from_exception(error, 0, 0).reason
    return f"no proper answer ({type(error).__name__})"
