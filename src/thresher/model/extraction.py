"""The result of extracting one capture as one kind of page: parts, links and dead letters."""

from collections.abc import Sequence
from typing import Literal

import msgspec

from thresher.model import jsontext
from thresher.model.context import Context, HalfRow
from thresher.model.coverage import Cause
from thresher.model.request import Request
from thresher.model.suspects import Suspect
from thresher.model.table import Row
from thresher.model.urls import without_session

Stage = Literal["fetch", "parse", "validate", "coverage", "suspect"]
Verdict = Literal["ok", "empty", "gone", "redirect", "blocked", "unrendered", "error", "unreadable"]
_FAILED = ("blocked", "unrendered", "error", "unreadable")
RULES_BYTES = 4  # at the start of a fingerprint. Two can be compared only where these agree


class Link(msgspec.Struct, frozen=True, array_like=True, omit_defaults=True, cache_hash=True):
    """A request that a page leads to, with the context that the next page is to be read in.

    Its encoding is hashed into the id of its extraction, so a further field would change every id.
    """

    target: str | Request  # a URL, for a plain GET
    kind: str | None = None
    context: str = ""  # an encoded Context. Its variables are added to those of the link's page
    lastmod: str | None = None
    left_out: str | None = None  # why an entry is not to be followed
    likeness: str | None = None  # of its page, where it may lead to a deeper copy of that

    @property
    def url(self) -> str:
        """The URL that it asks for."""
        return self.target if isinstance(self.target, str) else self.target.url

    @property
    def identity(self) -> str:
        """Text that is the same for two links to one page, whatever session ids they have."""
        if isinstance(self.target, str):
            return without_session(self.target)
        request = self.target.same_as or self.target
        return jsontext.dumps(msgspec.structs.replace(request, url=without_session(request.url)))

    def request_to(self, url: str) -> Request:
        """Return its method, headers and body as a request for this spelling of its URL."""
        if isinstance(self.target, str):
            return Request(url)
        return msgspec.structs.replace(self.target, url=url)

    def with_half_row(self, half: HalfRow) -> "Link":
        """Return the link as a join, whose page is to complete this row."""
        context = Context(Context.decode(self.context).variables, join=half)
        return msgspec.structs.replace(self, context=context.encode())

    def without_anchor(self) -> "Link":
        """Return the link less its fragment, unless that may name another page, row or entry."""
        if not isinstance(self.target, str):
            return self
        page, mark, anchor = self.target.partition("#")
        is_anchor = mark and not (self.context or self.left_out or anchor.startswith(("/", "!")))
        return msgspec.structs.replace(self, target=page) if is_anchor else self


class Paging(msgspec.Struct, frozen=True, array_like=True):
    """What a page of a list says about the pages after it."""

    rows: int
    fingerprint: str  # of its rows
    next: str | int | Request | None = None  # a cursor, a URL or a postback
    more: bool | None = None
    total: int | None = None
    stated: int | None = None  # the total in a well-known header, which the source does not name


class Flaw(msgspec.Struct, frozen=True, array_like=True):
    """A hint that a page which was read may be incomplete. The run weighs it at its end."""

    cause: Cause
    detail: str = ""
    is_sure: bool = True


class Part(msgspec.Struct, frozen=True):
    """What one page says about one record. A rejected row has no `row`, and may have no `key`."""

    table: str
    key: str | None  # the key's values, as a JSON array
    row: Row | None


class DeadLetter(msgspec.Struct, frozen=True, omit_defaults=True):
    """A page or record that failed. `reason` leaves the value out, so that reasons group."""

    stage: Stage
    reason: str
    field: str | None = None
    value: str | None = None
    table: str | None = None
    key: str | None = None
    row_number: int | None = None
    row: Row | None = None  # the fields that could be read
    details: tuple[str, ...] = ()  # the row's other faults, or the error's chain
    suspect: Suspect | None = None


class Extraction(msgspec.Struct, frozen=True):
    """Everything that one response yields. The extractor returns it, and a worker commits it."""

    verdict: Verdict = "ok"
    parts: tuple[Part, ...] = ()
    links: tuple[Link, ...] = ()
    dead: tuple[DeadLetter, ...] = ()
    noarchive: bool = False
    joins: int = 0  # rows that went on as links
    paging: Paging | None = None
    partial: bool = False  # its links are sound, but are not all
    fingerprint: bytes | None = None
    flaw: Flaw | None = None

    @property
    def failed(self) -> bool:
        """True if the page as a whole could not be read, so that it says nothing of its records."""
        return self.verdict in _FAILED


class Reading(msgspec.Struct, frozen=True):
    """An extraction as it is stored. Its parts stay in the database."""

    id: bytes
    version: bytes
    status: int
    verdict: Verdict
    rows: int
    partial: bool  # a key or a link is unreadable, so nobody can say what the page lacks
    links: Sequence[Link]
    dead: tuple[DeadLetter, ...]
    paging: Paging | None = None
    context_id: bytes = b""
    fingerprint: bytes | None = None
    flaw: Flaw | None = None

    @property
    def failed(self) -> bool:
        """True if the page as a whole could not be read."""
        return self.verdict in _FAILED


def unreadable(reason: str, value: str | None = None, details: tuple[str, ...] = ()) -> Extraction:
    """Return the extraction of a page that could not be parsed, with its one dead letter."""
    letter = DeadLetter("parse", reason, value=value, details=details)
    return Extraction("unreadable", dead=(letter,))
