"""Guard the rows of a source in append mode, where a row may be on the site for one run only."""

from collections.abc import Iterator

from thresher.model.coverage import Coverage
from thresher.model.job import HELD
from thresher.publish.coverage.follow_ups import FollowUps
from thresher.publish.coverage.lists import Lists
from thresher.publish.coverage.losses import Losses
from thresher.publish.coverage.run_view import RunView
from thresher.store import runs, sources
from thresher.store.pages import visits
from thresher.store.runs import StoredRun

_FEWEST_ROWS = 5  # a shorter list may well be all that there is


def take_held_pages(view: RunView, follow_ups: FollowUps, coverage: Coverage) -> None:
    """Read again what held runs captured, for the rows that have left their pages since.

    If a run is held for its values, that waits until the source is mended or a person decides.
    """
    conn, run, source = view.conn, view.run, view.source
    supersedes = run.options.covers_the_site or run.options.kind == "discover"
    if source.spec.mode != "append" or source.spec.watermark or not supersedes:
        return
    if not sources.by_id(conn, run.source_id).quarantine:
        for held in runs.held(conn, run.source_id):
            if held.id < run.id:
                _take_pages_of(held, view, follow_ups)
    coverage.fills |= {
        look.job.id for look in follow_ups.looks.values() if look.job.meta.look >= HELD
    }


def _take_pages_of(held: StoredRun, view: RunView, follow_ups: FollowUps) -> None:
    """Add a look that reads the held run's capture, for each listing that has changed since."""
    doubts_values = any(hold.doubts_values for hold in held.checks)
    for then in list(visits.of_kinds(view.conn, held.id, view.source.list_kinds)):
        now, id = view.visit_of(then.job), then.extraction_id
        if not (now and id) or id == now.extraction_id or then.verdict == "redirect":
            continue
        is_mended = view.reading(id).version != view.source.extractor_versions[then.job.page_kind]
        look = view.planner.look_at(now.job, HELD + held.id, now.job)
        if (is_mended or not doubts_values) and (
            job := visits.from_the_archive(view.conn, look, id)
        ):
            follow_ups.add_job(job)


def notes(view: RunView, lists: Lists, losses: Losses) -> Iterator[str]:
    """Yield a note if a list shares no row with the last run, so that some may have been missed."""
    spec = view.source.spec
    for visit in losses.owners() if spec.mode == "append" and not spec.watermark else ():
        paged = lists.list_of(visit)
        if visit.gap or not view.is_listing(visit) or (paged and lists.position(visit)):
            continue
        had = {item for old in losses.old_pages(visit) for item in view.items_of(old.published)}
        pages = lists.items_by_page(paged.pages) if paged else [view.items(visit)]
        if _FEWEST_ROWS <= len(had) <= len(pages[0]) and all(map(had.isdisjoint, pages)):
            yield (
                f"{visit.url} shares no row with the last run, so rows may have come and gone "
                "in between. Run the source more often, or page further back."
            )
            return
