"""Which failures may be a proxy's, so that another proxy is worth a try."""

import re

from thresher.extract.verdicts.classifier import asks_to_slow_down
from thresher.fetch import failures, proxies, retry
from thresher.fetch.failures import FetchError
from thresher.model.capture import Response
from thresher.model.job import Result
from thresher.model.reasons import FailureKind, Retry
from thresher.store.queue.proxy_state import Failure

_DEAD = {
    FailureKind.NO_PROXY,
    FailureKind.NO_SUCH_PROXY,
    FailureKind.NOT_SOCKS,
    FailureKind.PROXY_PASSWORD,
}
_REFUSED = {FailureKind.BLOCKED, FailureKind.PROXY_REFUSED}
# A proxy that hangs, drops connections or answers in the site's place looks like a faulty site.
_BROKEN = {
    FailureKind.PROXY_FAILED,
    FailureKind.TIMED_OUT,
    FailureKind.CLOSED,
    FailureKind.CUT_SHORT,
    FailureKind.NO_CONNECTION,
    FailureKind.NO_HANDSHAKE,
    FailureKind.NOT_HTTP,
    FailureKind.NOT_TLS,
    FailureKind.BAD_CERTIFICATE,
}
_WEB_PAGE = re.compile(rb"\s*<(!doctype|html)", re.IGNORECASE)
_THIS_MACHINES = (FailureKind.OUT_OF_FILES, FailureKind.PRIVATE_ADDRESS)


def in_result(result: Result, proxy: str | None, *, is_stand_in: bool) -> Failure | None:
    """Return how an attempt at a page failed, if its proxy may be the cause.

    A site that asks for a slower pace is obeyed, whichever proxy it said so to. A session that
    stands in for the host's own may be refused a request that has a token of the latter.
    """
    if (letter := result.failure) is None:
        return None
    asks_to_wait = result.outcome == "deferred" and result.wait
    is_last_resort = bool(result.job.attempts) or result.outcome == "failed"
    url = result.job.request.url
    if _may_be_proxys(proxy, url, result.status, is_last_resort) and not asks_to_wait:
        return Failure(letter.reason)
    if result.outcome == "deferred" or asks_to_slow_down(letter.value):
        return None
    if is_stand_in and 400 <= (result.status or 0) < 500:
        return Failure(letter.reason, is_refusal=True)
    return _of_kind(result.failure_kind, letter.reason)


def in_response(response: Response, proxy: str | None) -> Failure | None:
    """Return how a request for robots.txt failed, if its proxy may be the cause."""
    status = response.status
    is_doubtful = status == 403 or _may_be_proxys(proxy, response.url, status, True)
    if is_doubtful and not retry.retry_after(response):
        return Failure(failures.from_status(status).reason, is_refusal=status == 403)
    if status == 200 and _WEB_PAGE.match(response.body):  # a block page, or a site's only page
        return Failure("a web page in place of robots.txt", is_refusal=True, is_common=True)
    return None


def in_error(error: FetchError) -> Failure | None:
    """Return how robots.txt, a login or a repeated page failed, if its proxy may be the cause."""
    if error.kind in _THIS_MACHINES or asks_to_wait(error):
        return None
    return _of_kind(error.kind, error.reason) or Failure(error.reason, is_refusal=True)


def may_be_dead(error: FetchError) -> bool:
    """Return True if a dead proxy and a dead site would both give this error."""
    return error.kind in _BROKEN


def asks_to_wait(error: FetchError) -> bool:
    """Return True if an error stands for a response that throttles."""
    return bool(error.wait) or error.reason.startswith("HTTP 429")


def _may_be_proxys(proxy: str | None, url: str, status: int | None, even_a_500: bool) -> bool:
    """Return True if a status may be the proxy's own. A 500 seldom is, so a page retries first."""
    if status == 500 and even_a_500:
        return proxies.reads_requests(proxy, url)
    return proxies.may_be_own_page(proxy, url, status)


def _of_kind(kind: FailureKind, reason: str) -> Failure | None:
    if kind in _DEAD:
        return Failure(reason, is_dead=True, is_lasting=kind.retry is Retry.NEVER)
    return Failure(reason, is_refusal=kind in _REFUSED) if kind in _REFUSED | _BROKEN else None
