"""WHATWG URLs: their parts, the site of a host, and when two of them name one page.

Except for `resolver`, `absolute` and `is_web`, a function that takes a URL needs an absolute web
URL.
"""

import atexit
import re
from collections.abc import Callable, Collection
from fnmatch import fnmatchcase
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING
from urllib.parse import unquote_plus

from upa_url import URL

if TYPE_CHECKING:
    from publicsuffixlist import PublicSuffixList

_DEFAULT_PORTS = {"http:": "80", "https:": "443"}
_TRACKING = re.compile(
    "utm_.*|gclid|gclsrc|gbraid|wbraid|dclid|gad_source|srsltid|fbclid|msclkid|yclid|twclid"
    "|ttclid|igshid|mc_cid|mc_eid|_ga|_gl|_hsenc|_hsmi|mkt_tok",
    re.IGNORECASE,
)
# Only names that mean nothing else: `sid` or `session` may well say which page is wanted.
_SESSION_PARAMETER = re.compile(
    "(?:phpsessid|jsessionid|aspsessionid[a-z]*|cftoken|oscsid|zenid)=", re.IGNORECASE
)
_JAVA_SESSION = re.compile(";jsessionid=[^/?#;&]*", re.IGNORECASE)
# ASP.NET's /(S(id))/, which may hold other tickets too, as in /(X(1)S(id))/.
_ASP_SESSION = re.compile(r"/\((?:[AFX]\([\w-]*\))*S\(\w+\)(?:[AFX]\([\w-]*\))*\)(?=/)")
_ESCAPE = re.compile("%[0-9a-fA-F]{2}")
_UNRESERVED = re.compile(r"[A-Za-z0-9._~-]")
# Nothing else keeps a parsed URL, because its library prints a warning for any left at exit.
_parsed = lru_cache(maxsize=16)(URL)
atexit.register(_parsed.cache_clear)


def resolver(base: str) -> Callable[[str], str | None]:
    """Return a function that makes a reference absolute against `base`, or gives None."""
    return partial(_resolve, absolute(base))


def absolute(url: str) -> str | None:
    """Return the URL in its normal spelling, or None if it is not an absolute URL."""
    return _resolve(None, url)


def _resolve(base: str | None, reference: str) -> str | None:
    try:
        url = URL.parse(reference, _parsed(base) if base else None)
    except TypeError:  # it holds a lone surrogate
        return None
    return str(url) if url else None


def is_web(url: str) -> bool:
    """Return True for an http or https URL."""
    return url.startswith(("http://", "https://"))


def origin_of(url: str) -> str:
    """Return the scheme, host and any port, as in https://example.com."""
    scheme, _, authority = url.split("/", 3)[:3]
    return f"{scheme}//{authority.rpartition('@')[2]}"


def host_of(url: str) -> str:
    """Return the name and port, as in example.com:443, which is what is paced and leased."""
    scheme, _, authority = url.split("/", 3)[:3]
    host = authority.rpartition("@")[2]
    has_port = ":" in host and not host.endswith("]")
    return host if has_port else f"{host}:{_DEFAULT_PORTS[scheme]}"


def without_fragment(url: str) -> str:
    """Return the URL up to its "#"."""
    return url.partition("#")[0]


def route_of(url: str) -> str:
    """Return the fragment with its "#" if a page's script routes by it, as with #/cart, or ""."""
    fragment = url.partition("#")[2]
    return f"#{fragment}" if fragment.startswith(("/", "!")) and fragment.strip("/!") else ""


def without_credentials(url: str) -> str:
    """Return the URL without its `user:password@`."""
    if "@" not in url:
        return url
    return f"{origin_of(url)}/{url.split('/', 3)[3]}"


def without_session(url: str) -> str:
    """Return the URL without any session id, and otherwise as written."""
    if ";" in url:
        url = _JAVA_SESSION.sub("", url)
    if "(" in url:
        url = _ASP_SESSION.sub("", url)
    if "?" not in url:
        return url
    # Several times quicker than a pattern, and nearly every URL ends here.
    low = url.lower()
    if not ("sess" in low or "cftoken" in low or "oscsid" in low or "zenid" in low):
        return url
    url, mark, fragment = url.partition("#")
    address, _, query = url.partition("?")
    pairs = query.split("&")
    kept = [pair for pair in pairs if not _SESSION_PARAMETER.match(pair)]
    # Without its token, a `cfid` is as likely the id of a custom field.
    if any(pair.lower().startswith("cftoken=") for pair in pairs):
        kept = [pair for pair in kept if not pair.lower().startswith("cfid=")]
    if kept != pairs:
        url = f"{address}?{'&'.join(kept)}" if any(kept) else address
    return url + mark + fragment


def canonical(url: str, drop_params: Collection[str] = ()) -> str:
    """Return the form in which two spellings of one page's URL are equal. It is never requested."""
    url = without_session(without_fragment(url))
    if "%" in url:
        url = _ESCAPE.sub(_normal_escape, url)
    address, _, query = url.partition("?")
    if not query:
        return address
    kept = [pair for pair in query.split("&") if pair and not _dropped(_name(pair), drop_params)]
    # By name alone: the order of a repeated parameter's values may matter to the site.
    query = "&".join(sorted(kept, key=_name)).replace("+", "%20")
    return f"{address}?{query}" if query else address


def _name(pair: str) -> str:
    return pair.partition("=")[0]


def _dropped(name: str, drop_params: Collection[str]) -> bool:
    if _TRACKING.fullmatch(name):
        return True
    # Brackets are part of a name, as in filter[sort], not a set of characters.
    return any(fnmatchcase(unquote_plus(name), drop.replace("[", "[[]")) for drop in drop_params)


def _normal_escape(escape: re.Match[str]) -> str:
    character = chr(int(escape[0][1:], 16))
    return character if _UNRESERVED.match(character) else escape[0].upper()


def is_address(host: str) -> bool:
    """Return True if a URL's host is an IP address rather than a name."""
    return ":" in host or host.rpartition(".")[2].isdigit()


def is_public_suffix(name: str) -> bool:
    """Return True if anyone may register a name under this one, as under co.uk or github.io."""
    return bool(_suffixes().is_public(name))


def site_of(host: str) -> str:
    """Return the registered name, such as shop.co.uk for www.shop.co.uk, or else the host."""
    return host if is_address(host) else _suffixes().privatesuffix(host) or host


@cache
def _suffixes() -> "PublicSuffixList":
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
