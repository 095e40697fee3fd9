"""Which links become jobs, and why the others do not."""

from dataclasses import dataclass, field
from functools import cached_property

import msgspec
from sqlalchemy import Connection

from thresher.crawl import paging
from thresher.model import limits, urls
from thresher.model.context import FILE, INDEXES, NO_CONTEXT, SITEMAP, Context
from thresher.model.extraction import Link, Reading
from thresher.model.ids import digest
from thresher.model.job import INDEX_PRIORITY, REREADS, Job, JobKind, JobMeta, NewJob, Skip
from thresher.model.request import Request
from thresher.model.run import Run
from thresher.source.source import Source
from thresher.store.database import batches
from thresher.store.pages import recrawl
from thresher.store.pages.staging import KnownPage
from thresher.store.queue import frontier, reconciliation
from thresher.store.queue.host_leases import Pace


def within_run_kind(conn: Connection, source: Source, run: Run, jobs: list[NewJob]) -> list[NewJob]:
    if run.options.kind == "retry":
        return _for_a_retry(conn, run, jobs)
    if run.options.kind == "discover":
        return _for_discovery(conn, source, run, jobs)
    return jobs


def _for_a_retry(conn: Connection, run: Run, jobs: list[NewJob]) -> list[NewJob]:
    """What a mended page newly leads to is fetched; the rest of the site is not."""
    published = reconciliation.published_among(conn, run, [job.page for job in jobs])
    return [job for job in jobs if job.page not in published or not job.parent or _is_a_sequel(job)]


def _for_discovery(conn: Connection, source: Source, run: Run, jobs: list[NewJob]) -> list[NewJob]:
    """The published pages that lead to nothing new are left alone."""
    known = recrawl.published_lastmods(conn, run, [job.page for job in jobs])
    return [
        job
        for job in jobs
        if job.page not in known
        or job.meta.start
        or job.meta.lastmod not in (None, known[job.page])
        or job.page_kind in INDEXES
        or job.page_kind in source.discovered_kinds
        or _is_a_sequel(job)
    ]


def _is_a_sequel(job: NewJob) -> bool:
    """The page that led to it is not done without it: a redirect's target, a look or a join."""
    return bool(job.meta.via or job.meta.look or Context.decode(job.context).join)


PAST_HOPS = "past limits.hops"
TRAP = "a copy of a page, at a deeper path"
OUT_OF_SCOPE = "out of scope"
NO_KIND = "fits no kind of page"

# Most links are on most pages. Forgetting them costs time, and nothing else.
_LINKS_REMEMBERED = 200_000
_PRIORITY_STEP = 100_000  # room for a job to fall back within its kind


