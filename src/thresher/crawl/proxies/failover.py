"""Judge an attempt that went through a proxy: is its result the page's own?"""

from collections.abc import Awaitable, Callable

from msgspec.structs import replace

from thresher.crawl.proxies import faults
from thresher.crawl.proxies.router import Router
from thresher.fetch.failures import FetchError
from thresher.model.job import Job, Result


async def judge(
    router: Router, result: Result, proxy: str | None, repeat: Callable[[Job], Awaitable[object]]
) -> Result:
    """Return an attempt's result, or a failover that costs the job nothing.

    `repeat` asks for an earlier page again, within the pace, and raises FetchError if that fails.
    """
    job = result.job
    if failure := faults.in_result(result, proxy, is_stand_in=router.is_stand_in(job)):
        control = router.control_for(job, failure)
        if control and await _works(control, repeat):
            router.answered(job)
        elif router.fails_over(job, failure):
            unread = {"capture": None, "reading": None, "parts": None}  # a refusal is not the page
            return replace(result, outcome="failed_over", wait=None, **unread)
    elif result.outcome == "deferred":
        if result.status != 503:  # which is about the site, and not about who asks
            router.throttled(job, result.status or 0, result.wait)
    elif result.status and result.status < 500:  # an error here too clears the earlier proxies
        router.served(result)
    else:
        router.drop_trial(job)
    return result


async def _works(job: Job, repeat: Callable[[Job], Awaitable[object]]) -> bool:
    try:
        await repeat(job)
    except FetchError:
        return False
    return True
