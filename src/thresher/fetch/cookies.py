"""A session's cookies: which are accepted and sent, by RFC 6265, and how workers share them.

aiohttp's jar sends one cookie of each name, and neither it nor the standard library's knows that
co.uk is a public suffix. Cookies pass between workers encrypted, under a key outside the database.
"""

import re
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import formatdate, mktime_tz, parsedate_tz
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from yarl import URL

from thresher.fetch.levels.base import Cookie
from thresher.model import keyfile, urls
from thresher.model.errors import ThresherError
from thresher.model.ids import digest
from thresher.model.request import Pairs
from thresher.settings import settings

if TYPE_CHECKING:
    from cryptography.fernet import MultiFernet

# A host's first cookies are each saved in a row of their own. Any further ones share rows.
_OWN_ROWS = _SHARED_ROWS = 200  # more than _MAX_PER_DOMAIN
_MAX_HEADER_LENGTH, _MAX_PAIR_LENGTH = 8192, 4096
_MAX_LIFETIME = 400 * 86_400
_MAX_PER_DOMAIN = 180
# Servers refuse a header over 8 KB, which a site that names a new cookie on each page would reach.
# A few cookies are kept whatever their size, since a login may be split over several.
_MAX_BYTES_PER_DOMAIN, _ALWAYS_KEPT = 8000, 20
_UNSENDABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]")
_BLANK = " \t"


def parse_set_cookie(url: URL, header: str) -> Cookie | None:
    """Return the cookie that a `Set-Cookie` header sets, or None if it must be ignored."""
    pair, *rest = header.split(";")
    name, equals, value = (part.strip(_BLANK) for part in pair.partition("="))
    if not (name and equals) or len(name + value) > _MAX_PAIR_LENGTH or _UNSENDABLE.search(pair):
        return None
    attributes = {
        key.strip(_BLANK).lower(): text.strip(_BLANK)
        for key, _, text in (attribute.partition("=") for attribute in rest)
    }
    if not (domain := _domain(url.raw_host or "", attributes.get("domain", ""))):
        return None
    if not (path := attributes.get("path", "")).startswith("/"):
        path = url.raw_path.rpartition("/")[0] or "/"
    return Cookie(
        name,
        value,
        domain,
        path,
        secure="secure" in attributes,
        http_only="httponly" in attributes,
        same_site=attributes.get("samesite", "").capitalize(),
        expires=_expiry(attributes.get("max-age", ""), attributes.get("expires", "")),
    )


class _Stored(NamedTuple):
    cookie: Cookie
    created: int  # its place in the order in which cookies were first set


class CookieJar:
    """The cookies of every domain, with a cap on the number and size of each domain's."""

    def __init__(self) -> None:
        self._domains: dict[str, dict[tuple[str, str], _Stored]] = {}  # then by path and name
        self._numbers = count()

    def all(self) -> list[Cookie]:
        """Return every cookie with its attributes, for a browser."""
        stored = (entry for domain in self._domains.values() for entry in domain.values())
        return [cookie for cookie, _ in stored if _is_live(cookie)]

    def add(self, cookie: Cookie) -> None:
        """Store the cookie in place of its earlier value. One that has expired deletes it."""
        stored, key = self._domains.setdefault(cookie.domain, {}), (cookie.path, cookie.name)
        earlier = stored.pop(key, None)
        if not _is_live(cookie):
            return
        while _is_full([cookie, *(other for other, _ in stored.values())]):
            del stored[min(stored, key=lambda other: _eviction_order(stored[other].cookie))]
        stored[key] = _Stored(cookie, earlier.created if earlier else next(self._numbers))

    def for_host(self, host: str) -> list[Cookie]:
        """Return the cookies that go to a host, on one path or another."""
        stored = (self._domains.get(domain, {}).values() for domain in _domains_of(host))
        return [cookie for entries in stored for cookie, _ in entries if _is_live(cookie)]

    def for_url(self, url: URL) -> Pairs:
        """Return the names and values to send to a URL: longer paths first, then older ones."""
        if not self._domains:
            return ()
        matching = sorted(
            (-len(cookie.path), created, cookie.name, cookie.value)
            for domain in _domains_of(url.raw_host or "")
            for cookie, created in self._domains.get(domain, {}).values()
            if _is_on_path(url.raw_path, cookie.path)
            and (url.scheme == "https" or not cookie.secure)
            and _is_live(cookie)
        )
        return tuple((name, value) for _, _, name, value in matching)


def _domain(host: str, attribute: str) -> str | None:
    """Return the host, a domain with a dot in front, or None if the host may not name it."""
    named = attribute.removeprefix(".").lower()
    with suppress(UnicodeError):
        named = named.encode("idna").decode()
    if not named or (named == host and urls.is_address(host)):
        return f"[{host}]" if ":" in host else host
    if urls.is_address(host) or not f".{host}".endswith(f".{named}"):
        return None
    if urls.is_public_suffix(named) or len(named) < len(urls.site_of(host)):
        return host if named == host else None
    return f".{named}"


def _domains_of(host: str) -> list[str]:
    if urls.is_address(host):
        return [f"[{host}]" if ":" in host else host]
    labels = host.split(".")
    return [*("." + ".".join(labels[start:]) for start in range(len(labels))), host]


def _is_on_path(requested: str, path: str) -> bool:
    return requested == path or requested.startswith(path if path.endswith("/") else f"{path}/")


def _expiry(max_age: str, expires: str) -> float | None:
    if re.fullmatch("-?[0-9]+", max_age):
        return time.time() + max(-1, min(float(max_age), _MAX_LIFETIME))
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(expires):
            return mktime_tz((*date[:9], 0))  # the RFC reads every date as UTC
    return None


def _is_live(cookie: Cookie) -> bool:
    return cookie.expires is None or cookie.expires > time.time()


def _is_full(cookies: list[Cookie]) -> bool:
    if len(cookies) <= _ALWAYS_KEPT:
        return False
    size = sum(len(f"{cookie.name}={cookie.value}; ") for cookie in cookies)
    return len(cookies) > _MAX_PER_DOMAIN or size > _MAX_BYTES_PER_DOMAIN


def _eviction_order(cookie: Cookie) -> tuple[bool, bool, bool]:
    """Sort a login's cookie last to be dropped. As a rule it is HttpOnly or Secure."""
    return _is_live(cookie), cookie.http_only, cookie.secure


class Cookies(CookieJar):
    """A cookie jar that tracks its changes, so that a run's workers can share them."""

    def __init__(self, key_file: Path, shared_secret: str | None = None, session: int = 0) -> None:
        super().__init__()
        self.session = session  # under which they are saved, as is the login that they hold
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
