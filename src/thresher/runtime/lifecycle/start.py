"""Start a run or resume an interrupted one, and abort the runs that nobody is working on."""

import shlex
from collections.abc import Callable, Iterator
from functools import partial

from sqlalchemy import Connection

from thresher.crawl.planner import CrawlPlan, Planner
from thresher.model.context import Context
from thresher.model.errors import AlreadyRunning
from thresher.model.job import NewJob
from thresher.model.run import FLEET, Options, Run
from thresher.publish import publication, watermark
from thresher.runtime.lifecycle import source_names
from thresher.runtime.lifecycle.summaries import aborted_summary
from thresher.source.source import Source
from thresher.store import clock, leases, run_log, runs, sources
from thresher.store.accounts import privacy
from thresher.store.database import Database, now
from thresher.store.maintenance import redaction
from thresher.store.pages import dead_letters, segments, staging, visits
from thresher.store.pages.staging import KnownPage
from thresher.store.published import history
from thresher.store.queue import host_leases
from thresher.store.runs import StoredRun

RESUMABLE_SECONDS = 24 * 3600
_RETRIED_SECONDS = 7 * 24 * 3600

_NOT_AS_ADDED = "This file differs from the source that was added, which workers go on running."
_TAKES_OVER = (
    "This file goes on with the table and history of {}, which had the same name. "
    "If it is another source, roll this run back and give it its own `name`."
)
_WERE_STORED = (
    "An earlier release stored credentials that this source writes out. The database now has {} "
    "in their place, but older captures and backups keep them, so change them at the site."
)

Seeds = Callable[[Planner, CrawlPlan], None]


def start_run(
    database: Database,
    source: Source,
    options: Options,
    seeds: Seeds | None,
    resume: bool | None,
) -> Run:
    """Create a run with its first jobs, or resume the source's interrupted one.

    `seeds` plans other first jobs than the start pages. By default only a recent run is resumed,
    and `resume` overrides that. Raises AlreadyRunning if the source has a live run.
    """
    clock.handle_jumps(database)
    with database.write() as conn:
        source_id = sources.lock(conn, source.name)
        interrupted = abort_unfinished_runs(conn, source.name, source_id)
        source_names.check_name(conn, source)
        publication.check_keys(conn, source, options)
        at = now(conn)
        scheduled_file = source_names.scheduled_elsewhere(conn, source)
        predecessor = source_names.taken_over_from(conn, source)
        differs = sources.differs_from_added(conn, source)
        if not options.dry_run:
            is_aside = scheduled_file or differs or source.name.startswith(privacy.PREFIX)
            source_names.remember_owner(conn, source)
            sources.save_revision(conn, source_id, source, as_current=not is_aside)
        is_edited = not options.dry_run and _is_edited(conn, source_id, source)
        run = None
        fresh_since = None
        if interrupted and options.kind == "full" and not options.dry_run:
            is_recent = at - interrupted.started_at < RESUMABLE_SECONDS
            if resume is None:
                # A run by hand must not end up asking only for the pages that are due.
                is_recent &= options.only_due or not interrupted.options.only_due
                resume = is_recent and (interrupted.options.force or not options.force)
            # What it staged is older than anything that was published since.
            is_overtaken = runs.has_published_since(conn, source_id, interrupted.id)
            if resume and interrupted.revision == source.revision and not is_overtaken:
                run = runs.resume(conn, source_id, interrupted)
            else:
                runs.end(conn, interrupted.id, aborted_summary(conn, source.name, interrupted))
                fresh_since = interrupted.fresh_since if resume else None
        if run is None:
            run = runs.create(conn, source_id, source.revision, options, fresh_since)
            planner, plan = Planner(source, run), CrawlPlan()
            (seeds or partial(_seed_starts, conn, source, options))(planner, plan)
            planner.save(conn, plan, at)
        if scheduled_file:
            remedy = f"To schedule this file in its place: thresher add {source.path}"
            run_log.write(conn, run.id, f"Its schedule keeps to {scheduled_file}. {remedy}")
        elif differs and source.path:
            remedy = f"To replace it: thresher add {shlex.quote(str(source.path))}"
            run_log.write(conn, run.id, f"{_NOT_AS_ADDED} {remedy}")
        if predecessor:
            run_log.write(conn, run.id, _TAKES_OVER.format(predecessor))
        if is_edited and (masked := redaction.redact_earlier_revisions(conn, source_id)):
            run_log.write(conn, run.id, _WERE_STORED.format(", ".join(masked)))
        host_leases.reclaim(conn, host_leases.dead_owners(conn, at), at)
        segments.seal_all(conn, source_id)  # no earlier worker can commit now
    return run


