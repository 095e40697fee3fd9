"""The format of a source file. docs/reference/sources.md is its manual."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, model_validator

from thresher.model.limits import PAGES
from thresher.source.checks import Checks
from thresher.source.discovery import Entries, Index, Indexes, Paginate, Watermark
from thresher.source.fields import Each, Field, Finder, Follow, Join, Sign
from thresher.source.levels import (
    Browser,
    Clicking,
    Credits,
    LevelNames,
    Recipients,
    Scrapfly,
    Scrolling,
)
from thresher.source.schedule import Revisit, Scheduled
from thresher.source.selectors import CssQuery, Regex
from thresher.source.tls import Tls
from thresher.source.values import (
    Deadline,
    Encoding,
    HeaderName,
    HeaderValue,
    HostPattern,
    Interval,
    LocaleName,
    Name,
    Seconds,
    Section,
    Size,
    Text,
    Texts,
    TimezoneName,
    one_or_many,
    shorthand,
)

Method = Annotated[
    Literal["GET", "POST", "PUT", "PATCH"],
    BeforeValidator(lambda value: value.upper() if isinstance(value, str) else value),
]
_Follow = Annotated[Follow, shorthand("css", Follow)]
_Sign = Annotated[Sign, shorthand("css", Sign)]
Fields = dict[str, Annotated[Field, shorthand("css", Field)]]
Signs = Annotated[tuple[_Sign, ...], one_or_many(_Sign)]
# `false` also turns off the signs that are built in.
SignsOrOff = Annotated[
    Signs | None,
    BeforeValidator(
        lambda value: None if value is False else value,
        json_schema_input_type=Signs | Literal[False],
    ),
]


class Start(Section):
    """A first request."""

    url: str
    page: str | None = None
    """The kind of page that the request gives. Default: the first kind whose `match` fits."""
    method: Method | None = None
    """The HTTP method. Default: POST with `form` or `json`, else GET."""
    query: dict[str, Texts] = {}
    """Parameters to add to the URL."""
    form: dict[str, Texts] | None = None
    """A body, sent as a form."""
    json_: Any = pydantic.Field(default=None, alias="json")
    """A body, sent as JSON."""
    headers: dict[HeaderName, HeaderValue] = {}
    from_form: CssQuery | None = None
    """A form on the page at `url`, to send as a browser would, with `form` filled in."""

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if self.from_form and (self.method or self.json_ is not None):
            raise ValueError("with `from_form`, the form says how it is sent. Keep only `form`.")
        if self.form is not None and self.json_ is not None:
            raise ValueError("a request has one body. Keep `form` or `json`.")
        if self.method == "GET" and (self.form is not None or self.json_ is not None):
            raise ValueError("a GET request has no body. Use `query`, or `method: POST`.")
        return self


class Login(Section):
    """A form to sign in with. Its hidden fields are sent as a browser would."""

    url: str
    """The page that shows the form."""
    form: CssQuery = "form:has(input[type=password])"
    fill: dict[str, Text]
    """Values by the name of their input, such as {password: "${PASSWORD}"}."""
    success: CssQuery | None = None
    """What the next page shows only to someone who is signed in. Default: anything but the form."""


class OAuth2(Section):
    """Client credentials, for a bearer token that is renewed as needed."""

    url: str
    """The token endpoint."""
    client_id: Text
    client_secret: Text
    form: dict[str, Text] = {}
    """Further parameters, such as scope or audience."""
    send_as: Literal["basic", "form"] = "basic"
    """Where the endpoint wants the id and the secret."""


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
    proxy: str | None = None
    """An HTTP proxy, such as http://user:${PASSWORD}@proxy.example:8080."""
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


class Limits(Section):
    """Where a run stops following links. A run that meets one says so and ends partial."""

    pages: int = pydantic.Field(default=PAGES, ge=1, le=10**15)
    """The most pages in one run."""
    hops: int = pydantic.Field(default=5_000, ge=1, le=10**9)
    """The most links in a row from a start. It ends a calendar whose next link never does."""
    extract_time: Deadline = 60.0
    """The longest time to extract one page."""


class Share(Section):
    """A table that several sources feed."""

    table: Name
    """The name of the shared table."""
    priority: int = pydantic.Field(default=0, ge=-(10**9), le=10**9)
    """Each field comes from the source of highest priority that has a value."""
    match: Texts = ()
    """Fields that, once normalised, make two sources' records one. Default: an equal key."""


Shared = Annotated[Share, shorthand("table", Share)]


class Record(Section):
    """Rows for one table."""

    table: Name | None = None
    """The name of the table. Default: the source's name."""
    key: Texts = ()
    """The field or fields that tell one record from another. Default: all tracked fields."""
    each: Annotated[Each, shorthand("css", Each)] | None = None
    """One record for each match. Default: one for the page."""
    fields: Fields = pydantic.Field(min_length=1)
    join: Join | None = None
    shared: Shared | None = None


