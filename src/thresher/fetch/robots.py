"""robots.txt, by RFC 9309."""

import re

from thresher.fetch import failures, robots_rules
from thresher.model import limits, reasons, urls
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
        error = failures.of_status(response.status)
        error.may_pass |= response.status in failures.DEFERRING
        raise error
    return decode(response.body) if 200 <= response.status < 300 else ""


def why_unread(error: failures.FetchError) -> str:
    """Say why a host is left alone. A fault that every page would meet is not the file's."""
    if error.is_worth_waiting_out:
        return f"{reasons.NO_ROBOTS} ({error.reason})"
    is_the_hosts = error.reason.startswith(failures.OF_THE_CONNECTION)
    return error.reason if is_the_hosts else f"at robots.txt, {error.reason}"


class Robots:
    """What one origin's robots.txt asks of this user agent."""

    def __init__(self, rules: str, user_agent: str, fetched_at: float) -> None:
        self.fetched_at = fetched_at
        self._rules = robots_rules.parse(rules, product_token(user_agent))
        # A longer wait would outlast the file, and stand even after the site had corrected it.
        self.crawl_delay = min(self._rules.delay, CACHE_SECONDS)

    def allows(self, url: str) -> bool:
        path = "/" + urls.without_fragment(url).split("/", 3)[3]
        return path == "/robots.txt" or self._rules.allows(path)
