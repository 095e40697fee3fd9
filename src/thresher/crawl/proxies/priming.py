"""Priming: repeat in one session the requests that gave another a host's state."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from itertools import dropwhile

from msgspec.structs import replace

from thresher.crawl.proxies.site_state import SiteState, is_get
from thresher.crawl.proxies.tokens import Tokens, has_token
from thresher.model import urls
from thresher.model.context import FILE, INDEXES
from thresher.model.extraction import Extraction, Link
from thresher.model.job import Job
from thresher.model.request import Request
from thresher.model.run import Run
from thresher.store.database import Database
from thresher.store.queue import proxy_state

PAGES_PER_REPEAT = 5  # which bounds what spreading a host's pages adds to its requests
_LIST_PAGES_REPEATED = 10

Repeat = Callable[[Job], Awaitable[Extraction]]


class HostBusy(Exception):
    """A request has to be repeated on another host, whose turn it is not."""


class Primer:
    """Knows what a session lacks for a job, and sends it."""

    def __init__(self, state: SiteState, run: Run, database: Database, timeout: float) -> None:
        self._state, self._run, self._database, self._timeout = state, run, database, timeout
        self._tokens: defaultdict[int, Tokens] = defaultdict(Tokens)  # by session

    def is_ready(self, job: Job, session: int) -> bool:
        """Return True if a session has the state that a job, as it is stored, may depend on."""
        state = self._state
        if job.page_kind in INDEXES or not state.sharing(job.host):
            return True
        sent = state.sent_in(job.host, session)
        if job.parent is None or job.meta.session == session:
            has_parent = True
        elif has_token(job.request):
            has_parent = job.parent in sent and self._tokens[session].knows(job.parent)
        else:
            has_parent = job.parent in sent
        return has_parent and set(state.setters(job.host)) - {job.id} <= sent

    def in_session(self, job: Job, session: int) -> Job:
        """Return a job as it is sent in this session."""
        request = self._tokens[session].renew(job) if session in self._tokens else job.request
        return replace(job, request=request, meta=replace(job.meta, session=session))

    async def prime(self, job: Job, session: int, repeat: Repeat) -> None:
        """Make a session ready for a job. Raises FetchError or HostBusy."""
        state, tokens = self._state, self._tokens[session]
        wanted = [id for id in (*state.setters(job.host), job.parent) if id and id != job.id]
        earlier = await self._database.transact(partial(proxy_state.with_ancestors, wanted=wanted))
        parents_links: tuple[Link, ...] = ()
        for step in self._to_repeat(job, session, earlier):
            repeated = partial(repeat, self.in_session(step, session))
            is_here = step.host == job.host
            extraction = await (repeated() if is_here else self._on(step.host, repeated))
            links = _links_of(extraction)
            tokens.learn(step.id, links)
            parents_links = links if step.id == job.parent else parents_links
            state.of(job.host).credit -= PAGES_PER_REPEAT
            state.mark_sent(job.host, session, [step.id])
        if job.parent and not tokens.knows(job.parent):  # later repeats may have pushed it out
            tokens.learn(job.parent, parents_links)
        state.mark_sent(job.host, session, wanted)

    def _to_repeat(self, job: Job, session: int, earlier: list[Job]) -> list[Job]:
        """Return the jobs from the first that the session has not sent, since order matters."""
        state, parents = self._state, {step.id: step.parent for step in earlier}
        setters, sent = state.setters(job.host), state.sent_in(job.host, session)
        if job.parent and job.meta.session == session:
            sent.add(job.parent)
        for id in reversed(parents):  # what led to a page was sent before it
            sent.update(filter(None, [parents[id]] * (id in sent)))
        if has_token(job.request) and job.meta.session != session:
            sent.discard(job.parent or 0)
        hosts = {job.host, *(affinity.host for affinity in state.sharing(job.host))}
        steps = [
            step
            for step in earlier
            if step.id != job.id and step.page_kind not in (*INDEXES, FILE)
            if urls.host_of(step.request.url) in hosts
        ]
        # A numbered page of a long list does not depend on all those before it.
        numbered = [
            step.id
            for step in steps
            if step.meta.turned and is_get(step) and not has_token(step.request)
        ]
        skipped = set(numbered[:-_LIST_PAGES_REPEATED]) - set(setters)
        steps = [replace(step, kind="crawl") for step in steps if step.id not in skipped]
        return list(dropwhile(lambda step: step.id in sent, steps))

    async def _on(self, host: str, repeated: Callable[[], Awaitable[Extraction]]) -> Extraction:
        """Repeat a request on another host, within that host's pace."""
        borrow = partial(proxy_state.borrow_turn, run=self._run, host=host, seconds=self._timeout)
        if not await self._database.transact(borrow):
            raise HostBusy
        try:
            return await repeated()
        finally:
            await self._database.transact(
                partial(proxy_state.return_turn, run=self._run, host=host)
            )


def _links_of(extraction: Extraction) -> tuple[Link, ...]:
    """Return a page's links, with the postback that `paginate` finds."""
    following = extraction.paging and extraction.paging.next
    return (*extraction.links, *([Link(following)] if isinstance(following, Request) else []))
