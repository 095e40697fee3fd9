"""A run's cookies. They pass between its workers encrypted, under a key outside the database."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import formatdate
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from aiohttp import CookieJar
from yarl import URL

from thresher.fetch.levels.base import Cookie
from thresher.model import keyfile
from thresher.model.errors import ThresherError
from thresher.model.ids import digest

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

_LONGEST_HEADER = 8_192  # the jar takes a name and value of half as much
_OWN_ROWS = _SHARED_ROWS = 200  # for each host. The jar holds 180


class Cookies:
    def __init__(self, key_file: Path, shared_secret: str | None = None) -> None:
        self._key_file, self._shared_secret = key_file, shared_secret
        self._jar = CookieJar(unsafe=True, quote_cookie=False)
        self._is_empty = True
        self._unsaved: dict[bytes, tuple[str, str]] = {}
        self._saved: dict[bytes, bytes] = {}
        self._own_rows: defaultdict[str, set[bytes]] = defaultdict(set)

    def for_url(self, url: URL) -> dict[str, str]:
        if self._is_empty:
            return {}
        return {name: one.coded_value for name, one in self._jar.filter_cookies(url).items()}

    def whole(self) -> list[Cookie]:
        """With their attributes, for a browser."""
        self._jar.clear(lambda cookie: False)  # drops those that have expired
        host_only = self._jar.host_only_cookies
        return [
            Cookie(
                name,
                one.coded_value,
                _in_brackets(domain) if (domain, path, name) in host_only else f".{domain}",
                one["path"],
                secure=bool(one["secure"]),
                http_only=bool(one["httponly"]),
                same_site=one["samesite"].capitalize(),
            )
            for (domain, path), cookies in self._jar.cookies.items()
            for name, one in cookies.items()
        ]

    def keep(self, cookies: Sequence[Cookie]) -> None:
        for one in cookies:
            attributes = {
                f"Path={one.path}": True,
                f"Domain={one.domain}": one.domain.startswith("."),
                f"Expires={formatdate(one.expires, usegmt=True)}": one.expires is not None,
                f"SameSite={one.same_site}": one.same_site,
                "Secure": one.secure,
                "HttpOnly": one.http_only,
            }
            parts = [f"{one.name}={one.value}", *(k for k, holds in attributes.items() if holds)]
            self.receive(URL(f"https://{one.domain.lstrip('.')}/"), ["; ".join(parts)])

    def receive(self, url: URL, headers: Sequence[str]) -> None:
        for header in headers:
            if len(header) <= _LONGEST_HEADER:
                self._set(url, header)
                self._unsaved[self._row(url, header)] = (str(url.with_query(None)), header)

    def take_unsaved(self) -> dict[bytes, bytes]:
        unsaved, self._unsaved = self._unsaved, {}
        sealed = {id: self._cipher.encrypt(msgspec.json.encode(one)) for id, one in unsaved.items()}
        self._saved |= sealed
        return sealed

    def adopt(self, sealed: Mapping[bytes, bytes]) -> None:
        for id, token in sealed.items():
            if self._saved.get(id) != token and id not in self._unsaved:
                from cryptography.fernet import InvalidToken

                self._saved[id] = token
                # Under another key it is as if the site had not yet set it.
                with suppress(InvalidToken):
                    url, header = msgspec.json.decode(self._cipher.decrypt(token))
                    self._set(URL(url, encoded=True), header)

    def seal(self, secret: bytes) -> bytes:
        return self._cipher.encrypt(secret)

    def unseal(self, sealed: bytes) -> bytes:
        return self._cipher.decrypt(sealed)

    def can_unseal(self, sealed: bytes | None) -> bool:
        from cryptography.fernet import InvalidToken

        with suppress(InvalidToken):
            return sealed is None or self.unseal(sealed) is not None
        return False

    def _row(self, url: URL, header: str) -> bytes:
        """A site may name a new cookie on every page. Past a point, each replaces an older one."""
        id, host = _id(url, header), url.raw_host or ""
        # One that has a row keeps it, or its old value there would outlast the new.
        if len(own := self._own_rows[host]) < _OWN_ROWS or id in self._saved:
            own.add(id)
        return id if id in own else digest(host, str(int.from_bytes(id) % _SHARED_ROWS))

    def _set(self, url: URL, header: str) -> None:
        self._is_empty = False
        self._jar.update_cookies_from_headers([header], url)

    @cached_property
    def _cipher(self) -> "MultiFernet":
        try:
            return keyfile.cipher(self._key_file, fallback=self._shared_secret)
        except (OSError, ValueError) as error:
            remedy = "Delete it, and a new one is made."
            raise ThresherError(
                f"cannot use the key {self._key_file}: {error}. {remedy}"
            ) from error


def _id(url: URL, header: str) -> bytes:
    """The same for each header that sets one cookie, so that only the last is saved."""
    pair, *rest = header.split(";")
    attributes = {k.strip(): v.strip() for k, _, v in (one.lower().partition("=") for one in rest)}
    host, domain = url.raw_host or "", attributes.get("domain", "").lstrip(".")
    place = ("", domain) if f".{host}".endswith(f".{domain}") else (host, domain)
    path = attributes.get("path") or url.path.rpartition("/")[0].lower() or "/"
    return digest(*place, pair.partition("=")[0], path)


def _in_brackets(host: str) -> str:
    return f"[{host}]" if ":" in host else host
