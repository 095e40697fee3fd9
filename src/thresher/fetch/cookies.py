"""A session's cookies. They pass between workers encrypted, under a key outside the database."""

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
from thresher.settings import settings

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

_MAX_HEADER_LENGTH = 8_192  # the jar takes a name and value of half as much
_OWN_ROWS = _SHARED_ROWS = 200  # for each host. The jar holds 180


class Cookies(CookieJar):
    """A cookie jar that tracks its changes, so that a run's workers can share them."""

    def __init__(self, key_file: Path, shared_secret: str | None = None) -> None:
        super().__init__()
        self._key_file, self._shared_secret = key_file, shared_secret
        self._unsaved: dict[bytes, tuple[str, str]] = {}
        self._saved: dict[bytes, bytes] = {}
        self._own_rows: defaultdict[str, set[bytes]] = defaultdict(set)

    def update(self, cookies: Sequence[Cookie]) -> None:
        """Store the cookies that a browser's page has set, changed or deleted."""
        for cookie in cookies:
            attributes = {
                f"Path={cookie.path}": True,
                f"Domain={cookie.domain}": cookie.domain.startswith("."),
                f"Expires={formatdate(cookie.expires, usegmt=True)}": cookie.expires is not None,
                f"SameSite={cookie.same_site}": cookie.same_site,
                "Secure": cookie.secure,
                "HttpOnly": cookie.http_only,
            }
            present = [text for text, is_set in attributes.items() if is_set]
            header = "; ".join([f"{cookie.name}={cookie.value}", *present])
            self.receive(URL(f"https://{cookie.domain.lstrip('.')}/"), [header])

    def receive(self, url: URL, headers: Sequence[str]) -> None:
        """Store the cookies that a response's `Set-Cookie` headers set."""
        for header in headers:
            if len(header) <= _MAX_HEADER_LENGTH and (cookie := parse_set_cookie(url, header)):
                self.add(cookie)
                self._unsaved[self._row_id(url, cookie)] = (str(url.with_query(None)), header)

    def take_unsaved(self) -> dict[bytes, bytes]:
        """Return the cookies that were set since the last call, encrypted, by row id."""
        unsaved, self._unsaved = self._unsaved, {}
        encrypted = {id: self.encrypt(msgspec.json.encode(row)) for id, row in unsaved.items()}
        self._saved |= encrypted
        return encrypted

    def adopt(self, encrypted: Mapping[bytes, bytes]) -> None:
        """Add the cookies that other workers saved, unless this one has a newer value."""
        for id, token in encrypted.items():
            if self._saved.get(id) != token and id not in self._unsaved:
                from cryptography.fernet import InvalidToken

                self._saved[id] = token
                # Under another key it is as if the site had not yet set it.
                with suppress(InvalidToken):
                    url, header = msgspec.json.decode(self._cipher.decrypt(token))
                    if cookie := parse_set_cookie(URL(url, encoded=True), header):
                        self.add(cookie)

    def encrypt(self, secret: bytes) -> bytes:
        """Encrypt another secret of the session, such as a token, under the cookies' key."""
        return self._cipher.encrypt(secret)

    def decrypt(self, encrypted: bytes) -> bytes:
        """Decrypt what `encrypt` gave. Raises InvalidToken if it is under another key."""
        return self._cipher.decrypt(encrypted)

    def can_decrypt(self, encrypted: bytes | None) -> bool:
        """Return True if this machine's key opens a saved value, or there is none."""
        from cryptography.fernet import InvalidToken

        with suppress(InvalidToken):
            return encrypted is None or self.decrypt(encrypted) is not None
        return False

    def _row_id(self, url: URL, cookie: Cookie) -> bytes:
        """Return the id under which a cookie is saved.

        A site may name a new cookie on every page. Past a point, each replaces an older one.
        """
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
