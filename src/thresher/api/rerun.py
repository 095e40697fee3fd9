"""Do jobs of an ended run again, as a new run that passes the checks before it publishes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from thresher.api import lookup
from thresher.api.running import PageAgain, run_again
from thresher.home import Home
from thresher.model.errors import ThresherError
from thresher.model.summary import Summary
from thresher.queries import flows
from thresher.source.source import Source
from thresher.store import rows
from thresher.store.pages import staging
from thresher.store.pages.staging import KnownPage
from thresher.store.queue import reruns

OUTDATED = "rests on values from an earlier fetch, which are not those that are published"


class RerunResult(NamedTuple):
    """The run that did some jobs again, and how many of them it had to leave out."""

    summary: Summary
    left_out: int  # outdated, or of a page that the source no longer takes

    @property
    def is_whole(self) -> bool:
        """True if every job was done again, and none failed."""
        return self.summary.status == "ok" and not self.left_out

    @property
    def description(self) -> str:
        """Its counts, as a sentence."""
        counts = vars(self.summary.pages) | {"left_out": self.left_out}
        pages = ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in counts.items() if n)
        rejected = self.summary.records.rejected
        return f"Pages: {pages}." + (f" Rejected rows: {rejected:,}." if rejected else "")


def job(home: Home, source: Source, id: int) -> RerunResult:
    """Do one job again, in a new run."""
    with lookup.stored(source, home.folder) as (database, found), database.read() as conn:
        pages = _pages(conn, source, found.id, reruns.by_id(conn, id))
    return _run(home, source, pages)


def flow(home: Home, source: Source, flow: int) -> RerunResult:
    """Do again a flow's jobs that died or were never done, or its first job if there are none."""
    with lookup.stored(source, home.folder) as (database, found), database.read() as conn:
        chosen = list(flows.undone(conn, flow)) or reruns.by_id(conn, flow)
        pages = _pages(conn, source, found.id, chosen)
    return _run(home, source, pages)


def _pages(
    conn: Connection, source: Source, source_id: int, chosen: Sequence[Any]
) -> list[PageAgain | None]:
    known = staging.pages_among(conn, source_id, {job.page for job in chosen})
    return [
        None if reruns.is_outdated(conn, source_id, job) else _to_rerun(source, job, known)
        for job in chosen
    ]


def _to_rerun(source: Source, job: Any, known: dict[bytes, KnownPage]) -> PageAgain | None:
    is_kind_kept = job.page_kind in source.extractor_versions
    kind = job.page_kind if is_kind_kept else source.kind_for(job.url)
    if kind is None or not source.scope.admits(job.url) or source.denies(job.url):
        return None
    capture = known[job.page].capture if job.page in known else None
    only_read = reruns.is_archive_only(job) and capture and capture.record
    page = KnownPage(job.page, rows.to_request(job), kind, job.depth, context=job.context or "")
    return page, "scrape" if only_read else None


def _run(home: Home, source: Source, pages: list[PageAgain | None]) -> RerunResult:
    if not (chosen := list(filter(None, pages))):
        raise ThresherError(
            f"Nothing was tried. The job is pruned, is no longer the source's, or {OUTDATED}."
        )
    return RerunResult(run_again(home, source, chosen), len(pages) - len(chosen))
