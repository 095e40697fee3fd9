"""The `fetch` section of a source."""

from typing import Literal

import pydantic

from thresher.source.levels import (
    Browser,
    Credits,
    LevelNames,
    Recipients,
    Scrapfly,
)
from thresher.source.proxies import ProxyUrls
from thresher.source.tls import Tls
from thresher.source.values import (
    Deadline,
    Encoding,
    HeaderName,
    HeaderValue,
    Interval,
    Seconds,
    Section,
    Size,
)


class Fetch(Section):
    """How pages are requested: pace, retries, limits, credentials and levels."""

    interval: Interval = pydantic.Field(
        default=1.0, alias="rate", json_schema_extra={"default": "1/s"}
    )
    """Requests to one host, across all sources and workers: 2/s, 30/min or unlimited."""
    concurrency: int = pydantic.Field(default=2, ge=1, le=1000)
    """The most requests to one host at a time."""
    timeout: Deadline = 30.0
    """The deadline for a whole response."""
    retries: int = pydantic.Field(default=3, ge=0, le=100)
    """Further attempts after a failure that may pass."""
    backoff: Seconds = 1.0
    """The first wait before a retry. It doubles each time."""
    max_wait: Seconds = 600.0
    """How long a run waits for a host that defers it, before it leaves the pages pending."""
    max_size: Size = 20_000_000
    """The largest decoded page."""
    max_file_size: Size = 5_000_000_000
    """The largest download for a `type: file` field."""
    encoding: Encoding | None = None
    """The site's encoding, such as windows-1252 or gbk, in place of the one that it declares."""
    user_agent: HeaderValue | None = None
    headers: dict[HeaderName, HeaderValue] = {}
    """Headers to send. All but Accept ones go only to the hosts of the source's own URLs."""
    cookies: dict[HeaderName, HeaderValue] = {}
    """Cookies to send. They go only to the hosts of the source's own URLs."""
    auth: Literal["auto", "digest"] = "auto"
    """How a URL's user and password are sent. With digest, they never go out as Basic."""
    proxy: ProxyUrls | None = None
    """A proxy or a list of them, such as socks5://user:${PASSWORD}@proxy.example:1080."""
    tls: Tls | None = None
    robots: bool = True
    """Whether to obey robots.txt."""
    conditional: bool = True
    """Whether to send validators, so that a page which has not changed is not sent again."""
    noarchive: Literal["obey", "ignore"] = "obey"
    """Whether a page that says noarchive is kept out of the archive."""
    levels: LevelNames = pydantic.Field(default=("http",), min_length=1)
    """The ways to fetch, cheapest first: http, impersonate, browser, firecrawl, scrapfly."""
    credits_per_run: Credits = 200
    """The most that one run spends on paid levels."""
    credits_per_day: Credits | None = None
    """The most that this source spends in a UTC day."""
    share_credentials: Recipients = ()
    """The paid levels and further origins that may be sent this source's credentials."""
    impersonate: Literal["chrome", "firefox", "safari", "edge"] = "chrome"
    """The browser that the `impersonate` level passes for."""
    browser: Browser = pydantic.Field(default_factory=Browser)
    scrapfly: Scrapfly = pydantic.Field(default_factory=Scrapfly)
