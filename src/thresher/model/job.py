"""A unit of work, and how it ended."""

from typing import Literal

import msgspec

from thresher.model import urls
from thresher.model.capture import Capture
from thresher.model.extraction import DeadLetter, Part, Reading
from thresher.model.request import Request

JobKind = Literal["crawl", "scrape"]
Outcome = Literal[
    "fetched",
    "not_modified",
    "from_archive",
    "carried",  # a noarchive page in a replay, which keeps its parts
    "redirected",
    "gone",
    "disallowed",
    "failed",
    "unarchived",  # a replay has no capture for it
    "retry",
    "deferred",
]

# Work from the archive has no host, but is leased in the same way so that workers can share it.
ARCHIVE_HOST = "archive/"
_ARCHIVE_SHARES = 8


class NewJob(msgspec.Struct, frozen=True):
    page: bytes
    page_kind: str
    request: Request
    kind: JobKind = "crawl"
    priority: int = 0
    depth: int = 0
    parent: int | None = None
    flow: int | None = None  # the first job of its line
    via: tuple[bytes, ...] = ()  # the identities that redirected to it

    @property
    def host(self) -> str:
        if self.kind == "scrape":
            return f"{ARCHIVE_HOST}{self.page[0] % _ARCHIVE_SHARES}"
        return urls.host_of(self.request.url)


class Known(msgspec.Struct, frozen=True):
    """What earlier work left of a page."""

    outcome: Outcome
    checked_at: float | None
    capture: Capture | None
    reading: Reading | None


class Job(NewJob, frozen=True, kw_only=True):
    id: int
    attempts: int = 0
    crashes: int = 0
    known: Known | None = None


class Skip(msgspec.Struct, frozen=True):
    """A link that is not followed."""

    page: bytes
    url: str
    reason: str


class Result(msgspec.Struct):
    job: Job
    outcome: Outcome
    seconds: float = 0
    status: int | None = None
    archived: Capture | None = None  # the response of this attempt
    capture: Capture | None = None  # what the page is now taken to be
    reading: Reading | None = None
    parts: tuple[Part, ...] | None = None  # None where the reading is already stored
    failure: DeadLetter | None = None
    wait: float | None = None  # before a retry; for a deferral, what the host asked for
    target: NewJob | None = None  # of a redirect

    @property
    def is_final(self) -> bool:
        return self.outcome not in ("retry", "deferred")
