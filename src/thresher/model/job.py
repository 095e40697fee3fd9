"""A job, which is one page to fetch and read, and the result of an attempt at it."""

from typing import Literal

import msgspec

from thresher.model import urls
from thresher.model.capture import Capture
from thresher.model.context import Context
from thresher.model.coverage import Cause
from thresher.model.extraction import DeadLetter, Part, Reading
from thresher.model.ids import digest
from thresher.model.reasons import FailureKind
from thresher.model.request import Request

JobKind = Literal["crawl", "download", "scrape"]
Role = Literal["fetch", JobKind]  # the jobs that a process takes; fetch is crawl and download
Outcome = Literal[
    "fetched",
    "not_modified",
    "not_due",
    "from_archive",
    "carried",  # a noarchive page in a replay, which keeps its parts
    "redirected",
    "gone",
    "disallowed",
    "failed",
    "unarchived",  # a replay has no capture for it
    # After these the job goes on.
    "retry",
    "deferred",
    "signed_out",
    "climbed",  # its worker keeps it, for the next level
    "failed_over",  # its worker keeps it, for another proxy
    "throttled",  # by a provider
    "handed_over",  # archived, to be read by a scrape job
]
_NOT_FINAL = (
    "retry",
    "deferred",
    "signed_out",
    "climbed",
    "failed_over",
    "throttled",
    "handed_over",
)

# Work from the archive has no host, but is leased in the same way so that workers can share it.
ARCHIVE_HOST = "archive/"
_ARCHIVE_SHARDS = 8
# Sitemaps and feeds go first, and count against no limit on pages.
INDEX_PRIORITY = 1_000_000_000
LEAST_INDEX_PRIORITY = 900_000_000  # one that is put off falls back a little


# A look is a further request for a page, as evidence. It never stands for the page itself.
CHECK = 1  # at one page
REREADS = (2, 3)  # at a whole list, whose pages it turns
HELD = 100  # plus a held run's id: at what that run captured


def archive_host(page: bytes) -> str:
    """Return the stand-in host of a job that reads this page from the archive."""
    return f"{ARCHIVE_HOST}{page[0] % _ARCHIVE_SHARDS}"


class JobMeta(msgspec.Struct, frozen=True, omit_defaults=True):
    """A job's metadata: how it was reached. Unlike its context, it is no part of its identity.

    It is stored as JSON under these names, in the column `trail`.
    """

    session: int = 0  # which of the run's sessions sends it or, as it is stored, sent its parent
    start: bool = False  # it is a start request, or what one redirected to
    via: tuple[bytes, ...] = ()  # the identities that redirected to it
    private: bool = False  # its redirects are shared with no other page
    refused: str | None = None  # why a link that a row depends on may not be fetched
    lastmod: str | None = None
    sampled: bool = False  # it is asked for though not due, to settle a doubt about the run
    nesting: int = 0  # of sitemap indexes
    turned: int = 0  # pages of its list before it
    rows: int | None = None  # still to come by the first page's total, if it gave one
    size: int = 0  # the rows of the longest page before it
    past_end: bool = False  # by the total, or as the page before it is short
    asked: Request | None = None  # the numbered request, before the site redirected it
    search: tuple[Request, ...] = ()  # the forms whose results it continues
    recent: tuple[bytes, ...] = ()  # the last few requests before it
    seen: tuple[str, ...] = ()  # fingerprints of the first page before it, and of the last
    likeness: str | None = None  # from the link to it, by which a crawler trap is noticed
    again: int = 0  # the round in which it was asked for once more, whole
    look: int = 0  # CHECK, one of REREADS, or HELD and up
    capture: Capture | None = None  # what a look reads in place of a request
    reading: Reading | None = None  # of that capture, if it says noarchive and so has no body
    recalled: int = 0  # the job in doubt whose page used to lead here


