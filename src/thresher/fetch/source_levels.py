"""The levels at which a source may fetch, cheapest first. `crawl.jobs.escalation` picks one."""

import asyncio
from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import EntryPoint, entry_points

from thresher.fetch.client import Client, Sender
from thresher.fetch.cookies import Cookies
from thresher.fetch.level_client import LevelClient
from thresher.fetch.levels.base import Level, LevelOff, Surroundings
from thresher.fetch.request_builder import RequestBuilder, user_agent
from thresher.fetch.robots import FrameRobots
from thresher.model.errors import UsageError
from thresher.model.request import Request
from thresher.settings import settings
from thresher.source.levels import BUILT_IN, ENTRY_POINTS
from thresher.source.scope import Scope
from thresher.source.source import Source

HTTP, BROWSER = "http", "browser"


class SourceLevels:
    """The clients of a source's levels. `off` says why each of the others cannot be used."""

    def __init__(self, source: Source, cookies: Cookies, proxy: str | None) -> None:
        self.names, self._source, self._cookies = source.spec.fetch.levels, source, cookies
        self.http = Client(source, cookies, proxy)
        levels, self.off = _make_levels(source, self.names, self.http.builder, self.http)
        self.clients = {
            name: LevelClient(name, level, source, self.http.builder, cookies)
            for name, level in levels.items()
        }

    def share_with(self, first: "SourceLevels") -> None:
        """Use the browser of another session, so that a pool of proxies starts only one."""
        for name in self.clients.keys() & first.clients.keys():
            self.clients[name].level.share_with(first.clients[name].level)

    def sender(self, name: str) -> Sender:
        """Return the client of a level."""
        return self.http if name == HTTP else self.clients[name]

    def new_browser(self) -> LevelClient:
        """Make a browser for a login, which `fetch.levels` need not list. Raises LevelOff."""
        levels, off = _make_levels(self._source, [BROWSER], self.http.builder, self.http)
        if off:
            raise LevelOff(off[BROWSER])
        return LevelClient(BROWSER, levels[BROWSER], self._source, self.http.builder, self._cookies)

    def is_plain(self, name: str) -> bool:
        """Return True if a level is free, and makes one request for one response."""
        return name == HTTP or (name in self.clients and self.clients[name].is_plain)

    def is_paid(self, name: str) -> bool:
        """Return True if a level spends credits."""
        return name in self.clients and self.clients[name].is_paid

    @property
    def plain_senders(self) -> list[Sender]:
        """The clients for robots.txt and logins, which are never rendered or paid for."""
        return [self.sender(name) for name in self.names if self.is_plain(name)] or [self.http]

    async def close(self) -> None:
        """Close every level, even if one of them fails to."""
        closing = [client.level.close() for client in self.clients.values()]
        await asyncio.gather(self.http.close(), *closing, return_exceptions=True)


def levels_used(source: Source) -> tuple[str, ...]:
    """Return the source's levels, and the browser if only its login needs one."""
    names, login = source.spec.fetch.levels, source.spec.login
    return (*names, BROWSER) if login and login.steps and BROWSER not in names else names


def unusable_levels(source: Source) -> dict[str, str]:
    """Return the source's levels that cannot be used, each with its cause and remedy."""
    return _make_levels(source, levels_used(source), RequestBuilder(source, None))[1]


def require_usable_level(source: Source) -> None:
    """Raise UsageError if a budget is malformed, or no level could fetch the pages."""
    names = source.spec.fetch.levels
    if levels_used(source) == (HTTP,):
        return
    for name in names:
        settings.daily_budget(name)
    off = unusable_levels(source)
    if BROWSER in off and source.spec.login and source.spec.login.steps:
        raise UsageError(f"`login.steps` needs a browser: {off[BROWSER]}")
    interactive = [name for name in names if name == "browser" or name not in BUILT_IN]
    needs_browser = any(kind.needs_browser for kind in source.spec.pages.values())
    if set(interactive if needs_browser else names) <= set(off):
        raise UsageError("\n".join(f"{name} cannot be used: {why}" for name, why in off.items()))


def level_class(name: str) -> type[Level]:
    """Import the class of a level. Raises LevelOff."""
    if name in BUILT_IN:
        entry = EntryPoint(name, f"thresher.fetch.levels.{name}:{name.title()}Level", ENTRY_POINTS)
    else:
        entry = entry_points(group=ENTRY_POINTS)[name]
    try:
        found = entry.load()
    except Exception as error:
        raise LevelOff(f"cannot load {entry.value}: {error}. Install its package again.") from None
    if not (isinstance(found, type) and issubclass(found, Level)):
        raise LevelOff(f"{entry.value} is not a subclass of thresher.Level.")
    return found


def _make_levels(
    source: Source, wanted: Iterable[str], builder: RequestBuilder, http: Client | None = None
) -> tuple[dict[str, Level], dict[str, str]]:
    """Return the levels that can be used, and why each of the others cannot."""

    def headers_for(url: str) -> tuple[tuple[str, str], ...]:
        return builder.custom_headers(builder.headers(Request(url), (), ()).sent.items())

    # "*" admits every host, trackers too, and so names none.
    listed = Scope((), [host for host in source.spec.hosts if host.partition(":")[0] != "*"])

    def names(url: str) -> bool:
        return source.scope.trusts(url) or listed.admits(url)

    surroundings = Surroundings(
        source.spec,
        builder.proxy,
        source.scope.trusts,
        headers_for,
        names,
        owns=source.scope.owns,
        _tls=http.tls if http else None,
    )
    if http and source.spec.fetch.robots:
        robots = FrameRobots(http, user_agent(source))
        surroundings = replace(surroundings, robots_allow=robots.allows)
    levels, off = {}, {}
    for name in wanted:
        try:
            if name != HTTP:
                levels[name] = level_class(name)(surroundings)
        except LevelOff as error:
            off[name] = str(error)
        except Exception as error:  # another package's fault must not stop the other levels
            off[name] = f"it failed to start ({type(error).__name__}). Tell its maker."
    return levels, off
