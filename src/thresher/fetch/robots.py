"""robots.txt, by RFC 9309: reading the file, and matching URLs against its rules."""

import asyncio
import re
import time
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import quote

from thresher.fetch import failures
from thresher.fetch.client import BodyOptions, Sender
from thresher.fetch.responses import redirect_url
from thresher.model import limits, reasons, urls
from thresher.model.capture import THROTTLING, Response
from thresher.model.jsontext import storable
from thresher.model.request import Request

CACHE_SECONDS = 24 * 3600

_CUT_AT_THE_LIMIT = BodyOptions(cut_at=limits.ROBOTS_BYTES)
_COMPATIBLE = re.compile(r"compatible;\s*([A-Za-z_-]+)")
_TOKEN = re.compile(r"[A-Za-z_-]+")
# Common misspellings count, as does a missing colon, since the site's wish is plain.
_RECORD = re.compile(
    r"^[ \t]*+(?:(?P<agent>user[- ]?agent)|(?P<allow>allow)|(?P<delay>crawl[- ]?delay)"
    r"|(?P<disallow>diss?all?ow|diasllow|disallaw))"
    r"(?:[\w-]*+[ \t]*+:|[ \t])(?P<value>[^#\n]*+)",
    re.IGNORECASE | re.MULTILINE | re.ASCII,
)
_AGENT = re.compile(r"\*(?!\S)|[a-z_-]*")
_SECONDS = re.compile(r"\+?((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf)", re.IGNORECASE | re.ASCII)
# A URL parser may escape an apostrophe, so it counts as the same character either way.
_SAME_IF_ESCAPED = re.compile(r"[A-Za-z0-9._~'-]")
_ESCAPE = re.compile("%([0-9A-Fa-f]{2})?")
_UNSAFE = re.compile("[^A-Za-z0-9._~':/?@!&()+,;=%-]+")


def _product_token(user_agent: str) -> str:
    """Return the name to look for: examplebot in "Mozilla/5.0 (compatible; examplebot/1)"."""
    if found := _COMPATIBLE.search(user_agent):
        return found[1]
    found = _TOKEN.search(user_agent)
    return found[0] if found else "thresher"


def decode(body: bytes) -> str:
    """Return the text of a robots.txt, cut to whole lines within the limit on its size."""
    encoding = "utf-16" if body.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    text = body[: limits.ROBOTS_BYTES].decode(encoding, "replace")
    if len(body) >= limits.ROBOTS_BYTES:  # half a rule is another rule
        text = text[: max(text.rfind("\n"), text.rfind("\r"), 0)]
    return storable(text)


def rules_in(response: Response) -> str:
    """Return a robots.txt's text, or "" if there is none. Raises FetchError if it is unknown."""
    # A 407 is from a proxy, and says nothing of the site.
    if response.status >= 500 or response.status in (407, 408, 429):
        error = failures.from_status(response.status)
        error.may_pass |= response.status in THROTTLING
        raise error
    return decode(response.body) if 200 <= response.status < 300 else ""


def explain_failure(error: failures.FetchError) -> str:
    """Say why a host is left alone. A fault that every page would meet is not the file's."""
    if error.is_transient:
        return f"{reasons.NO_ROBOTS} ({error.reason})"
    return error.reason if error.kind.affects_whole_host else f"at robots.txt, {error.reason}"


class Robots:
    """What one origin's robots.txt asks of this user agent."""

    def __init__(self, rules: str, user_agent: str, fetched_at: float) -> None:
        self.fetched_at = fetched_at
        self._rules = _parse(rules, _product_token(user_agent))
        # A longer wait would outlast the file, and stand even after the site had corrected it.
        self.crawl_delay = min(self._rules.delay, CACHE_SECONDS)

    def allows(self, url: str) -> bool:
        """Return True if this URL may be fetched."""
        path = "/" + urls.without_fragment(url).split("/", 3)[3]
        return path == "/robots.txt" or self._rules.allows(path)


