"""Which cookies are accepted from a reply and sent with a request, as RFC 6265 specifies.

aiohttp's jar sends one cookie of each name, and neither it nor the standard library's knows that
co.uk is a public suffix.
"""

import re
import time
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from itertools import count
from typing import NamedTuple

from yarl import URL

from thresher.fetch.levels.base import Cookie
from thresher.model import urls
from thresher.model.request import Pairs

_MAX_PAIR_LENGTH = 4096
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
