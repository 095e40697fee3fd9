"""Run a source, or replay it from its archive."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from thresher.api import lookup
from thresher.api.event_delivery import execute
from thresher.api.lookup import Folder, SourceName
from thresher.api.parsing import kind_of
from thresher.crawl.planner import CrawlPlan, Planner
from thresher.home import Home
from thresher.model import urls
from thresher.model.context import NO_CONTEXT
from thresher.model.errors import Parked, Terminated, UsageError
from thresher.model.job import JobKind
from thresher.model.request import Request
from thresher.model.run import Options
from thresher.model.summary import Summary
from thresher.runtime.lifecycle.start import Seeds
from thresher.runtime.local_run import Caller
from thresher.source.source import Source
from thresher.source.starts import checked_url
from thresher.store.pages.staging import KnownPage

PageAgain = tuple[KnownPage, JobKind | None]  # "scrape" reads the archive, and None fetches


def run(
    source: SourceName,
    *,
    limit: int | None = None,
    url: str | Sequence[str] = (),
    page: str | None = None,
    due: bool = False,
    force: bool = False,
    dry_run: bool = False,
    resume: bool | None = None,
    home: Folder = None,
    _caller: Caller | None = None,
) -> Summary:
    """Resume an interrupted run, or start one. A run that fails is returned, not raised.

    `limit` stops after that many pages. `url` fetches only those pages, as kind `page` if given.
    `due` takes only pages that are due, and `force` sends no validators.
    `dry_run` stores and publishes nothing. `resume=False` starts
    afresh, and `resume=True` takes up even an old run.
    """
    loaded = lookup.definition(source, home, to_send=True)
    addresses = [url] if isinstance(url, str) else list(url or ())
    _refuse_if_parked(loaded)
    if limit is not None and limit < 1:
        raise UsageError("--limit is a number of pages. Give 1 or more.")
    if page and not addresses:
        raise UsageError("--page names the kind of page that --url is. Give --url too.")
    options = Options(
        "url" if addresses else "limit" if limit else "full", limit, force, due, dry_run=dry_run
    )
    if resume and (options.kind != "full" or dry_run):
        raise UsageError("only a full run is resumed. Leave out --limit, --url and --dry-run.")
    seeds = _given_pages(loaded, addresses, page) if addresses else None
    return execute(Home.find(home), loaded, options, _caller or Caller(), seeds, resume)


async def arun(
    source: SourceName,
    *,
    limit: int | None = None,
    url: str | Sequence[str] = (),
    page: str | None = None,
    due: bool = False,
    force: bool = False,
    dry_run: bool = False,
    resume: bool | None = None,
    home: Folder = None,
) -> Summary:
    """Do as `run` does, without blocking the event loop. If cancelled, the run can be resumed."""
    caller = Caller()
    work = partial(
        run, source, limit=limit, url=url, page=page, due=due, force=force, dry_run=dry_run
    )

    def until_stopped() -> Summary | None:
        with suppress(Terminated):
            return work(resume=resume, home=home, _caller=caller)
        return None

    running = asyncio.ensure_future(asyncio.to_thread(until_stopped))
    try:
        summary = await asyncio.shield(running)
    except asyncio.CancelledError:
        caller.stop.set()
        await running
        raise
    assert summary is not None
    return summary


def replay(
    source: SourceName,
    *,
    stale: bool = False,
    dry_run: bool = False,
    home: Folder = None,
    _caller: Caller | None = None,
) -> Summary:
    """Extract again from the archive, with no network. `stale` takes only what an edit affects."""
    loaded = lookup.definition(source, home)
    loaded.require_extras()
    with lookup.stored(loaded, home):
        options = Options("replay", only_stale=stale, dry_run=dry_run)
    return execute(Home.find(home), loaded, options, _caller or Caller())


def run_again(
    home: Home, source: Source, pages: Sequence[PageAgain], caller: Caller | None = None
) -> Summary:
    """Do some known pages again, in a run of their own."""
    if any(kind is None for _, kind in pages):
        _refuse_if_parked(source)
        source.require_secrets()

    def seed(planner: Planner, plan: CrawlPlan) -> None:
        for page, kind in pages:
            plan.add(planner.job_for(page, kind))

    return execute(home, source, Options("retry"), caller or Caller(), seed)


def _refuse_if_parked(source: Source) -> None:
    """Raise an error if the source has `enabled: false`."""
    if not source.spec.enabled:
        raise parked_error(source.name)


def parked_error(name: str) -> Parked:
    """Return the error for a request to run a source that has `enabled: false`."""
    return Parked(f"{name} is parked. To run it, remove `enabled: false`.")


def _given_pages(source: Source, addresses: list[str], page: str | None) -> Seeds:
    pages = []
    for address in addresses:
        try:
            url = urls.without_credentials(checked_url(address)) + source.route_in(address.strip())
            url = source.secrets.mask(url)
        except ValueError as error:
            raise UsageError(f"--url: {error}") from None
        if not source.scope.admits(url):
            raise UsageError(f"{url} is out of this source's scope. Add its host to `hosts`.")
        if source.denies(url):
            raise UsageError(f"{url} is never fetched, as it fits the source's `deny`.")
        pages.append((Request(url), kind_of(source, url, page)))

    def seed(planner: Planner, plan: CrawlPlan) -> None:
        contexts = {start.request: start.context for start in source.starts}
        for request, kind in pages:
            plan.add(planner.first_job(request, kind, contexts.get(request, NO_CONTEXT)))

    return seed
