"""The planner: which start requests, links, redirects and next pages become jobs, and why not."""

from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace
from sqlalchemy import Connection

from thresher.crawl import paging, searches
from thresher.crawl.interactions import as_later_page, with_steps, without_steps
from thresher.model import limits, urls
from thresher.model.context import FILE, INDEXES, NO_CONTEXT, SITEMAP, Context, Variables
from thresher.model.extraction import Link, Reading
from thresher.model.ids import digest
from thresher.model.job import INDEX_PRIORITY, REREADS, Job, JobKind, JobMeta, NewJob, Skip
from thresher.model.request import Request
from thresher.model.run import Run
from thresher.source.link_variables import EVERY
from thresher.source.source import Source
from thresher.store.database import batches
from thresher.store.pages import recrawl
from thresher.store.pages.staging import KnownPage
from thresher.store.queue import frontier
from thresher.store.queue.host_leases import Pace

# Reasons for a skip, as they are stored and shown.
PAST_HOPS = "past limits.hops"
TRAP = "a copy of a page, at a deeper path"
OUT_OF_SCOPE = "out of scope"
NO_KIND = "fits no kind of page"
DENIED = "denied"

# Most links are on most pages. Forgetting them costs time, and nothing else.
_LINKS_REMEMBERED = 200_000
_PRIORITY_STEP = 100_000  # room for a job to fall back within its kind


@dataclass
class CrawlPlan:
    """New jobs and skipped links that are still to be saved."""

    jobs: list[NewJob] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)

    def add(self, planned: NewJob | Skip) -> None:
        """Add a job or a skip, whichever the planner returned."""
        if isinstance(planned, Skip):
            self.skips.append(planned)
        else:
            self.jobs.append(planned)


