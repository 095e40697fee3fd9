"""Undo a publication with a new one, so that the history still tells what readers were shown."""

from collections.abc import Iterator

from thresher.model import jsontext
from thresher.model.errors import UsageError
from thresher.model.run import Run
from thresher.model.table import FILES
from thresher.publish.changes import untracked_in
from thresher.publish.merge import MergeStep, differs
from thresher.publish.publication import Draft, write_steps
from thresher.publish.streams import side_by_side
from thresher.source.source import Source
from thresher.store import runs, sources
from thresher.store.database import Database
from thresher.store.published import doubts, history, rollbacks
from thresher.store.published.history import Version


def write_draft(database: Database, source: Source, run: Run, undone: int) -> Draft:
    """Write a draft that restores the tables as they were before the publication `undone`."""
    with database.write() as conn:
        runs.renew_lease(conn, run)
        history.undo_unfinished(conn, run.source_id)
        target = rollbacks.previous_publication(conn, run.source_id, undone)
        if rollbacks.was_pruned(conn, run.source_id, target):
            raise UsageError(
                f"gc has dropped the pages from before run {run.id}, so it cannot be undone. "
                "The rows of then are still there: thresher export --as-of TIME"
            )
        replaced = history.tables_of(conn, sources.by_id(conn, run.source_id).publication)
        shapes = history.tables_of(conn, target) if target else replaced
        draft = Draft(history.begin(conn, run.source_id, run.id, shapes.values()), shapes)
        watermark, baseline = history.watermark_of(conn, target), history.baseline_of(conn, target)
        history.annotate(conn, draft.id, undoes=undone, watermark=watermark, baseline=baseline)
        rollbacks.restore_pages(conn, run.source_id, target, draft.id)
        doubts.copy(conn, target, draft.id)

    def count(step: MergeStep) -> None:
        draft.counts[step.outcome] += 1

    for name in shapes | replaced:
        untracked = untracked_in(source, name)
        with database.read() as current_conn, database.read() as earlier_conn:
            current = history.visible(current_conn, run.source_id, name, draft.id - 1)
            earlier = history.visible(earlier_conn, run.source_id, name, target)
            steps = _steps(current, earlier, untracked)
            write_steps(database, run, name, draft.id, steps, None if name == FILES.name else count)
    return draft


def _steps(
    current: Iterator[Version], earlier: Iterator[Version], untracked: set[str]
) -> Iterator[MergeStep]:
    for now, then in side_by_side(current, earlier):
        if now is None or then is None:
            yield MergeStep(now, then and then._replace(change="created"))
        elif now._replace(since=then.since, change=then.change) != then:
            old, new = jsontext.loads(now.data), jsontext.loads(then.data)
            names = (old.keys() | new.keys()) - untracked
            is_change = any(differs(old.get(name), new.get(name)) for name in names)
            yield MergeStep(now, then._replace(change="updated" if is_change else None))
