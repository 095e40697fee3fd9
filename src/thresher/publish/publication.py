"""Write a run's result as a draft beside the clean tables, which one small transaction shows."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from heapq import merge
from operator import attrgetter

from sqlalchemy import Connection

from thresher.archive.captures import Archive
from thresher.model import events, jsontext
from thresher.model.coverage import Coverage
from thresher.model.errors import UsageError
from thresher.model.ids import digest, key_of, record_id
from thresher.model.run import Options, Run
from thresher.model.table import FILES, Row, Table
from thresher.publish import watermark
from thresher.publish.changes import change_of, untracked_in
from thresher.publish.comparison.archived_pages import ArchivedPages
from thresher.publish.comparison.compare import Comparison
from thresher.publish.merge import (
    CHANGES,
    Merger,
    MergeStep,
    NearDuplicateMarker,
    may_remove,
    save_steps,
)
from thresher.publish.orphan_rows import OrphanRows
from thresher.publish.streams import batched
from thresher.publish.suspects import SuspectDecisions, TableSuspects
from thresher.publish.table_stats import TableStats
from thresher.publish.withholding import Withholder, withheld_parts
from thresher.source.bases import inherited_tables
from thresher.source.source import Source
from thresher.store import runs, sources
from thresher.store.database import Database, batches
from thresher.store.disk_collections import disk_dict
from thresher.store.outbox import producer
from thresher.store.postgres import statistics
from thresher.store.published import doubts, history, views
from thresher.store.sources import StoredSource

# Nothing renews the run's lease while the database sorts.
_LEASE_SECONDS = 300

OnChange = Callable[[Row], None]


@dataclass
class Draft:
    """A publication that readers do not see yet, with what was counted as it was written."""

    id: int
    shapes: dict[str, Table]
    counts: Counter[str] = field(default_factory=Counter)
    tables: dict[str, int] = field(default_factory=dict)  # how many rows each has
    stats: dict[str, TableStats] = field(default_factory=dict)
    suspects: dict[str, TableSuspects] = field(default_factory=dict)


def check_keys(conn: Connection, source: Source, options: Options) -> None:
    """Raise UsageError if an edited `key` would lose published records that this run must keep."""
    stored = sources.find(conn, source.name)
    earlier = history.tables_of(conn, stored.publication if stored else 0)
    for name, table in source.tables.items():
        had = {column.name for column in earlier.get(name, table).columns}
        if (new := sorted(set(table.key) - had)) and not may_remove(source, options):
            raise UsageError(
                f'the key of "{name}" now has "{new[0]}", which its published records lack. '
                f"Set `key: [{', '.join(earlier[name].key)}]` for one replay, then change it."
            )
        if stored and earlier.get(name, table).key != table.key and not may_remove(source, options):
            _refuse_a_coarser_key(conn, stored, table)


def _refuse_a_coarser_key(conn: Connection, stored: StoredSource, table: Table) -> None:
    rows = history.visible(conn, stored.id, table.name, stored.publication)
    keys = Counter(digest(_key_in(table, old)) for old in rows)
    if lost := keys.total() - len(keys):
        raise UsageError(
            f'under its new key, {lost:,} published records of "{table.name}" would be lost in '
            "others. Choose a key that tells them apart, or give the table a new name."
        )


def _key_in(table: Table, version: history.Version) -> str:
    row = jsontext.loads(version.data)
    return key_of([row.get(name) for name in table.key])


class DraftWriter:
    """Writes what a run would publish. With no `decisions`, values are not compared."""

    def __init__(
        self,
        database: Database,
        archive: Archive,
        source: Source,
        run: Run,
        decisions: SuspectDecisions | None,
    ) -> None:
        self._database, self._archive, self._source = database, archive, source
        self._run, self._decisions = run, decisions
        self._orphans = OrphanRows(source)

    def write(self, coverage: Coverage, on_change: OnChange | None) -> Draft:
        """Merge every table into a new draft, and call `on_change` with each change."""
        database, source, run = self._database, self._source, self._run
        removes = may_remove(source, run.options)
        with database.write() as conn:
            runs.renew_lease(conn, run, _LEASE_SECONDS)
            history.undo_unfinished(conn, run.source_id)
            before = sources.by_id(conn, run.source_id).publication
            earlier = history.tables_of(conn, before)
            every_table = source.published_tables | earlier | source.published_tables
            # A table that the source no longer fills stays, unless this run may empty it.
            shapes = source.published_tables if removes else every_table
            draft = Draft(history.begin(conn, run.source_id, run.id, shapes.values()), shapes)
            appends = source.spec.mode == "append"
            doubts.save(conn, run.source_id, draft.id, coverage.doubted)
            history.adopt_pages(
                conn, run, draft.id, coverage, appends=appends, listings=source.list_kinds
            )
            doubts.carry_over(conn, run, before, draft.id)
            mark = history.watermark_of(conn, before)
        statistics.refresh_for_draft(database, run.id)
        for name, table in every_table.items():
            if not removes and earlier.get(name, table).key != table.key:
                _change_key(database, run, table, before, draft.id)
            is_comparable = name in source.tables and name in earlier
            merger = self._merge(table, draft, on_change, compares=is_comparable)
            if table.name != FILES.name:
                draft.counts += merger.counts
                draft.stats[name] = merger.stats
            if name in shapes:
                draft.tables[name.lstrip("_")] = merger.counts["rows"]
        for some in batches(coverage.removals.items()):
            with database.write() as conn:
                runs.renew_lease(conn, run, _LEASE_SECONDS)
                removals = [(*record, why) for record, why in some]
                doubts.explain_removals(conn, run.source_id, draft.id, removals)
        if source.spec.watermark:
            if coverage.moves_the_watermark:
                with database.read() as conn:
                    mark = watermark.reached(conn, source, run, draft.id)
            with database.write() as conn:
                history.annotate(conn, draft.id, watermark=mark)
        return draft

    def _merge(
        self, table: Table, draft: Draft, on_change: OnChange | None, *, compares: bool
    ) -> Merger:
        """Write one table's versions. If it `compares`, suspect values are withheld."""
        database, source, run = self._database, self._source, self._run
        untracked, limit = untracked_in(source, table.name), source.spec.checks.max_suspect

        def show(step: MergeStep) -> None:
            if on_change:
                on_change(change_of(table, step.ended, step.begun, untracked))

        write = partial(write_steps, database, run, table.name, draft.id, on_step=show)
        with database.read() as parts_conn, database.read() as versions_conn:
            parts = partial(history.staged_parts, parts_conn, run, table.name, draft.id)
            # Each read is one snapshot, so it never meets the versions that are written meanwhile.
            published = partial(history.visible, versions_conn, run.source_id, table.name, draft.id)
            fields = source.fields_in(table.name).items()
            marked = [name for name, rule in fields if rule.near_duplicate_of]
            marker = NearDuplicateMarker(marked, parts, published)
            merger = Merger(source, table, run.options, marker)
            decisions = self._decisions if source.spec.mode == "append" else None
            withheld = withheld_parts(table.name, decisions) if decisions else ()
            staged = merge(parts(), withheld, key=attrgetter("record_id")) if withheld else parts()
            steps: Iterator[MergeStep] = filter(any, merger.steps(staged, published()))
            steps = self._orphans.left_out(table.name, steps, merger.counts)
            if not (compares and self._decisions) or limit is None:
                write(steps)
                return merger
            keep_alive = runs.lease_renewer(database, run, _LEASE_SECONDS)
            pages = ArchivedPages(
                parts_conn, self._archive, source, run.source_id, draft.id, keep_alive
            )
            with disk_dict(MergeStep) as waiting:
                withholder = Withholder(table, waiting, pages, self._decisions, keep_alive)
                write(withholder.set_aside(steps))
                comparison = Comparison(source, table, pages, merger.stats, self._decisions.known)
                withholder.judge(comparison, merger.stats, limit)
                write(withholder.release(merger.counts))
            self._orphans.add(parts_conn, table.name, withholder.unpublished)
        draft.suspects[table.name] = withholder.suspects
        return merger


