"""Pagination: work out the request for the next page of a list."""

import re
from typing import NamedTuple

import msgspec

from thresher.model.extraction import Paging
from thresher.model.job import Job, JobMeta, NewJob
from thresher.model.request import Request
from thresher.source.discovery import Paginate

_NOT_TURNED = (
    "the pager has led back to an earlier page. "
    "If its last page has a link onward too, use `paginate: {next: SELECTOR}`"
)
_REQUESTS_REMEMBERED = 16
_PAGE_SIZE = re.compile(
    r"(?:per.?page|page.?size|limit|\bsize|\bcount|\bfirst|\brows)\W{1,4}([0-9]{1,6})\b", re.I
)


class NextPage(NamedTuple):
    """The request for a list's next page, and the metadata of its job."""

    request: Request
    meta: JobMeta


def first_request(request: Request, rules: Paginate | None) -> Request:
    """Return the request with the list's `start` value, unless it has one already."""
    if rules and rules.param and rules.start is not None and request.parameter(rules.param) is None:
        return request.with_parameter(rules.param, rules.start)
    return request


def is_first(request: Request, rules: Paginate) -> bool:
    """Return True if the request is for the list's first page, from which its total counts."""
    current = request.parameter(rules.param) if rules.param else None
    return current in (None, str(_first(rules))) or (rules.counts and current == "0")


def _first(rules: Paginate) -> object:
    return rules.start if rules.start is not None or not rules.counts else int(rules.step == 1)


def is_repeat(meta: JobMeta, paging: Paging) -> bool:
    """Return True if a page has the same rows as the list's first, or as the one before it."""
    return paging.rows > 0 and paging.fingerprint in meta.seen


def without_history(job: Job) -> Job:
    """Return the job with no record of earlier pages, to page through another run's list.

    That run's pages must not be taken for repeats of this one's.
    """
    return msgspec.structs.replace(job, meta=msgspec.structs.replace(job.meta, seen=(), recent=()))


def size_asked_for(request: Request) -> int:
    """Return the page size that a request names, or 0."""
    found = _PAGE_SIZE.search(f"{request.url.partition('?')[2]} {request.form} {request.json}")
    return int(found[1]) if found else 0


def next_page(request: Request, meta: JobMeta, paging: Paging, rules: Paginate) -> NextPage | None:
    """Return the page after this one, or None if the list ends or goes in a circle."""
    if paging.more is False or is_repeat(meta, paging):
        return None
    current = request.parameter(rules.param) if rules.param else None
    following = _following(request, paging, rules, current or str(_first(rules)))
    recent = (*meta.recent, _mark(request))[-_REQUESTS_REMEMBERED:]
    if following is None or _mark(following) in recent:  # cursors may go in a circle
        return None
    # The first page's total counts: later pages may leave it out, or count only what is left.
    total = paging.stated if paging.total is None else paging.total
    owed = meta.rows if meta.turned else total if is_first(request, rules) else None
    owed = None if owed is None else owed - paging.rows
    is_short = paging.rows < (meta.size or size_asked_for(request))
    return NextPage(
        following,
        JobMeta(
            turned=meta.turned + 1,
            rows=owed,
            size=max(meta.size, paging.rows),
            past_end=rules.counts and not paging.more and (is_short if owed is None else owed <= 0),
            recent=recent,
            seen=(*meta.seen[:1], paging.fingerprint),
            look=meta.look,
            session=meta.session,  # a cursor may be good in no other
        ),
    )


def turned(job: NewJob, parent: Job) -> NewJob:
    """Return the job for a postback to the next page, which fails if the list goes in a circle."""
    page, before = job.meta.likeness or "", parent.meta.seen if parent.request.turn else ()
    if page in before:
        return msgspec.structs.replace(job, kind="scrape", meta=JobMeta(refused=_NOT_TURNED))
    seen = (*before[:1], *before[1:][-_REQUESTS_REMEMBERED:], page)
    return msgspec.structs.replace(job, meta=JobMeta(job.meta.session, seen=seen))


def _mark(request: Request) -> bytes:
    """Return a few bytes that are the same for a request that is made again later in its list."""
    return msgspec.structs.replace(request, turn=None).identity()[:6]


def next_numbered(request: Request, rules: Paginate) -> Request | None:
    """Return the request for the next page number, whatever this page says of the end."""
    current = request.parameter(rules.param or "") or ""
    if not rules.counts or rules.step == "rows" or not current.isdecimal():
        return None
    return request.with_parameter(rules.param or "", int(current) + rules.step)


def possibly_skipped(request: Request, rows: int, rules: Paginate) -> Request | None:
    """Return the request that lies between the first two pages, if the site counts otherwise.

    That is page 1 where it counts from 0, or the rest of a `step` that it does not fill.
    """
    if not (rules.counts and rules.param and rows) or rules.step == "rows":
        return None
    current = request.parameter(rules.param)
    if rules.step == 1:
        return request.with_parameter(rules.param, 1) if current is None else None
    if rows < rules.step and (current or "0").isdecimal():
        return request.with_parameter(rules.param, int(current or 0) + rows)
    return None


def _following(request: Request, paging: Paging, rules: Paginate, current: str) -> Request | None:
    if not rules.counts:
        if paging.next is None:
            return None
        if isinstance(paging.next, Request):
            return paging.next.after(request)
        if rules.param:
            return request.with_parameter(rules.param, paging.next)
        # A link is followed with a GET. An API's next URL is sent the same body again.
        moved = request.redirected(str(paging.next), 303 if rules.next else 307)
        return msgspec.structs.replace(moved, url=moved.url.partition("#")[0])
    step = paging.rows if rules.step == "rows" else rules.step
    if not (paging.rows or paging.more) or not current.removeprefix("-").isdecimal():
        return None
    return request.with_parameter(rules.param or "", int(current) + step)
