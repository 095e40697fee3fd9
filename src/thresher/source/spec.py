"""The format of a source file. docs/reference/sources.md is its manual."""

from collections.abc import Collection, Iterator
from typing import Annotated, Any, Literal

import pydantic
from pydantic import BeforeValidator, model_validator

from thresher.model.limits import PAGES
from thresher.source.checks import Checks
from thresher.source.discovery import Entries, Index, Indexes, Paginate, Watermark
from thresher.source.fetching import Fetch
from thresher.source.fields import Field, Fields
from thresher.source.finders import Each, FieldFinder, Finder, Sign
from thresher.source.levels import (
    Clicking,
    Scrolling,
)
from thresher.source.links import Follow, LinkRule
from thresher.source.login import Login, OAuth2
from thresher.source.records import Record
from thresher.source.requests import Start
from thresher.source.schedule import Revisit, Scheduled
from thresher.source.selectors import CssQuery, Regex
from thresher.source.steps import Steps
from thresher.source.values import (
    Deadline,
    HostPattern,
    LocaleName,
    Name,
    Section,
    Text,
    Texts,
    TimezoneName,
    one_or_many,
    shorthand,
)
from thresher.source.yamlfile import Location

_Follow = Annotated[Follow, shorthand("css", Follow)]
_Sign = Annotated[Sign, shorthand("css", Sign)]
Signs = Annotated[tuple[_Sign, ...], one_or_many(_Sign)]
# `false` also turns off the signs that are built in.
SignsOrOff = Annotated[
    Signs | None,
    BeforeValidator(
        lambda value: None if value is False else value,
        json_schema_input_type=Signs | Literal[False],
    ),
]


class Limits(Section):
    """Where a run stops following links. A run that meets one says so and ends partial."""

    pages: int = pydantic.Field(default=PAGES, ge=1, le=10**15)
    """The most pages in one run."""
    hops: int = pydantic.Field(default=5_000, ge=1, le=10**9)
    """The most links in a row from a start. It ends a calendar whose next link never does."""
    extract_time: Deadline = 60.0
    """The longest time to extract one page."""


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
    steps: Steps = ()
    """What a browser does on the page before it is read, such as {click: "#accept"}."""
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
        """Whether only a browser can fetch it, for `steps`, `scroll`, `click` or `response`."""
        return bool(self.steps or self.scroll or self.click or self.responses)

    @property
    def is_standalone(self) -> bool:
        """Whether it does more than complete the records that join it."""
        return bool(self.record or self.follow or self.parser or self.paginate)

    @property
    def page_parts(self) -> set[str]:
        """What its fields ask of the page as a whole, such as its title or text."""
        return {f.page for f in self.finders() if isinstance(f, FieldFinder) and f.page}

    @property
    def step_variables(self) -> set[str]:
        """The inputs and variables that its steps enter."""
        return {name for step in self.steps for name in step.placeholders}

    @property
    def all_records(self) -> list[Record]:
        """Its records, each followed by its children."""
        return [record for top in self.record for record in top.with_children()]

    def lineage_of(self, record: Record) -> list[Record]:
        """Return one of its records, its parent, and so on up."""
        lineage = [record]
        for above in reversed(self.all_records):
            if any(child is lineage[-1] for child in above.children):
                lineage.append(above)
        return lineage

    @property
    def field_groups(self) -> list[dict[str, Field]]:
        """The kind's own `fields`, then those of each of its records and their children."""
        return [self.fields, *(record.fields for record in self.all_records)]

    def link_rules(self) -> Iterator[tuple[Location, LinkRule, Collection[str]]]:
        """Yield each `follow` and `join`, with its place and the fields of the row it is from."""
        for number, follow in enumerate(self.follow):
            yield ("follow", number), follow, ()
        for number, top in enumerate(self.record):
            for at, record in top.with_places(("record", number)):
                if record.join:
                    yield (*at, "join"), record.join, record.fields

    @property
    def has_table(self) -> bool:
        """Whether it reads the rows of a table, which may be in a file."""
        return any(isinstance(finder, Each) and finder.table for finder in self.finders())

    def finders(self) -> Iterator[Finder]:
        """Yield every finder of its fields, rows, joins, links and paging, with fallbacks."""
        fields = (field for group in self.field_groups for field in group.values())
        rules = [inner for field in fields for inner in field.with_subfields()]
        rows = [record.each for record in self.all_records if record.each]
        links = [finder for _, rule, _ in self.link_rules() for finder in rule.finders()]
        paging = self.paginate.finders if self.paginate else ()
        for finder in (*rules, *rows, *links, *paging):
            yield from finder.with_fallbacks()


_Start = Annotated[Start, shorthand("url", Start)]


class Spec(Section):
    """A thresher source: what to fetch, and the table to make of it."""

    extends: str | None = None
    """A file whose mappings this one's are merged into. Its `name` is not inherited."""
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
