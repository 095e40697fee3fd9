"""robots.txt, by RFC 9309."""

import re

from robotstxt import RobotsMatcher

from thresher.fetch import failures
from thresher.model import limits, urls
from thresher.model.capture import Response
from thresher.model.jsontext import storable

CACHE_SECONDS = 24 * 3600

_COMPATIBLE = re.compile(r"compatible;\s*([A-Za-z_-]+)")
_TOKEN = re.compile(r"[A-Za-z_-]+")


def product_token(user_agent: str) -> str:
    """The name to look for, which in "Mozilla/5.0 (compatible; examplebot/1)" is examplebot."""
    if found := _COMPATIBLE.search(user_agent):
        return found[1]
    found = _TOKEN.search(user_agent)
    return found[0] if found else "thresher"


def decode(body: bytes) -> str:
    encoding = "utf-16" if body.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    text = body[: limits.ROBOTS_BYTES].decode(encoding, "replace")
    if len(body) >= limits.ROBOTS_BYTES:  # half a rule is another rule
        text = text[: max(text.rfind("\n"), text.rfind("\r"), 0)]
    return storable(text)


def rules_in(response: Response) -> str:
    """The rules, which are none where there is no file. Raises FetchError if it is unreachable."""
    # A 407 is from a proxy, and says nothing of the site.
    if response.status >= 500 or response.status in (407, 408, 429):
        raise failures.of_status(response.status)
    return decode(response.body) if 200 <= response.status < 300 else ""


class Robots:
    def __init__(self, origin: str, rules: str, user_agent: str, fetched_at: float) -> None:
        self.fetched_at = fetched_at
        self._rules = rules
        self._agent = product_token(user_agent)
        self._matcher = RobotsMatcher()
        self._matcher.is_allowed(rules, self._agent, f"{origin}/")
        delay = self._matcher.crawl_delay or 0
        # A longer wait would outlast the file, and stand even after the site had corrected it.
        self.crawl_delay: float = min(delay, CACHE_SECONDS) if delay > 0 else 0

    def allows(self, url: str) -> bool:
        if not self._rules or url == f"{urls.origin_of(url)}/robots.txt":
            return True
        return bool(self._matcher.is_allowed(self._rules, self._agent, url))
