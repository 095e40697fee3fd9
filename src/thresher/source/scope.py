"""Which hosts a source may reach, which it trusts, and which may see its credentials."""

from collections.abc import Iterable
from typing import NamedTuple

from thresher.model import urls


class _Pattern(NamedTuple):
    name: str
    port: str | None

    def matches(self, name: str, port: str) -> bool:
        if self.port not in (None, port):
            return False
        if self.name.startswith("*."):
            return name.endswith(self.name[1:]) or name == self.name[2:]
        return self.name in ("*", name)


class Scope:
    """The hosts of a source's own URLs, and those in its `hosts`."""

    def __init__(self, own_urls: Iterable[str], hosts: Iterable[str]) -> None:
        origins = {urls.origin_of(url) + "/" for url in own_urls}
        self._own = {urls.host_of(origin) for origin in origins}
        self._own |= {host[:-2] + "443" for host in self._own if host.endswith(":80")}
        self._plain = {urls.host_of(origin) for origin in origins if origin.startswith("http:")}
        # A site is the same site with or without www, and when it moves to https.
        self._named: set[tuple[str, str]] = set()
        self._may_upgrade: set[str] = set()
        for origin in origins:
            name, port = _name_and_port(origin)
            names = {name, name[4:] if name.startswith("www.") else f"www.{name}"}
            ports = ("80", "443") if port in ("80", "443") else (port,)
            self._named |= {(name, port) for name in names for port in ports}
            self._may_upgrade |= names if origin.startswith("http:") else set()
        self._patterns = [_pattern(host) for host in hosts]

    def owns(self, url: str) -> bool:
        """Return True if the source's credentials may go to this URL."""
        is_downgrade = url.startswith("http:") and urls.host_of(url) not in self._plain
        return urls.host_of(url) in self._own and not is_downgrade

    def trusts(self, url: str) -> bool:
        """Return True if the source names this URL's host, which may then be a private one."""
        name, port = _name_and_port(url)
        return (
            (name, port) in self._named
            or (url.startswith("https:") and name in self._may_upgrade)
            or any(
                pattern.name == name and pattern.matches(name, port) for pattern in self._patterns
            )
        )

    def admits(self, url: str) -> bool:
        """Return True if this URL may be fetched: its host is trusted, or matches `hosts`."""
        return self.trusts(url) or any(
            pattern.matches(*_name_and_port(url)) for pattern in self._patterns
        )


def _name_and_port(url: str) -> tuple[str, str]:
    name, _, port = urls.host_of(url).rpartition(":")
    return name, port


def _pattern(host: str) -> _Pattern:
    name, colon, port = host.rpartition(":")
    if not colon or host.endswith("]"):
        name, port = host, ""
    wild = "*." if name.startswith("*.") else ""
    # As in a URL: lower case, Punycode, one spelling of an address.
    url = urls.absolute(f"http://{name.removeprefix(wild)}/") if name != "*" else None
    return _Pattern(wild + _name_and_port(url)[0] if url else name, port or None)
