"""Keep the later pages of a search with that search.

A site may hold a search's results in its session, and serve "page 2" of whichever came last. So a
later page is a page of its own for each search, and is asked for before the next search is sent. If
another has been sent all the same, its own is sent again first.
"""

from collections.abc import Collection
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec.structs import replace

from thresher.model import urls
from thresher.model.job import Job, NewJob, Result
from thresher.model.request import Request

_AHEAD_OF_SEARCHES = 1_000  # in priority


def is_search(request: Request) -> bool:
    """Return True for a form that may replace what the site keeps of the one before."""
    return not request.turn and (request.form is not None or request.from_form is not None)


def search_of(job: Job, *, has_one_start: bool) -> Request | None:
    """Return the search whose results a job's page shows, if the run may send others."""
    is_one_of_several = is_search(job.request) and not (job.meta.start and has_one_start)
    return job.meta.search or (job.request if is_one_of_several else None)


def continuing(new: NewJob, parent: Job, search: Request, drop_params: Collection[str]) -> NewJob:
    """Tie a job to its parent's search, if it is a further page of that and does not repeat it."""
    request = new.request
    if urls.host_of(request.url) != urls.host_of(search.url) or new.kind == "download":
        return new
    if not _posts_back(request):
        if (
            new.page_kind != parent.page_kind
            or request.method != "GET"
            or _repeats(request, search)
        ):
            return new
        own = (("", search.identity().hex()),)
        request = replace(request, same_as=replace(request.same_as or request, form=own))
        new = replace(new, request=request, page=request.identity(drop_params))
    meta = replace(new.meta, search=search)
    return replace(new, meta=meta, priority=new.priority + _AHEAD_OF_SEARCHES)


def may_be_continued(result: Result) -> bool:
    """Return True if a page that a search gave may lead to further pages of that search."""
    job, reading = result.job, result.reading
    if not (reading and (job.meta.search or is_search(job.request))):
        return False
    return reading.paging is not None or any(
        link.kind in (None, job.page_kind) or _posts_back(link.request_to(link.url))
        for link in reading.links
    )


def _posts_back(request: Request) -> bool:
    return any(name == "__EVENTTARGET" and value for name, value in request.form or ())


def _repeats(request: Request, search: Request) -> bool:
    """Return True if a URL has all of a search's values, and so needs no session."""
    url = urlsplit(request.url)
    given = {*(value for _, value in parse_qsl(url.query)), *unquote(url.path).split("/")}
    return bool(search.form) and all(value in given for _, value in search.form or () if value)


class LastSearches:
    """The search that each of this worker's sessions last sent to each host."""

    def __init__(self) -> None:
        self._sent: dict[str, dict[int, bytes]] = {}
        self._epochs: dict[str, int] = {}

    def leased(self, host: str, epoch: int) -> None:
        """Note a new lease. What was sent is unknown if another worker had the host meanwhile."""
        if self._epochs.get(host) != epoch - 1:
            self._sent.pop(host, None)
        self._epochs[host] = epoch

    def is_last(self, job: Job, search: Request) -> bool:
        """Return True if the job's session has sent no other search since this one."""
        return self._sent.get(job.host, {}).get(job.meta.session) == search.identity()

    def note(self, job: Job, search: Request | None) -> None:
        """Note the search that a job's session has just sent, or None while that is unsure."""
        sent = self._sent.setdefault(job.host, {})
        sent[job.meta.session] = search.identity() if search else b""