def _change_key(database: Database, run: Run, table: Table, before: int, draft: int) -> None:
    """Move each published record to the id that the table's new key gives it."""

    def rekeyed(old: history.Version) -> MergeStep:
        key = _key_in(table, old)
        return MergeStep(old, old._replace(record_id=record_id(key), key=key, change=None))

    with database.read() as conn:
        steps = map(rekeyed, history.visible(conn, run.source_id, table.name, before))
        write_steps(database, run, table.name, draft, steps)


def write_steps(
    database: Database,
    run: Run,
    table: str,
    publication: int,
    steps: Iterator[MergeStep],
    on_step: Callable[[MergeStep], None] | None = None,
) -> None:
    """Write a draft's steps in short transactions, and call `on_step` with each change."""
    for batch in batched(steps):
        with database.write() as conn:
            runs.renew_lease(conn, run, _LEASE_SECONDS)
            save_steps(conn, run.source_id, table, publication, batch)
        for step in batch:
            if on_step and (step.begun is None or step.begun.change):
                on_step(step)


def make_visible(
    conn: Connection, source: Source, run: Run, draft: Draft, *, rollback: bool = False
) -> list[str]:
    """Show a draft to readers, announce its changes and refresh the SQL views. Return notes."""
    history.make_visible(conn, run.source_id, draft.id)
    counts = {change: draft.counts[change] for change in CHANGES}
    if any(counts.values()):
        data = {"publication": draft.id, **counts, "rollback": rollback}
        producer.emit(conn, run.source_id, run.id, events.RECORDS_CHANGED, data)
    return views.refresh(
        conn, run.source_id, source.name, draft.shapes, inherited_tables(source.bases)
    )
