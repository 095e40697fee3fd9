"""Carry out what a person decides of a run that has ended: publish, discard or roll it back."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import Connection

from thresher.archive.captures import Archive
from thresher.model.errors import ThresherError, UsageError
from thresher.model.limits import LARGEST_ID
from thresher.model.run import Run
from thresher.model.summary import Summary
from thresher.publish import publication, rollback, sharing
from thresher.publish.merge import CHANGES
from thresher.runtime.lifecycle import source_state
from thresher.runtime.lifecycle.finish import Preview, finish_run
from thresher.runtime.lifecycle.start import refuse_if_running
from thresher.runtime.lifecycle.summaries import aborted_summary
from thresher.source.load import load_stored
from thresher.source.source import Source
from thresher.store import runs, sources
from thresher.store.database import Database
from thresher.store.pages import held_runs, recrawl
from thresher.store.published import rollbacks

_DECISIONS_IN_WORDS = {
    "published": "has been published",
    "discarded": "was discarded",
    "superseded": "was superseded by a newer run",
    "rolled_back": "was rolled back",
}


def publish(database: Database, archive: Archive, run_id: int) -> Summary:
    """Publish a held run in spite of its checks, and return its summary."""
    with database.write() as conn:
        source_id, source, _, summary = _find_idle(conn, run_id)
        _require_held(summary)
        # In append mode, what waited only for a quarantine may have rows that this run lacks.
        earlier = runs.held(conn, source_id) if source.spec.mode == "append" else []
    first = [run.id for run in earlier if run.id < run_id and source_state.is_only_quarantined(run)]
    summary = [_publish(database, archive, id) for id in (*first, run_id)][-1]
    summary.notes += [f"Run {id}, which was held before it, is published too." for id in first]
    return summary


def _publish(database: Database, archive: Archive, run_id: int) -> Summary:
    with _take_run(database, run_id) as (source, run, overruled):
        _require_held(overruled)
        summary = None
        while summary is None:  # its review may first have gaps to mark
            summary = finish_run(database, archive, source, run, Preview(), overruled=overruled)
    return summary


def discard(database: Database, run_id: int) -> Summary:
    """Give up a held run for good, and return its summary."""
    with database.write() as conn:
        source, stored = _find(conn, run_id)
        summary = aborted_summary(conn, source.name, stored)
        _require_held(summary)
        if stored.owner:
            raise UsageError(f"run {run_id} is being published.")
        summary.held, summary.decision = False, "discarded"
        runs.amend(conn, run_id, summary)
        held_runs.revert_pages(conn, source.id, run_id)
    return summary


def roll_back(
    database: Database, run_id: int, *, and_later: bool
) -> tuple[Summary, dict[str, int]]:
    """Undo a published run, and quarantine its source. `and_later` undoes the later runs too.

    Return the run's summary, and how many records the rollback created, updated and removed.
    """
    with _take_run(database, run_id) as (source, run, summary):
        with database.read() as conn:
            undone = rollbacks.active_since_run(conn, run.source_id, run_id)
            if not (summary.published and undone):
                raise UsageError(
                    f"run {run_id} {_state_in_words(summary)}, so there is nothing to undo."
                )
            newer = (later for later in undone[:-1] if rollbacks.has_changes(conn, later.id))
            if not and_later and (obstacle := next(newer, None)):
                raise UsageError(
                    f"{source.name} has changed since. Roll back run {obstacle.run_id} first, "
                    "or add --and-later to undo the later runs too."
                )
        draft = rollback.write_draft(database, source, run, undone[-1].id)
        with database.write() as conn:
            runs.renew_lease(conn, run)
            notes = publication.make_visible(conn, source, run, draft, rollback=True)
            for undone_publication in undone:
                summary = _mark_rolled_back(conn, run.source_id, undone_publication.run_id)
            source_state.set_quarantine(conn, run.source_id, f"run {run_id} was rolled back")
    summary.notes = notes
    summary.notes += sharing.refresh(database, run.source_id)
    return summary, {name: draft.counts[name] for name in CHANGES}


def _mark_rolled_back(conn: Connection, source_id: int, run_id: int) -> Summary:
    stored = runs.find(conn, run_id)
    assert stored and stored.summary
    stored.summary.published, stored.summary.decision = False, "rolled_back"
    runs.amend(conn, run_id, stored.summary)
    recrawl.make_due(conn, source_id, run_id)
    return stored.summary


@contextmanager
def _take_run(database: Database, run_id: int) -> Iterator[tuple[Source, Run, Summary]]:
    """Own a run that has ended for the length of the block."""
    with database.write() as conn:
        source_id, source, stored, summary = _find_idle(conn, run_id)
        run = runs.take(conn, source_id, stored)
    try:
        yield source, run, summary
    finally:
        with suppress(ThresherError), database.write() as conn:
            runs.release(conn, run)


def _find_idle(conn: Connection, run_id: int) -> tuple[int, Source, runs.StoredRun, Summary]:
    """Return an idle source's id, its definition as that run had it, the run and its summary."""
    found, stored = _find(conn, run_id)
    refuse_if_running(conn, found.name, found.id)
    source = load_stored(found.name, *sources.revision(conn, stored.revision))
    return found.id, source, stored, aborted_summary(conn, found.name, stored)


def _find(conn: Connection, run_id: int) -> tuple[sources.StoredSource, runs.StoredRun]:
    """Return a run and its source, under the source's lock so that two decisions never cross."""
    source_id = runs.source_of(conn, run_id) if 0 < run_id <= LARGEST_ID else None
    if source_id is not None:
        source = sources.by_id(conn, source_id)
        sources.lock(conn, source.name)
        if (stored := runs.find(conn, run_id)) and not stored.options.dry_run:
            return source, stored
    raise UsageError(f"there is no run {run_id}. List them: thresher runs SOURCE")


def _require_held(summary: Summary) -> None:
    if not summary.held:
        raise UsageError(
            f"run {summary.run} is not held: it {_state_in_words(summary)}. "
            f"See: thresher runs {summary.source}"
        )


def _state_in_words(summary: Summary) -> str:
    if summary.decision or summary.published:
        return _DECISIONS_IN_WORDS[summary.decision or "published"]
    return "is held" if summary.held else "failed or did not end"