def _is_edited(conn: Connection, source_id: int, source: Source) -> bool:
    """Return True if the source's last run was of another revision."""
    return any(run.revision != source.revision for run in runs.newest_first(conn, source_id, 1))


def abort_unfinished_runs(conn: Connection, name: str, source_id: int) -> StoredRun | None:
    """Abort a source's dead runs, and return the full one that may be resumed, if any.

    Raises AlreadyRunning if one is alive.
    """
    refuse_if_running(conn, name, source_id)
    runs.lock_unended(conn, source_id)
    refuse_if_running(conn, name, source_id)  # its owner may have been writing
    history.undo_unfinished(conn, source_id)
    interrupted = None
    for run in runs.unended(conn, source_id):
        abort_run(conn, name, run)
        if run.options.kind == "full" and not run.options.dry_run:
            interrupted = run
    return interrupted


def abort_run(conn: Connection, name: str, run: StoredRun) -> None:
    """Abort a run. A full run stays resumable, a dry run is erased, and any other is ended."""
    if run.options.dry_run:
        runs.erase(conn, run.id)
    elif run.options.kind != "full":
        runs.end(conn, run.id, aborted_summary(conn, name, run))
    else:
        runs.suspend(conn, run.id, aborted_summary(conn, name, run))


def refuse_if_running(conn: Connection, name: str, source_id: int) -> None:
    """Raise AlreadyRunning if a process or the workers are running this source."""
    for run in runs.unended(conn, source_id):
        if run.owner and run.owner.startswith(FLEET):
            raise AlreadyRunning(
                f"{name} is already running (run {run.id}, on the workers). "
                f"Let it end, or stop it: thresher cancel {shlex.quote(name)}"
            )
        if run.owner:
            machine, pid = leases.machine_and_pid(run.owner)
            where = f"run {run.id}, process {pid} on {machine}"
            raise AlreadyRunning(f"{name} is already running ({where}). Let it end, or stop it.")


def _seed_starts(
    conn: Connection, source: Source, options: Options, planner: Planner, plan: CrawlPlan
) -> None:
    """Plan a run's first jobs: its start pages, and the earlier pages that it must read again."""
    # Under a watermark each run asks for other URLs, so a replay takes the pages that are stored.
    if not (source.spec.watermark and options.kind == "replay"):
        for start in source.starts_at(watermark.current(conn, source)):
            plan.add(planner.first_job(*start))
    if options.kind == "replay":
        plan.jobs += _last_looks(conn, source)
    if source.spec.mode == "append" and options.kind == "full":
        for page in _recent_failures(conn, source):
            plan.add(planner.job_for(page))


def _last_looks(conn: Connection, source: Source) -> Iterator[NewJob]:
    """Yield the looks that the last full run took, so that a replay has the same evidence."""
    source_id = sources.lock(conn, source.name)
    others = ("limit", "url", "retry", "replay", "discover")
    ended = (run for run in runs.newest_first(conn, source_id, 10, but=others) if run.summary)
    last = next((run for run in ended if run.summary and run.summary.decision != "discarded"), None)
    for look in visits.looks(conn, last.id) if last else ():
        job, id = look.job, look.extraction_id
        new = NewJob(job.page, job.page_kind, job.request, meta=job.meta, context=job.context)
        is_usable = job.page_kind in source.extractor_versions
        if id and is_usable and (stored := visits.from_the_archive(conn, new, id)):
            yield stored


def _recent_failures(conn: Connection, source: Source) -> list[KnownPage]:
    """Return the pages that failed lately, since their entries may have left the feed by now."""
    source_id, since = sources.lock(conn, source.name), now(conn) - _RETRIED_SECONDS
    failed = [
        letter
        for letter in dead_letters.of_source(conn, source_id)
        if letter.letter.stage == "fetch"
        and letter.first_at > since
        and letter.page_kind in source.spec.pages
    ]
    pages = staging.pages_among(conn, source_id, {letter.page for letter in failed})
    return [
        pages[letter.page]._replace(page_kind=letter.page_kind, context=letter.context)
        for letter in failed
        if letter.page in pages
        and not source.spec.pages[letter.page_kind].paginate
        and not Context.decode(letter.context).join  # its listing may say something newer
    ]
