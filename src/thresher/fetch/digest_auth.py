"""Digest authentication, by RFC 7616.

aiohttp's middleware is of no use here: it sends its answer at once, whatever the host's pace, and
serves only the `http` level.
"""

import hashlib
import re
import secrets
from base64 import b64decode
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from aiohttp.client_middleware_digest_auth import escape_quotes, parse_header_pairs

from thresher.fetch.failures import FetchError
from thresher.model import urls

T = TypeVar("T")

# The strongest first.
_HASHES = {"SHA-512-256": "sha512_256", "SHA-256": "sha256", "SHA": "sha1", "MD5": "md5"}
_SCHEME = re.compile(r"(?:^|,)\s*(?=Digest\s)", re.IGNORECASE)
_UNQUOTED = ("algorithm", "qop", "nc")
_MOST_RESENDS = 4


class Challenged(FetchError):
    """The server sent a challenge that the request did not answer. Sent again, it will."""

    def __init__(self) -> None:
        super().__init__("HTTP 401 Unauthorized, with a new Digest nonce each time", may_pass=True)


@dataclass
class _Challenge:
    fields: dict[str, str]
    uses: int = 0

    @property
    def algorithm(self) -> str:
        return self.fields.get("algorithm", "MD5").upper().removesuffix("-SESS")


class DigestAuth:
    """The last challenge of each host that has asked one session for Digest."""

    def __init__(self) -> None:
        self._challenges: dict[str, _Challenge] = {}
        self._accepted: set[str] = set()  # the hosts that have taken the password

    def header(self, basic: str, method: str, url: str, body: bytes) -> str | None:
        """Return the Authorization that stands for a Basic one, if the host has asked for it."""
        if not (challenge := self._challenges.get(urls.host_of(url))):
            return None

        def hashed(*parts: str | bytes) -> str:
            joined = b":".join(part.encode() if isinstance(part, str) else part for part in parts)
            return hashlib.new(_HASHES[challenge.algorithm], joined).hexdigest()

        challenge.uses += 1
        asked, path = challenge.fields, "/" + urls.without_fragment(url).split("/", 3)[3]
        user, _, password = b64decode(basic.removeprefix("Basic ")).decode().partition(":")
        offered = {word.strip() for word in asked.get("qop", "").split(",")}
        qop = next((name for name in ("auth", "auth-int") if name in offered), None)
        cnonce = secrets.token_hex(16)
        own = {"nc": f"{challenge.uses:08x}", "cnonce": cnonce, "qop": qop} if qop else {}
        key = hashed(user, asked["realm"], password)
        if asked.get("algorithm", "").upper().endswith("-SESS"):
            key = hashed(key, asked["nonce"], cnonce)
        request = hashed(method, path, *[hashed(body)] * (qop == "auth-int"))
        fields = {"username": user, "uri": path, **own}
        fields |= {k: asked[k] for k in ("realm", "nonce", "opaque", "algorithm") if k in asked}
        fields["response"] = hashed(key, asked["nonce"], *own.values(), request)
        return "Digest " + ", ".join(
            f"{name}={value}" if name in _UNQUOTED else f'{name}="{escape_quotes(value)}"'
            for name, value in fields.items()
        )

    def receive(self, url: str, sent: str, status: int, offers: Iterable[str]) -> None:
        """Keep a response's challenge, and raise Challenged if another attempt may meet it.

        `sent` is the request's Authorization. A password that has never worked is not sent again,
        which could lock its account.
        """
        host, answer = urls.host_of(url), answer_in(sent)
        if status != 401:
            self._accepted |= {host} if answer and status < 400 else set()
        elif challenge := _strongest(offers):
            last, asked = self._challenges.get(host), challenge.fields
            if last and last.fields["nonce"] == asked["nonce"]:
                challenge.uses = last.uses
            self._challenges[host] = challenge
            is_stale = asked.get("stale", "").lower() == "true"
            is_new = answer.get("nonce") != asked["nonce"] and host in self._accepted
            if is_stale or is_new or answer.get("realm") != asked["realm"]:
                raise Challenged


def answer_in(authorization: str) -> dict[str, str]:
    """Return the fields of an Authorization header, if it is Digest."""
    return parse_header_pairs(authorization) if authorization.startswith("Digest ") else {}


async def answering(send: Callable[[], Awaitable[T]], wait: Callable[[], Awaitable[None]]) -> T:
    """Call `send`, and again after `wait` while the server has a new challenge."""
    for _ in range(_MOST_RESENDS):
        try:
            return await send()
        except Challenged:
            await wait()
    return await send()


def _strongest(offers: Iterable[str]) -> _Challenge | None:
    texts = (text for offer in offers for text in _SCHEME.split(offer)[1:] if text.isprintable())
    found = ({k.lower(): v for k, v in parse_header_pairs(text).items()} for text in texts)
    usable = [_Challenge(fields) for fields in found if "realm" in fields and "nonce" in fields]
    return next((one for name in _HASHES for one in usable if one.algorithm == name), None)