class PageKind(Section):
    """One kind of page on the site."""

    match: Regex | None = None
    """A regular expression, searched in the URL. Without it the kind fits any URL."""
    follow: Annotated[tuple[_Follow, ...], one_or_many(_Follow)] = ()
    record: Annotated[tuple[Record, ...], one_or_many(Record)] = ()
    fields: Fields = {}
    """What this kind gives to the records that `join` it."""
    paginate: Paginate | None = None
    priority: int | None = pydantic.Field(default=None, ge=-1000, le=1000)
    """Higher goes first, and is kept under a limit. Default: 1 if it gives records, else 0."""
    every: Deadline | None = None
    """How long after a fetch its pages are due again, at first. Default: always."""
    revisit: Revisit = pydantic.Field(default_factory=Revisit)
    parser: str | None = None
    """module:function, in a Python file beside the source."""
    empty_if: Signs = ()
    """What shows that the page rightly has no records."""
    gone_if: SignsOrOff = ()
    """What shows that the page no longer exists."""
    blocked_if: SignsOrOff = ()
    """What shows that the site refused the request."""
    error_if: SignsOrOff = ()
    """What shows that a 200 is an error, which is then retried."""
    wait_for: CssQuery | None = None
    """A selector that a whole page has. Without it the page counts as not rendered."""
    scroll: Scrolling = None
    """In a browser, scroll for more rows: true, or the most times."""
    click: Clicking | None = None
    """In a browser, a "load more" button to click for as long as it is there."""

    @property
    def responses(self) -> list[str]:
        """Patterns for the URLs whose JSON it reads, as the page itself asked for it."""
        verdicts = (self.empty_if, self.gone_if, self.blocked_if, self.error_if)
        signs = (sign for verdict in verdicts for sign in verdict or ())
        finders = [*self.finders(), *(item for sign in signs for item in sign.with_fallbacks())]
        return sorted({finder.response for finder in finders if finder.response})

    @property
    def needs_browser(self) -> bool:
        """Whether only a browser can fetch it, for its `scroll`, `click` or `response`."""
        return bool(self.scroll or self.click or self.responses)

    @property
    def field_groups(self) -> list[dict[str, Field]]:
        """The kind's own `fields`, then those of each of its records."""
        return [self.fields, *(record.fields for record in self.record)]

    def finders(self) -> Iterator[Finder]:
        """Yield every finder of its fields, rows, joins, links and paging, with fallbacks."""
        rules = [field for group in self.field_groups for field in group.values()]
        rows = [item for record in self.record for item in (record.each, record.join) if item]
        paging = self.paginate.finders if self.paginate else ()
        for finder in (*rules, *rows, *self.follow, *paging):
            yield from finder.with_fallbacks()


_Start = Annotated[Start, shorthand("url", Start)]


class Spec(Section):
    """A thresher source: what to fetch, and the table to make of it."""

    name: Name | None = None
    """The source's name. Default: the file's name without its extension."""
    start: Annotated[tuple[_Start, ...], pydantic.Field(min_length=1), one_or_many(_Start)] = ()
    """The first URLs or requests."""
    sitemaps: Indexes = ()
    """Sitemaps whose entries are followed, or auto for those in the start hosts' robots.txt."""
    feeds: Indexes = ()
    """RSS, Atom or JSON feeds whose entries are followed."""
    entries: Entries | None = None
    inputs: dict[Name, Any] = {}
    """CSV files, lists or ranges, by name. "{name.column}" in `start` makes a request a row."""
    watermark: Watermark | None = None
    login: Login | None = None
    oauth2: OAuth2 | None = None
    pages: dict[str, PageKind] = pydantic.Field(min_length=1)
    """The kinds of page on the site. The first that fits a URL wins."""
    locale: LocaleName | None = None
    """How the site writes numbers and dates, such as en-US or de-DE."""
    timezone: TimezoneName | None = None
    """The zone of times that name none. Default: UTC."""
    fetch: Fetch = pydantic.Field(default_factory=Fetch)
    hosts: Annotated[tuple[HostPattern, ...], one_or_many(HostPattern)] = ()
    """Hosts in scope beyond those that the source's own URLs name."""
    deny: Annotated[tuple[Regex, ...], one_or_many(Regex)] = ()
    """Regular expressions for URLs that are never fetched."""
    depth: int | None = pydantic.Field(default=None, ge=0, le=10**9)
    """The most hops from a start."""
    drop_params: Texts = ()
    """Query parameters that do not make a page another page, beyond the usual tracking ones."""
    limits: Limits = pydantic.Field(default_factory=Limits)
    mode: Literal["snapshot", "append"] = "snapshot"
    """With snapshot, what leaves the site is removed. With feeds or a watermark, append."""
    schedule: Scheduled | None = None
    checks: Checks = pydantic.Field(default_factory=Checks)
    version: Text = "1"
    """Change it to make every page stale."""
    enabled: bool = True
    """With false, the source does not run."""

    @model_validator(mode="before")
    @classmethod
    def _implied_mode(cls, given: Any) -> Any:
        if isinstance(given, dict) and (given.get("feeds") or given.get("watermark")):
            return {"mode": "append"} | given  # a run sees only what is new
        return given

    @property
    def listed_sitemaps(self) -> list[Index]:
        """The sitemaps that have a URL, so without `auto`."""
        return [sitemap for sitemap in self.sitemaps if sitemap.url != "auto"]