class Planner:
    """Makes the jobs of one run, applying its source's scope, depth and limits."""

    def __init__(self, source: Source, run: Run) -> None:
        self._source, self._spec, self._run = source, source.spec, run
        self._job_kind: JobKind = "scrape" if run.options.kind == "replay" else "crawl"
        self._seen: dict[Link, int] = {}  # each with the least depth at which it was planned
        self._needs_variables = source.variables_needed
        self._needs_entry = {
            name
            for name, kind in self._spec.pages.items()
            if any(finder.entry for finder in kind.finders())
        }
        login = self._spec.login
        self._login_page = login and login.own_page(start.url for start in self._spec.start)

    def first_job(
        self, request: Request, page_kind: str, context: Context = NO_CONTEXT
    ) -> NewJob | Skip:
        """Return the job for a start request."""
        job = self._job_for_request(request, page_kind, context, JobMeta(start=True))
        return self._refuse_url(request.url) or job

    def job_for(self, page: KnownPage, kind: JobKind | None = None) -> NewJob | Skip:
        """Return a job for a stored page that no link of this run has led to."""
        # Its place in its list is not known, so it must not be held to the list's total.
        meta = JobMeta(start=without_steps(page.request) in self._start_requests, turned=1)
        job = self._job(page.request, page.page_kind, page.context, meta, depth=page.depth)
        job = replace(job, page=page.id, kind=kind or job.kind)
        return self._refuse_url(page.request.url) or job

    def follow(self, job: Job, reading: Reading, plan: CrawlPlan) -> None:
        """Add to the plan all that a page leads to: its redirect, or its links and next page."""
        if job.meta.look and job.kind == "scrape":
            return  # a replay is seeded with all the looks that were taken
        if reading.verdict == "redirect":
            plan.add(self.redirect(job, reading))
            return
        if job.meta.look:
            if job.meta.look in REREADS and (following := self.next_page(job, reading)):
                plan.add(following)
            return
        inherited, links = Context.decode(job.context).variables, reading.links
        only_for_rows = self._run.options.kind == "url"
        if only_for_rows:
            links = [link for link in links if Context.decode(link.context).completes_a_row]
        elif not (inherited or job.page_kind in INDEXES):
            links = self._unseen(job, reading)
        for link in links:
            plan.add(self._job_for_link(job, link, inherited))
        if not only_for_rows and (following := self.next_page(job, reading)):
            plan.add(following)

    def target_of(self, job: Job, link: Link) -> NewJob | Skip:
        """Return the job that a link on this job's page becomes, or why it is skipped."""
        return self._job_for_link(job, link, Context.decode(job.context).variables)

    def look_at(self, job: NewJob, look: int, parent: Job) -> NewJob:
        """Return a job that asks for a job's page once more, as evidence for coverage."""
        meta = replace(job.meta, look=look, again=0, recalled=0, lastmod=None)
        new = self._job(job.request, job.page_kind, job.context, meta, parent, job.depth)
        return replace(new, page=job.page)

    def next_page(self, job: Job, reading: Reading) -> NewJob | Skip | None:
        """Return the job for the next page of a paginated list, or None at the list's end."""
        kind = self._spec.pages.get(job.page_kind)
        if not (kind and kind.paginate and reading.paging):
            return None
        asked = job.meta.asked or job.request
        following = paging.next_page(asked, job.meta, reading.paging, kind.paginate)
        if following is None:
            return None
        request, meta = following
        if meta.turned >= self._spec.limits.hops:
            return Skip(digest(request.url), request.url, PAST_HOPS)
        new = self._job(as_later_page(request), job.page_kind, job.context, meta, job, job.depth)
        return self._refuse_url(request.url) or self._in_search(new, job)

    def page_of_list(self, job: Job, request: Request) -> NewJob:
        """Return a job for a later page of this job's list, to which no page leads."""
        was = job.meta
        meta = JobMeta(
            session=was.session,
            turned=was.turned + 1,
            size=was.size,
            past_end=was.past_end,
            seen=was.seen,
        )
        new = self._job(as_later_page(request), job.page_kind, job.context, meta, job, job.depth)
        return self._in_search(new, job)

    def redirect(self, job: Job, reading: Reading) -> NewJob | Skip:
        """Return the job for a redirect's target, which keeps the first job's context."""
        url = _sendable(reading.links[0].url)
        if refused := self._refuse_url(url):
            return refused
        request = job.request.redirected(url, reading.status if reading.status >= 300 else 303)
        kind = job.page_kind
        if not job.context and self.kind_for(job.request.url) == kind:
            kind = self.kind_for(url) or kind
        request = with_steps(request, kind, self._spec.pages.get(kind), job.context)
        page = request.identity(self._spec.drop_params)
        via = (*job.meta.via, job.request.identity(self._spec.drop_params))
        if len(via) > limits.REDIRECTS:
            return Skip(page, url, f"over {limits.REDIRECTS} redirects")
        if job.meta.private:
            page = digest(page, job.page)
        elif page in via:  # as when a site sets a cookie and sends the visitor back
            page = digest(page, str(via.count(page)))
        rules = self._spec.pages[kind].paginate if kind in self._spec.pages else None
        loses_number = (
            rules
            and rules.param
            and job.request.parameter(rules.param)
            and not request.parameter(rules.param)
        )
        asked = job.meta.asked or (job.request if loses_number and job.page_kind == kind else None)
        meta = replace(job.meta, via=via, asked=asked)
        target = self._job(request, kind, job.context, meta, job, job.depth)
        if job.refusal and target.host == job.host:  # the levels below would be refused again
            target = replace(target, level=job.level, refusal=job.refusal)
        return replace(target, page=page, priority=target.priority + 1)

    def kind_for(self, url: str) -> str | None:
        """Return the kind of page whose `match` fits a URL. One that times out does not fit."""
        try:
            return self._source.kind_for(url)
        except TimeoutError:
            return None

    def wanted(self, conn: Connection, jobs: list[NewJob]) -> list[NewJob]:
        """Return those of the jobs that this kind of run does.

        A retry or a discovery follows links only as far as they lead to something new.
        """
        kind = self._run.options.kind
        if kind not in ("retry", "discover"):
            return jobs
        pages = [job.page for job in jobs]
        if kind == "retry":
            published = recrawl.published_among(conn, self._run, pages)
            return [
                job
                for job in jobs
                if job.page not in published or not job.parent or _is_sequel(job)
            ]
        lastmods = recrawl.published_lastmods(conn, self._run, pages)
        return [
            job
            for job in jobs
            if job.page not in lastmods
            or job.meta.start
            or job.meta.lastmod not in (None, lastmods[job.page])
            or job.page_kind in INDEXES
            or job.page_kind in self._source.discovered_kinds
            or _is_sequel(job)
        ]

    def save(self, conn: Connection, plan: CrawlPlan, at: float) -> None:
        """Add the plan's wanted jobs to the frontier, and record its skips."""
        pace = Pace(self._spec.fetch.interval, self._spec.fetch.concurrency)
        for jobs in batches(self.wanted(conn, plan.jobs)):
            frontier.add(conn, self._run.id, jobs, pace, at)
        frontier.save_skips(conn, self._run.id, plan.skips)

    @cached_property
    def _start_requests(self) -> set[Request]:
        return {self._first_page(start.request, start.kind) for start in self._source.starts}

    def _unseen(self, job: Job, reading: Reading) -> list[Link]:
        """Return a page's links, less those that this planner has planned already."""
        if len(self._seen) > _LINKS_REMEMBERED:
            self._seen.clear()
        # Only a limit on depth makes a shorter path to a known page worth recording.
        is_limited = self._spec.depth is not None or job.depth >= self._spec.limits.hops
        depth = job.depth + 1 if is_limited else 0
        links = [link for link in reading.links if self._seen.get(link, depth + 1) > depth]
        self._seen.update({link: depth for link in links if not link.context})
        return links

    def _job_for_link(self, parent: Job, link: Link, inherited: Variables) -> NewJob | Skip:
        if link.left_out:
            page = digest(link.url) if "#" in link.url else Request(link.url).identity()
            return Skip(page, link.url, link.left_out)
        url, context = _sendable(link.url), Context.decode(link.context)
        url += self._source.route_in(link.url) if "#" in link.url and not context.file else ""
        if context.file and self._run.options.dry_run:
            return Skip(digest(url), url, "a file, in a dry run")
        # What a row or a whole sitemap depends on is never dropped with a mere count.
        is_needed = context.completes_a_row or link.kind == SITEMAP
        refused = self._refuse_url(url)
        if refused and not (is_needed and (context.join or refused.reason != DENIED)):
            return refused
        request = link.request_to(refused.url if refused else url).after(parent.request)
        kind = link.kind if link.kind in self._source.extractor_versions else self.kind_for(url)
        if kind is None:
            return Skip(link.request_to(url).identity(self._spec.drop_params), url, NO_KIND)
        is_entry = parent.page_kind in INDEXES
        nesting = parent.meta.nesting + 1 if kind == SITEMAP else 0
        meta = JobMeta(
            parent.meta.session, lastmod=link.lastmod, nesting=nesting, likeness=link.likeness
        )
        context, depth = context.inheriting(inherited), parent.depth + (not is_entry)
        job = self._job_for_request(request, kind, context, meta, parent, depth)
        if refused or nesting > limits.SITEMAP_NESTING:
            reason = refused.reason if refused else f"within over {limits.SITEMAP_NESTING} indexes"
            return replace(job, kind="scrape", meta=JobMeta(refused=reason))
        if request.turn:
            job = paging.turned(job, parent)
        elif link.likeness and link.likeness == parent.meta.likeness:
            return Skip(job.page, url, TRAP)
        if url.partition("?")[0] == self._login_page and request.method == "GET":
            return Skip(job.page, url, "the login page")
        is_too_deep = self._spec.depth is not None and parent.depth >= self._spec.depth
        if is_too_deep and not (is_needed or is_entry):
            return Skip(job.page, url, "past depth")
        if parent.depth >= self._spec.limits.hops:
            return Skip(job.page, url, PAST_HOPS)
        return self._in_search(job, parent)

    def _in_search(self, new: NewJob, parent: Job) -> NewJob:
        if parent.request.form is None and not (parent.meta.search or parent.request.from_form):
            return new  # the usual case, told cheaply
        line = searches.line_to(parent, has_one_start=len(self._source.starts) == 1)
        return searches.continuing(new, parent, line, self._spec.drop_params) if line else new

    def _job_for_request(
        self,
        request: Request,
        kind: str,
        context: Context,
        meta: JobMeta,
        parent: Job | None = None,
        depth: int = 0,
    ) -> NewJob:
        """Return the job for a start request or a link.

        A page is read once for each context, so the job is told only what its kind can use.
        """
        needed = self._needs_variables.get(kind, ())
        if context.variables and EVERY not in needed:
            kept = {name: value for name, value in context.variables.items() if name in needed}
            context = replace(context, variables=kept)
        if context.variables and (tokens := self._source.untracked_variables):
            context = replace(context, untracked=tuple(sorted(tokens & context.variables.keys())))
        if context.entry and kind not in self._needs_entry:
            context = replace(context, entry={})
        request = self._first_page(request, kind)
        return self._job(request, kind, context.encode(), meta, parent, depth)

    def _job(
        self,
        request: Request,
        kind: str,
        context: str,
        meta: JobMeta,
        parent: Job | None = None,
        depth: int = 0,
    ) -> NewJob:
        request = with_steps(request, kind, self._spec.pages.get(kind), context)
        if request.turn:
            context = replace(Context.decode(context), turns=request.turn.number).encode()
        is_download = kind == FILE and self._job_kind == "crawl"
        return NewJob(
            page=request.identity(self._spec.drop_params),
            page_kind=kind,
            request=request,
            kind="download" if is_download else self._job_kind,
            priority=self._priority(kind),
            depth=depth,
            parent=parent.id if parent else None,
            flow=(parent.flow or parent.id) if parent else None,
            meta=meta,
            context=context,
        )

    def _first_page(self, request: Request, kind: str) -> Request:
        rules = self._spec.pages.get(kind)
        return paging.first_request(request, rules.paginate if rules else None)

    def _refuse_url(self, url: str) -> Skip | None:
        """Return a skip if the source may not fetch this URL, whatever led to it."""
        if len(url) > limits.URL_LENGTH:
            return Skip(digest(url), f"{url[:200]}…", f"over {limits.URL_LENGTH:,} characters")
        if not urls.is_web(url):
            return Skip(digest(url), url, "not http or https")
        if not self._source.scope.admits(url):
            return Skip(digest(url), url, OUT_OF_SCOPE)
        try:
            return Skip(digest(url), url, DENIED) if self._source.denies(url) else None
        except TimeoutError:
            return Skip(digest(url), url, "`deny` took too long")

    def _priority(self, name: str) -> int:
        """Rank a kind of page. Records go first, so that a short run has some to show."""
        if name in INDEXES:
            return INDEX_PRIORITY
        kind = self._spec.pages.get(name)
        usual = int(kind is None or bool(kind.record or kind.fields))
        return _PRIORITY_STEP * (usual if kind is None or kind.priority is None else kind.priority)


def _is_sequel(job: NewJob) -> bool:
    """Return True if its parent is not done without it: a redirect's target, a look or a join."""
    return bool(job.meta.via or job.meta.look or Context.decode(job.context).join)


def _sendable(link: str) -> str:
    """Return a link's URL without its fragment, user and password."""
    url = urls.without_fragment(link)
    return urls.without_credentials(url) if urls.is_web(url) else url
