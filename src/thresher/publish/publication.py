"""Write a run's result beside the clean tables, unseen until one small transaction shows it."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from sqlalchemy import Connection

from thresher.model import jsontext
from thresher.model.run import Run
from thresher.model.table import Row
from thresher.publish.merge import Merger, Step, differs
from thresher.source.source import Source
from thresher.store import history, runs, sources, views
from thresher.store.database import Database

# Short transactions let other runs commit in between, on a database with one writer.
_BATCH = 2_000
# Nothing renews the run's lease while the database sorts.
_LEASE_SECONDS = 300

OnChange = Callable[[Row], None]


@dataclass
class Draft:
    id: int
    counts: Counter[str] = field(default_factory=Counter)
    tables: dict[str, int] = field(default_factory=dict)


def write_draft(
    database: Database, source: Source, run: Run, *, complete: bool, on_change: OnChange | None
) -> Draft:
    """`complete` says that every page that can be reached from the start has a job in the run."""
    may_remove = source.spec.mode == "snapshot" and run.options.covers_the_site
    with database.write() as conn:
        runs.hold(conn, run, _LEASE_SECONDS)
        history.undo_unfinished(conn, run.source_id)
        stored = sources.find(conn, source.name)
        before = stored.publication if stored else 0
        earlier_tables = history.tables_of(conn, before)
        draft = Draft(history.begin(conn, run, list(source.tables.values())))
        history.adopt_pages(conn, run, draft.id, drop_unreached=may_remove and complete)
    for table in {**source.tables, **earlier_tables}:
        merger = Merger(
            source, table, may_remove=may_remove, is_replay=run.options.kind == "replay"
        )
        with database.read() as parts_conn, database.read() as versions_conn:
            steps = merger.steps(
                history.staged_parts(parts_conn, run, table),
                history.visible(versions_conn, run.source_id, table, before),
            )
            _write_steps(database, run, table, draft.id, filter(any, steps), on_change)
        draft.counts += merger.counts
        if table in source.tables:
            draft.tables[table] = merger.counts["rows"]
    return draft


def _write_steps(
    database: Database,
    run: Run,
    table: str,
    publication: int,
    steps: Iterator[Step],
    on_change: OnChange | None,
) -> None:
    while batch := list(islice(steps, _BATCH)):
        ended = [step.ended for step in batch if step.ended]
        begun = [step.begun for step in batch if step.begun]
        with database.write() as conn:
            runs.hold(conn, run, _LEASE_SECONDS)
            history.write(conn, run.source_id, table, publication, ended, begun)
        for step in batch:
            if on_change and (step.begun is None or step.begun.change):
                on_change(_change(table, step))


def _change(table: str, step: Step) -> Row:
    old: Row = jsontext.loads(step.ended.data) if step.ended else {}
    new: Row = jsontext.loads(step.begun.data) if step.begun else {}
    version = step.begun or step.ended
    assert version is not None
    pairs = {name: [old.get(name), new.get(name)] for name in new | old}
    key = jsontext.loads(version.key)
    return {
        "table": table,
        "key": key[0] if len(key) == 1 else key,
        "change": step.begun.change if step.begun else "removed",
        "fields": {name: pair for name, pair in pairs.items() if differs(*pair)},
    }


def make_visible(conn: Connection, source: Source, run: Run, draft: Draft) -> list[str]:
    """Returns notes for the summary."""
    history.make_visible(conn, run.source_id, draft.id)
    return views.refresh(conn, run.source_id, source.name, source.tables)