class FrameRobots:
    """Fetches and caches robots.txt for frames that are on another origin than their page."""

    def __init__(self, sender: Sender, user_agent: str) -> None:
        self._sender, self._user_agent = sender, user_agent
        self._known: dict[str, Robots] = {}
        self._reading = asyncio.Lock()

    async def allows(self, url: str) -> bool:
        """Return True if a frame may be loaded. Raises FetchError if that is unknown."""
        origin = urls.origin_of(url)
        async with self._reading:
            known = self._known.get(origin)
            if not known or time.monotonic() - known.fetched_at > CACHE_SECONDS:
                rules = await self._rules_at(f"{origin}/robots.txt")
                known = Robots(rules, self._user_agent, time.monotonic())
                self._known[origin] = known
        return known.allows(url)

    async def _rules_at(self, url: str) -> str:
        for _ in range(limits.ROBOTS_REDIRECTS + 1):
            response = (await self._sender.send(Request(url), body=_CUT_AT_THE_LIMIT)).response
            if not (target := redirect_url(url, response.status, response.header("location"))):
                break
            url = target
        return rules_in(response)


class _Rules:
    """The allow and disallow rules that apply to one crawler, and its delay in seconds."""

    def __init__(self, allowed: dict[str, bool], delay: float) -> None:
        self.delay, self._allowed = delay, allowed
        self._lengths = {len(pattern) for pattern in allowed if "*" not in pattern}
        # Each with its longest piece, whose absence rules most of them out at little cost.
        self._wild = [(max(rule.split("*"), key=len), rule) for rule in allowed if "*" in rule]

    def allows(self, path: str) -> bool:
        """Return True if this path, with its query, is allowed. The longest rule that fits wins."""
        # With any other "$" escaped, the one that ends a pattern can be matched as plain text.
        path = f"{_normalize(path)}$"
        if len(path) * len(self._wild) > limits.ROBOTS_COMPARISONS:
            return False
        fitting = [path[:length] for length in self._lengths if path[:length] in self._allowed]
        fitting += [
            rule for piece, rule in self._wild if piece in path and _matches_wildcards(rule, path)
        ]
        return max(((len(rule), self._allowed[rule]) for rule in fitting), default=(0, True))[1]


@lru_cache(maxsize=32)  # a slowly paced host is leased, and its file read, again for each page
def _parse(text: str, agent: str) -> _Rules:
    """Return the rules of all groups that name the agent or, if none does, of those for "*"."""
    agent = agent.lower()
    allowed: dict[str, dict[str, bool]] = {}  # by agent, then by pattern
    delays: dict[str, float] = {}
    group: set[str] = set()
    last_named: set[str] = set()
    previous, has_rules = "", False
    for key, value in _records(text):
        if key == "agent":
            # Only a rule ends a group, but a delay is meant for the agents just above it.
            group = set() if has_rules else group
            last_named = last_named if previous == "agent" else set()
            has_rules = False
            if (found := _AGENT.match(value.lower())) and found[0] in (agent, "*"):
                group.add(found[0])
                last_named.add(found[0])
                allowed.setdefault(found[0], {})
        elif key == "delay":
            if found := _SECONDS.match(value):
                delays = dict.fromkeys(last_named, float(found[1])) | delays
        else:
            has_rules = True
            for name in group if value else ():
                pattern = _pattern(value)
                allowed[name][pattern] = key == "allow" or allowed[name].get(pattern, False)
        previous = key
    return _Rules(allowed.get(agent, allowed.get("*", {})), delays.get(agent, delays.get("*", 0)))


def _records(text: str) -> Iterator[tuple[str, str]]:
    for found in _RECORD.finditer(text.replace("\r", "\n")):
        key = next(name for name in ("disallow", "allow", "agent", "delay") if found[name])
        yield key, found["value"].strip(" \t\v\f")


def _pattern(written: str) -> str:
    end = "$" if written.endswith("$") else ""
    return "*".join(map(_normalize, written.removesuffix("$").split("*"))) + end


def _normalize(text: str) -> str:
    """Return the form in which two spellings of a path are equal. It has no "*" or "$"."""
    text = _ESCAPE.sub(_normal_escape, text)
    return _UNSAFE.sub(lambda found: quote(found[0], errors="replace"), text)


def _normal_escape(found: re.Match[str]) -> str:
    character = chr(int(found[1], 16)) if found[1] else "%"
    return character if _SAME_IF_ESCAPED.match(character) else f"%{ord(character):02X}"


def _matches_wildcards(pattern: str, path: str) -> bool:
    """Match a pattern without backtracking, by taking each piece at its first place."""
    first, *others = pattern.split("*")
    at = len(first)
    for piece in others:
        if (at := path.find(piece, at)) < 0:
            return False
        at += len(piece)
    return path.startswith(first)