class NewJob(msgspec.Struct, frozen=True):
    """A job that is not in the frontier yet. Its page, kind of page and context identify it."""

    page: bytes
    page_kind: str
    request: Request
    kind: JobKind = "crawl"
    priority: int = 0
    depth: int = 0
    parent: int | None = None
    flow: int | None = None  # the start job that it descends from
    meta: JobMeta = JobMeta()
    context: str = ""
    level: str | None = None  # to try next, once one has been tried
    refusal: str | None = None  # why the levels below that would not do

    @property
    def host(self) -> str:
        """The host whose lease a worker needs to do it."""
        return archive_host(self.page) if self.kind == "scrape" else urls.host_of(self.request.url)

    @property
    def context_id(self) -> bytes:
        """A digest of its context, which also tells a look from the page's own job."""
        context = (
            Context.decode(self.context).tracked().encode() if self.has_tokens else self.context
        )
        if self.meta.look:
            return digest(context, str(self.meta.look))
        return digest(context) if context else b""

    @property
    def has_tokens(self) -> bool:
        """True if its context has untracked variables, which an earlier reading had otherwise."""
        return '"untracked":' in self.context and bool(Context.decode(self.context).untracked)

    def as_job(self, id: int) -> "Job":
        """Return it as a stored job with this id."""
        return Job(**{name: getattr(self, name) for name in NewJob.__struct_fields__}, id=id)


class RecrawlSchedule(msgspec.Struct, frozen=True):
    """When a page last changed, and when to ask for it again."""

    revisit: float | None = None  # seconds; while it keeps failing, its backoff
    due_at: float | None = None  # 0 for at once
    fingerprint: bytes | None = None
    changed_at: float | None = None
    set_aside: bool | None = None


class PageState(msgspec.Struct, frozen=True):
    """What is stored of a page from earlier jobs."""

    outcome: Outcome
    error: str | None  # why its last fetch failed
    seen_run: int
    checked_at: float | None
    lastmod: str | None
    capture: Capture | None
    reading: Reading | None
    streak: int = 0  # failures in a row: one a run, or one for each attempt that was paid for
    recrawl: RecrawlSchedule = RecrawlSchedule()
    sent: bytes | None = None  # a digest of the source's headers when it was last asked for
    page_kind: str = ""  # as which it was last asked for


class Job(NewJob, frozen=True, kw_only=True):
    """A job in the frontier, with its attempts so far and what is stored of its page."""

    id: int
    attempts: int = 0
    crashes: int = 0
    paid_failures: int = 0
    fetched_as: Outcome | None = None  # before it was handed over
    # Never for a look, which must not be spared or stand for its page.
    known: PageState | None = None
    previous: Capture | None = None  # the page's last capture, whose body need not be stored again


class Skip(msgspec.Struct, frozen=True):
    """A link that is not followed, and why."""

    page: bytes
    url: str
    reason: str


class Result(msgspec.Struct):
    """How one attempt at a job ended, and all that is to be committed for it."""

    job: Job
    outcome: Outcome
    seconds: float = 0
    status: int | None = None
    archived: Capture | None = None  # the response of this attempt
    capture: Capture | None = None  # what the page is now taken to be
    reading: Reading | None = None
    parts: tuple[Part, ...] | None = None  # None where the reading is already stored
    failure: DeadLetter | None = None
    failure_kind: FailureKind = FailureKind.OTHER
    wait: float | None = None  # before a retry; for a deferral, what the host asked for
    target: NewJob | None = None  # of a redirect
    fetched_as: Outcome | None = None
    level: str | None = None  # of this attempt
    next_level: str | None = None
    credits: int = 0
    excused: bool = False  # it failed for want of a level, which is no fault of the page
    recrawl: RecrawlSchedule | None = None  # None where it stays as it was
    gap: Cause | None = None  # where the outcome does not say enough

    @property
    def is_untouched(self) -> bool:
        """True if the page was neither fetched nor read, so all that is stored stands."""
        return self.outcome == "not_due" and self.capture is None

    @property
    def is_final(self) -> bool:
        """True if the job has ended, and gets no further attempt."""
        return self.outcome not in _NOT_FINAL
