"""Which links become jobs, and why the others do not."""

from dataclasses import dataclass, field

from sqlalchemy import Connection

from thresher.model import limits, urls
from thresher.model.extraction import Link, Reading
from thresher.model.ids import digest
from thresher.model.job import Job, JobKind, NewJob, Skip
from thresher.model.request import Request
from thresher.model.run import Run
from thresher.source.source import Source
from thresher.store import frontier, staging
from thresher.store.leases import Pace
from thresher.store.staging import KnownPage

PAST_HOPS = "past limits.hops"
OUT_OF_SCOPE = "out of scope"

# Most links are on most pages. Forgetting them costs time, and nothing else.
_LINKS_REMEMBERED = 200_000
_RECORD_PRIORITY = 1_000


@dataclass
class Plan:
    jobs: list[NewJob] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)

    def add(self, planned: NewJob | Skip) -> None:
        if isinstance(planned, Skip):
            self.skips.append(planned)
        else:
            self.jobs.append(planned)


class Planner:
    def __init__(self, source: Source, run: Run) -> None:
        self._source, self._spec, self._run = source, source.spec, run
        self._job_kind: JobKind = "scrape" if run.options.kind == "replay" else "crawl"
        self._seen: dict[Link, int] = {}

    def first_job(self, request: Request, page_kind: str, depth: int = 0) -> NewJob | Skip:
        page = KnownPage(request.identity(self._spec.drop_params), request, page_kind, depth, None)
        return self.job_for(page, page_kind)

    def job_for(
        self, page: KnownPage, page_kind: str, kind: JobKind | None = None
    ) -> NewJob | Skip:
        """A job that no link led to."""
        if refused := self._refuse_url(page.request.url):
            return refused
        kind = kind or self._job_kind
        return NewJob(page.id, page_kind, page.request, kind, self._priority(page_kind), page.depth)

    def follow(self, job: Job, reading: Reading, plan: Plan) -> None:
        if reading.verdict == "redirect":
            plan.add(self.redirect(job, reading))
            return
        if self._run.options.kind == "url":
            return
        if len(self._seen) > _LINKS_REMEMBERED:
            self._seen.clear()
        # Only a limit on depth makes a shorter path to a known page worth recording.
        limited = self._spec.depth is not None or job.depth >= self._spec.limits.hops
        depth = job.depth + 1 if limited else 0
        for link in reading.links:
            if self._seen.get(link, depth + 1) > depth:
                self._seen[link] = depth
                plan.add(self._link(job, link))

    def redirect(self, job: Job, reading: Reading) -> NewJob | Skip:
        url = _address(reading.links[0].url)
        if refused := self._refuse_url(url):
            return refused
        request = job.request.redirected(url, reading.status)
        page = request.identity(self._spec.drop_params)
        via = (*job.via, job.request.identity(self._spec.drop_params))
        if len(via) > limits.REDIRECTS:
            return Skip(page, url, f"over {limits.REDIRECTS} redirects")
        if page in via:  # as when a site sets a cookie and sends the visitor back
            page = digest(page, str(via.count(page)))
        kind = job.page_kind
        if self._kind_for(job.request.url) == kind:
            kind = self._kind_for(url) or kind
        line = (job.depth, job.id, job.flow or job.id)
        return NewJob(page, kind, request, self._job_kind, self._priority(kind) + 1, *line, via)

    def save(self, conn: Connection, plan: Plan, at: float) -> None:
        jobs = plan.jobs
        if self._run.options.kind == "retry":
            # What a mended page newly leads to is fetched; the rest of the site is not.
            linked = [job.page for job in jobs if job.parent and not job.via]
            known = staging.pages_among(conn, self._run.source_id, linked)
            jobs = [job for job in jobs if job.page not in known or job.via or not job.parent]
        fetch = self._spec.fetch
        frontier.add(conn, self._run.id, jobs, Pace(fetch.interval, fetch.concurrency), at)
        frontier.skip(conn, self._run.id, plan.skips)

    def _link(self, job: Job, link: Link) -> NewJob | Skip:
        url = _address(link.url)
        if refused := self._refuse_url(url):
            return refused
        request = Request(url)
        page = request.identity(self._spec.drop_params)
        kind = link.kind if link.kind in self._spec.pages else self._kind_for(url)
        if kind is None:
            return Skip(page, url, "fits no kind of page")
        if self._spec.depth is not None and job.depth >= self._spec.depth:
            return Skip(page, url, "past depth")
        if job.depth >= self._spec.limits.hops:
            return Skip(page, url, PAST_HOPS)
        line = (job.depth + 1, job.id, job.flow or job.id)
        return NewJob(page, kind, request, self._job_kind, self._priority(kind), *line)

    def _refuse_url(self, url: str) -> Skip | None:
        if len(url) > limits.URL_LENGTH:
            return Skip(digest(url), f"{url[:200]}…", f"over {limits.URL_LENGTH:,} characters")
        if not urls.is_web(url):
            return Skip(digest(url), url, "not http or https")
        if not self._source.scope.admits(url):
            return Skip(digest(url), url, OUT_OF_SCOPE)
        try:
            return Skip(digest(url), url, "denied") if self._source.denies(url) else None
        except TimeoutError:
            return Skip(digest(url), url, "`deny` took too long")

    def _kind_for(self, url: str) -> str | None:
        try:
            return self._source.kind_for(url)
        except TimeoutError:
            return None

    def _priority(self, kind: str) -> int:
        """Records first, so that a short or limited run has some to show."""
        return _RECORD_PRIORITY if self._spec.pages[kind].record else 0


def _address(link: str) -> str:
    url = urls.without_fragment(link)
    return urls.without_credentials(url) if urls.is_web(url) else url
