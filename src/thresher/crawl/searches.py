"""Keep the later pages of a search with that search.

A site may hold a search's results in its session, and serve "page 2" of whichever came last. So a
later page is a page of its own for each search, and is asked for before the next search is sent. If
another has been sent all the same, its own is sent again first.

A form in the results may narrow the search, as a menu does that depends on another. So a page comes
from a line of searches.
"""

from collections.abc import Collection, Sequence
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec.structs import replace

from thresher.model import urls
from thresher.model.job import Job, NewJob, Result
from thresher.model.request import Request

_AHEAD_OF_SEARCHES = 1_000  # in priority
_LONGEST_LINE = 3  # beyond which a form is taken to turn the page


def is_search(request: Request) -> bool:
    """Return True for a form that may replace what the site keeps of the one before."""
    return not request.turn and (request.form is not None or request.from_form is not None)


def line_to(job: Job, *, has_one_start: bool) -> tuple[Request, ...]:
    """Return the searches whose results a job's page shows, if the run may send others."""
    is_one_of_several = is_search(job.request) and not (job.meta.start and has_one_start)
    return (*job.meta.search, *[job.request] * is_one_of_several)[:_LONGEST_LINE]


def continuing(
    new: NewJob, parent: Job, line: tuple[Request, ...], drop_params: Collection[str]
) -> NewJob:
    """Tie a job to its parent's searches, if it goes on from them and does not repeat them."""
    request = new.request
    if urls.host_of(request.url) != urls.host_of(line[-1].url) or new.kind == "download":
        return new
    if new.meta.turned and is_search(request):  # `paginate` sends the last search again
        line = parent.meta.search
    elif not _posts_back(request):
        is_later_page = new.page_kind == parent.page_kind and request.method == "GET"
        if not (is_later_page or _sends_its_form(new, parent)) or _repeats(request, line[-1]):
            return new
        named = request.same_as or request
        form = (*(pair for pair in named.form or () if pair[0]), ("", line[-1].identity().hex()))
        request = replace(request, same_as=replace(named, form=form))
        new = replace(new, request=request, page=request.identity(drop_params))
    meta = replace(new.meta, search=line)
    return replace(new, meta=meta, priority=new.priority + _AHEAD_OF_SEARCHES * len(line))


def may_be_continued(result: Result) -> bool:
    """Return True if a page that a search gave may lead to further pages of that search."""
    job, reading = result.job, result.reading
    if not (reading and (job.meta.search or is_search(job.request))):
        return False
    return reading.paging is not None or any(
        link.kind in (None, job.page_kind) or is_search(link.request_to(link.url))
        for link in reading.links
    )


def _posts_back(request: Request) -> bool:
    return any(name == "__EVENTTARGET" and value for name, value in request.form or ())


def _sends_its_form(new: NewJob, parent: Job) -> bool:
    """Return True for a form of the page before."""
    request = new.request
    if request.form is None:
        return False
    return bool(request.same_as) or urlsplit(request.url).path == urlsplit(parent.request.url).path


def _repeats(request: Request, search: Request) -> bool:
    """Return True if a URL has all of a search's values, and so needs no session."""
    if request.form is not None:
        return False
    url = urlsplit(request.url)
    given = {*(value for _, value in parse_qsl(url.query)), *unquote(url.path).split("/")}
    return bool(search.form) and all(value in given for _, value in search.form or () if value)


class LastSearches:
    """The line of searches that each of this worker's sessions last sent to each host."""

    def __init__(self) -> None:
        self._sent: dict[str, dict[int, list[bytes]]] = {}
        self._epochs: dict[str, int] = {}

    def leased(self, host: str, epoch: int) -> None:
        """Note a new lease. What was sent is unknown if another worker had the host meanwhile."""
        if self._epochs.get(host) != epoch - 1:
            self._sent.pop(host, None)
        self._epochs[host] = epoch

    def are_current(self, job: Job) -> bool:
        """Return True if the job's session has sent no other searches since the job's own."""
        sent = self._sent.get(job.host, {}).get(job.meta.session, [])
        return sent[: len(job.meta.search)] == [search.identity() for search in job.meta.search]

    def note(self, job: Job, line: Sequence[Request]) -> None:
        """Note the searches that the site now holds for a job's session."""
        sent = self._sent.setdefault(job.host, {})
        sent[job.meta.session] = [search.identity() for search in line]
