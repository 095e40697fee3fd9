"""Which request comes after a page, and whether stopping there leaves rows unread."""

from typing import NamedTuple

import msgspec

from thresher.model.extraction import Paging
from thresher.model.job import Trail
from thresher.model.request import Request
from thresher.source.discovery import Paginate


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
    before = trail.rows if trail.turned else 0 if current in (None, str(first)) else None
    is_repeat = paging.rows > 0 and paging.fingerprint in trail.seen
    rows = None if before is None else before + (0 if is_repeat else paging.rows)
    following = None
    if paging.more is not False and not is_repeat:
        following = _following(request, paging, rules, current or str(first))
    if following is None or following == request:
        is_short = rows is not None and rows < (paging.total or 0)
        return Turn(is_short=is_short or paging.more is True)
    seen = (*trail.seen[:1], paging.fingerprint)
    return Turn(following, Trail(turned=trail.turned + 1, rows=rows, seen=seen))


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
