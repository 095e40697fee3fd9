"""Which request comes after a page, and whether stopping there leaves rows unread."""

from typing import NamedTuple

import msgspec

from thresher.model.extraction import Paging
from thresher.model.job import Trail
from thresher.model.request import Request
from thresher.source.discovery import Paginate

_REQUESTS_REMEMBERED = 16


class Turn(NamedTuple):
    request: Request | None = None
    trail: Trail = Trail()
    is_short: bool = False


def first_request(request: Request, rules: Paginate | None) -> Request:
    if rules and rules.param and rules.start is not None and request.parameter(rules.param) is None:
        return request.with_parameter(rules.param, rules.start)
    return request


def turn(request: Request, trail: Trail, paging: Paging, rules: Paginate) -> Turn:
    current = request.parameter(rules.param) if rules.param else None
    first = rules.start if rules.start is not None or not rules.counts else int(rules.step == 1)
    # The first page's total counts: later pages may leave it out, or count only what is left.
    owed = trail.rows if trail.turned else paging.total if current in (None, str(first)) else None
    is_repeat = paging.rows > 0 and paging.fingerprint in trail.seen
    if owed is not None and not is_repeat:
        owed -= paging.rows
    following = None
    if paging.more is not False and not is_repeat:
        following = _following(request, paging, rules, current or str(first))
    recent = (*trail.recent, request.identity()[:6])[-_REQUESTS_REMEMBERED:]
    if following is None or following.identity()[:6] in recent:  # cursors may go in a circle
        return Turn(is_short=(owed or 0) > 0 or paging.more is True)
    seen = (*trail.seen[:1], paging.fingerprint)
    return Turn(following, Trail(turned=trail.turned + 1, rows=owed, recent=recent, seen=seen))


def beyond(request: Request, rules: Paginate) -> Request | None:
    """The numbered page after this one, whatever this one says."""
    current = request.parameter(rules.param or "") or ""
    if not rules.counts or rules.step == "rows" or not current.isdecimal():
        return None
    return request.with_parameter(rules.param or "", int(current) + rules.step)


def was_promised(trail: Trail, rules: Paginate, *, is_gone: bool) -> bool:
    """Whether the pages before this one, which is gone or has no body, said that it has rows."""
    if trail.rows is not None:
        return trail.rows > 0
    return bool(rules.while_) or (is_gone and not rules.counts)


def _following(request: Request, paging: Paging, rules: Paginate, current: str) -> Request | None:
    if not rules.counts:
        if paging.next is None:
            return None
        if rules.param:
            return request.with_parameter(rules.param, paging.next)
        moved = request.redirected(str(paging.next), 307)
        return msgspec.structs.replace(moved, url=moved.url.partition("#")[0])
    step = paging.rows if rules.step == "rows" else rules.step
    if not (paging.rows or paging.more) or not current.removeprefix("-").isdecimal():
        return None
    return request.with_parameter(rules.param or "", int(current) + step)