@dataclass
class CrawlPlan:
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
        self._seen: dict[object, int] = {}
        self._needs_input = source.kinds_that_need_input
        self._needs_entry = {
            name for name, kind in self._spec.pages.items() if any(f.entry for f in kind.finders())
        }
        login = self._spec.login
        self._login_page = (
            login and urls.canonical(urls.absolute(login.url) or "").partition("?")[0]
        )

    @cached_property
    def _start_requests(self) -> set[Request]:
        return {self._from_its_first_page(one.request, one.kind) for one in self._source.starts}

    def first_job(
        self, request: Request, page_kind: str, context: Context = NO_CONTEXT
    ) -> NewJob | Skip:
        if page_kind not in self._needs_input:
            context = Context(entry_kind=context.entry_kind)
        job = self._job(self._from_its_first_page(request, page_kind), page_kind, context.encode())
        return self._refuse_url(request.url) or msgspec.structs.replace(
            job, meta=JobMeta(start=True)
        )

    def job_for(self, page: KnownPage, kind: JobKind | None = None) -> NewJob | Skip:
        """A job that no link led to."""
        job = self._job(page.request, page.page_kind, page.context)
        # Its place among the pages is not known, so it must not be held to their total.
        meta = JobMeta(start=page.request in self._start_requests, turned=1)
        own = {"page": page.id, "depth": page.depth, "meta": meta, "kind": kind or job.kind}
        return self._refuse_url(page.request.url) or msgspec.structs.replace(job, **own)

    def follow(self, job: Job, reading: Reading, plan: CrawlPlan) -> None:
        if job.meta.look and job.kind == "scrape":
            return  # it was given all the looks that were taken
        if reading.verdict == "redirect":
            plan.add(self.redirect(job, reading))
            return
        if job.meta.look:
            if job.meta.look in REREADS and (following := self.next_page(job, reading)):
                plan.add(following)
            return
        only_for_rows = self._run.options.kind == "url"
        if len(self._seen) > _LINKS_REMEMBERED:
            self._seen.clear()
        # Only a limit on depth makes a shorter path to a known page worth recording.
        limited = self._spec.depth is not None or job.depth >= self._spec.limits.hops
        depth = job.depth + 1 if limited else 0
        inherited = Context.decode(job.context).input
        links = reading.links
        if only_for_rows:
            links = [link for link in links if link.context and job.page_kind not in INDEXES]
        elif not (inherited or job.page_kind in INDEXES):
            links = [link for link in links if self._seen.get(link, depth + 1) > depth]
            self._seen.update({link: depth for link in links if not link.context})
        for link in links:
            plan.add(self._link(job, link, inherited))
        if not only_for_rows and (following := self.next_page(job, reading)):
            plan.add(following)

    def target_of(self, job: Job, link: Link) -> NewJob | Skip:
        """What one of a page's links becomes."""
        return self._link(job, link, Context.decode(job.context).input)

    def look_at(self, job: NewJob, look: int, parent: Job) -> NewJob:
        """A further request for a job's page, as evidence."""
        meta = msgspec.structs.replace(job.meta, look=look, again=0, recalled=0, lastmod=None)
        new = self._job(job.request, job.page_kind, job.context, parent, job.depth, meta)
        return msgspec.structs.replace(new, page=job.page)

    def page_of_list(self, job: Job, request: Request) -> NewJob:
        """A later page of the same list, to which no page leads."""
        was = job.meta
        meta = JobMeta(turned=was.turned + 1, size=was.size, past_end=was.past_end, seen=was.seen)
        return self._job(request, job.page_kind, job.context, job, job.depth, meta)

    def redirect(self, job: Job, reading: Reading) -> NewJob | Skip:
        url = _address(reading.links[0].url)
        if refused := self._refuse_url(url):
            return refused
        request = job.request.redirected(url, reading.status if reading.status >= 300 else 303)
        page = request.identity(self._spec.drop_params)
        via = (*job.meta.via, job.request.identity(self._spec.drop_params))
        if len(via) > limits.REDIRECTS:
            return Skip(page, url, f"over {limits.REDIRECTS} redirects")
        if job.meta.private:
            page = digest(page, job.page)
        elif page in via:  # as when a site sets a cookie and sends the visitor back
            page = digest(page, str(via.count(page)))
        kind = job.page_kind
        if not job.context and self.kind_for(job.request.url) == kind:
            kind = self.kind_for(url) or kind
        rules = self._spec.pages[kind].paginate if kind in self._spec.pages else None
        loses_number = (
            rules
            and rules.param
            and job.request.parameter(rules.param)
            and not request.parameter(rules.param)
        )
        asked = job.meta.asked or (job.request if loses_number and job.page_kind == kind else None)
        meta = msgspec.structs.replace(job.meta, via=via, asked=asked)
        target = self._job(request, kind, job.context, job, job.depth, meta)
        if job.refusal and target.host == job.host:  # the levels below would be refused again
            target = msgspec.structs.replace(target, level=job.level, refusal=job.refusal)
        return msgspec.structs.replace(target, page=page, priority=target.priority + 1)

    def save(self, conn: Connection, plan: CrawlPlan, at: float) -> None:
        jobs = within_run_kind(conn, self._source, self._run, plan.jobs)
        fetch = self._spec.fetch
        for some in batches(jobs):
            frontier.add(conn, self._run.id, some, Pace(fetch.interval, fetch.concurrency), at)
        frontier.save_skips(conn, self._run.id, plan.skips)

    def _link(self, job: Job, link: Link, inherited: dict[str, object]) -> NewJob | Skip:
        if link.left_out:
            return Skip(
                Request(link.url).identity() if "#" not in link.url else digest(link.url),
                link.url,
                link.left_out,
            )
        url, context = _address(link.url), Context.decode(link.context)
        url += self._source.route_in(link.url) if "#" in link.url and not context.file else ""
        if context.file and self._run.options.dry_run:
            return Skip(digest(url), url, "a file, in a dry run")
        # What a row or a whole sitemap depends on is never dropped with a mere count.
        is_needed = bool(context.join or context.file or link.kind == SITEMAP)
        refused = self._refuse_url(url)
        if refused and not (is_needed and (context.join or refused.reason != "denied")):
            return refused
        kind = link.kind if link.kind in self._source.extractor_versions else self.kind_for(url)
        if kind is None:
            return Skip(Request(url).identity(self._spec.drop_params), url, NO_KIND)
        context = msgspec.structs.replace(
            context,
            input=inherited if kind in self._needs_input else {},
            entry=context.entry if kind in self._needs_entry else {},
        )
        is_entry = job.page_kind in INDEXES
        nesting = job.meta.nesting + 1 if kind == SITEMAP else 0
        meta = JobMeta(lastmod=link.lastmod, nesting=nesting, likeness=link.likeness)
        request = self._from_its_first_page(Request(refused.url if refused else url), kind)
        new = self._job(request, kind, context.encode(), job, job.depth + (not is_entry), meta)
        if refused or meta.nesting > limits.SITEMAP_NESTING:
            reason = refused.reason if refused else f"within over {limits.SITEMAP_NESTING} indexes"
            return msgspec.structs.replace(new, kind="scrape", meta=JobMeta(refused=reason))
        if link.likeness and link.likeness == job.meta.likeness:
            return Skip(new.page, url, TRAP)
        if url.partition("?")[0] == self._login_page:
            return Skip(new.page, url, "the login page")
        if (
            not (is_needed or is_entry)
            and self._spec.depth is not None
            and job.depth >= self._spec.depth
        ):
            return Skip(new.page, url, "past depth")
        return Skip(new.page, url, PAST_HOPS) if job.depth >= self._spec.limits.hops else new

    def next_page(self, job: Job, reading: Reading) -> NewJob | Skip | None:
        kind = self._spec.pages.get(job.page_kind)
        if not (kind and kind.paginate and reading.paging):
            return None
        turn = paging.next_page(
            job.meta.asked or job.request, job.meta, reading.paging, kind.paginate
        )
        if turn is None:
            return None
        request, meta = turn
        if meta.turned >= self._spec.limits.hops:
            return Skip(digest(request.url), request.url, PAST_HOPS)
        new = self._job(request, job.page_kind, job.context, job, job.depth, meta)
        return self._refuse_url(request.url) or new

    def _job(
        self,
        request: Request,
        kind: str,
        context: str,
        parent: Job | None = None,
        depth: int = 0,
        meta: JobMeta | None = None,
    ) -> NewJob:
        job_kind: JobKind = (
            "download" if (kind, self._job_kind) == (FILE, "crawl") else self._job_kind
        )
        parent_id, flow = (parent.id, parent.flow or parent.id) if parent else (None, None)
        page = request.identity(self._spec.drop_params)
        return NewJob(
            page,
            kind,
            request,
            job_kind,
            self._priority(kind),
            depth,
            parent_id,
            flow,
            meta or JobMeta(),
            context,
        )

    def _from_its_first_page(self, request: Request, kind: str) -> Request:
        rules = self._spec.pages.get(kind)
        return paging.first_request(request, rules.paginate if rules else None)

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

    def kind_for(self, url: str) -> str | None:
        try:
            return self._source.kind_for(url)
        except TimeoutError:
            return None

    def _priority(self, name: str) -> int:
        """Records first, so that a short or limited run has some to show."""
        if name in INDEXES:
            return INDEX_PRIORITY
        kind = self._spec.pages.get(name)
        usual = int(kind is None or bool(kind.record or kind.fields))
        return _PRIORITY_STEP * (usual if kind is None or kind.priority is None else kind.priority)


def _address(link: str) -> str:
    url = urls.without_fragment(link)
    return urls.without_credentials(url) if urls.is_web(url) else url
