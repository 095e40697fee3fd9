"""A run's cookies. They pass between its workers encrypted, under a key outside the database."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import formatdate
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from yarl import URL

from thresher.fetch.cookie_jar import CookieJar, parse_set_cookie
from thresher.fetch.levels.base import Cookie
from thresher.model import keyfile
from thresher.model.errors import ThresherError
from thresher.model.ids import digest
from thresher.model.request import Pairs
from thresher.settings import settings

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

_LONGEST_HEADER = 8_192  # the jar takes a name and value of half as much
_OWN_ROWS = _SHARED_ROWS = 200  # for each host. The jar holds 180


class Cookies:
    def __init__(self, key_file: Path, shared_secret: str | None = None) -> None:
        self._key_file, self._shared_secret = key_file, shared_secret
        self._jar = CookieJar()
        self._unsaved: dict[bytes, tuple[str, str]] = {}
        self._saved: dict[bytes, bytes] = {}
        self._own_rows: defaultdict[str, set[bytes]] = defaultdict(set)

    def for_url(self, url: URL) -> Pairs:
        """The names and values to send to a URL. A name may be there more than once."""
        return self._jar.for_url(url)

    def whole(self) -> list[Cookie]:
        """Every cookie with its attributes, for a browser."""
        return list(self._jar)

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
            if len(header) <= _LONGEST_HEADER and (cookie := parse_set_cookie(url, header)):
                self._jar.add(cookie)
                self._unsaved[self._row(url, cookie)] = (str(url.with_query(None)), header)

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
                    if cookie := parse_set_cookie(URL(url, encoded=True), header):
                        self._jar.add(cookie)

    def seal(self, secret: bytes) -> bytes:
        return self._cipher.encrypt(secret)

    def unseal(self, sealed: bytes) -> bytes:
        return self._cipher.decrypt(sealed)

    def can_unseal(self, sealed: bytes | None) -> bool:
        from cryptography.fernet import InvalidToken

        with suppress(InvalidToken):
            return sealed is None or self.unseal(sealed) is not None
        return False

    def _row(self, url: URL, cookie: Cookie) -> bytes:
        """A site may name a new cookie on every page. Past a point, each replaces an older one."""
        id, host = digest(cookie.domain, cookie.path, cookie.name), url.raw_host or ""
        # One that has a row keeps it, or its old value there would outlast the new.
        if len(own := self._own_rows[host]) < _OWN_ROWS or id in self._saved:
            own.add(id)
        return id if id in own else digest(host, str(int.from_bytes(id) % _SHARED_ROWS))

    @cached_property
    def _cipher(self) -> "MultiFernet":
        try:
            return keyfile.cipher(self._key_file, settings.secret_key, self._shared_secret)
        except (OSError, ValueError) as error:
            remedy = "Delete it, and a new one is made."
            raise ThresherError(
                f"cannot use the key {self._key_file}: {error}. {remedy}"
            ) from error
