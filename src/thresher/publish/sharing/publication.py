"""Combine the feeders' records into a shared table's next publication, and show it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from sqlalchemy import Connection

from thresher.model import events, jsontext
from thresher.model.table import Row, Table
from thresher.publish.merge import CHANGES, MergeStep, differs, rows_differ, save_steps
from thresher.publish.sharing import identities, near_matches
from thresher.publish.sharing.feeders import Feeder, SharedSchema, feeders_of, merge_schemas
from thresher.publish.sharing.near_matches import load_unions
from thresher.publish.streams import batched, side_by_side
from thresher.store import sources
from thresher.store.database import Database
from thresher.store.outbox import producer
from thresher.store.published import changes, history, members, sharing, views
from thresher.store.published.history import Version
from thresher.store.published.members import Contribution
from thresher.store.published.sharing import Basis, SharedTable


def is_current(conn: Connection, shared: SharedTable) -> bool:
    """Return True if the table reflects every feeder's publication, and every decision."""
    return shared.searched and shared.basis == _basis(shared, feeders_of(conn, shared.name))


def load_schema(conn: Connection, shared: SharedTable) -> SharedSchema:
    """Return the schema that a table's feeders agree on, or raise UsageError if they clash."""
    return merge_schemas(feeders_of(conn, shared.name), _shape(conn, shared))


def build(database: Database, leased: SharedTable) -> tuple[Counter[str], list[str]]:
    """Publish a leased table anew, and search it for near matches. Return the counts and notes."""
    with database.read() as conn:
        schema = load_schema(conn, leased)
    identities.update_members(database, leased, schema)
    with database.write() as conn:
        sharing.renew_lease(conn, leased)
        if leased.decisions != leased.basis.decisions:
            sharing.renew_lease(conn, leased, searched=False)
        unions = load_unions(conn, leased.id)
        members.merge_identities(conn, leased.id, unions.into)
        searched = sharing.tables_by_name(conn)[leased.name].searched
    outcome = _publish(database, leased, schema) if schema.table.columns else (Counter[str](), [])
    if not searched:
        near_matches.search(database, leased, schema.is_text, unions)
    return outcome


def _basis(shared: SharedTable, feeders: list[Feeder]) -> Basis:
    return Basis({feeder.id: feeder.publication for feeder in feeders}, shared.decisions)


def _shape(conn: Connection, shared: SharedTable) -> Table:
    return history.tables_of(conn, shared.publication).get(shared.name) or Table(shared.name, ())


def _causing_publication(
    conn: Connection, leased: SharedTable, basis: Basis
) -> changes.Publication | None:
    """Return the newest publication of a feeder that has come, moved or gone."""
    moved = {id for id, _ in leased.basis.publications.items() ^ basis.publications.items()}
    declared = (found for id in moved for found in sharing.declarations(conn, id))
    newest = max(declared, key=attrgetter("publication"), default=None)
    return changes.publication(conn, newest.source_id, newest.publication) if newest else None


def _publish(
    database: Database, leased: SharedTable, schema: SharedSchema
) -> tuple[Counter[str], list[str]]:
    basis = _basis(leased, schema.feeders)
    with database.write() as conn:
        sharing.renew_lease(conn, leased)
        history.undo_unfinished(conn, leased.id)
        cause = _causing_publication(conn, leased, basis)
        # It is in the name of the feeder's run that caused it, if one did.
        run_id, undoes = (cause.run_id, cause.undoes) if cause else (None, None)
        draft = history.begin(conn, leased.id, run_id or 0, [schema.table], undoes=undoes)
    counts = _write_versions(database, leased, schema, draft)
    with database.write() as conn:
        # In the order in which `sharing.take` locks them.
        sources.lock(conn, leased.name)
        sharing.renew_lease(conn, leased, basis=jsontext.dumps(basis))
        if not counts and _shape(conn, leased) == schema.table:
            history.undo_unfinished(conn, leased.id)
            return counts, []
        history.make_visible(conn, leased.id, draft)
        changed = Counter({kind: counts[kind] for kind in CHANGES})
        if changed.total():
            data = {"publication": draft, **changed, "rollback": bool(undoes)}
            producer.emit(conn, leased.id, run_id, events.RECORDS_CHANGED, data)
        return +changed, _refresh_view(conn, leased, schema)


def _write_versions(
    database: Database, leased: SharedTable, schema: SharedSchema, draft: int
) -> Counter[str]:
    counts: Counter[str] = Counter()
    tables = {feeder.id: feeder.table.name for feeder in schema.feeders}
    with database.read() as members_conn, database.read() as versions_conn:
        contributions = members.contributions(members_conn, leased.id, tables)
        published = history.visible(versions_conn, leased.id, leased.name, leased.publication)
        for batch in batched(_combine_all(schema, contributions, published)):
            with database.write() as conn:
                sharing.renew_lease(conn, leased)
                save_steps(conn, leased.id, leased.name, draft, batch)
            counts.update(step.outcome for step in batch if any(step))
    return counts


def _refresh_view(conn: Connection, leased: SharedTable, schema: SharedSchema) -> list[str]:
    """Refresh the table's SQL view. A feeder's view with that name becomes SOURCE_TABLE."""
    own = {leased.name: schema.table}
    holder = None if leased.publication else sharing.view_holder(conn, leased.name)
    by_table = {(feeder.id, feeder.table.name): feeder for feeder in schema.feeders}
    feeder = by_table.get(holder) if holder else None
    if feeder is None:
        return views.refresh(conn, leased.id, leased.name, own)
    sources.lock(conn, feeder.name)
    theirs = history.tables_of(conn, sources.by_id(conn, feeder.id).publication)
    others = {name: table for name, table in theirs.items() if name != feeder.table.name}
    views.transfer(conn, leased.name, leased.id)
    return [
        *views.refresh(conn, feeder.id, feeder.name, others),
        *views.refresh(conn, leased.id, leased.name, own),
        *views.refresh(conn, feeder.id, feeder.name, theirs),
    ]


def _combine_all(
    schema: SharedSchema, contributions: Iterable[Contribution], published: Iterator[Version]
) -> Iterator[MergeStep]:
    """Yield a step for each shared record, changed or not. Both inputs are sorted by its id."""
    tracked = {column.name for column in schema.table.columns} - schema.untracked
    groups = groupby(contributions, attrgetter("group_id"))
    combined = (_combine(schema, list(group)) for _, group in groups)
    for old, new in side_by_side(published, combined):
        if old is None or new is None:
            yield MergeStep(old, new)
        elif _content(old) == _content(new):
            yield MergeStep(None, None)
        else:
            is_changed = rows_differ(old.data, new.data, tracked)
            yield MergeStep(old, new._replace(change="updated" if is_changed else None))


def _combine(schema: SharedSchema, group: list[Contribution]) -> Version:
    """Make one version from its feeders' records, each field from the first that has it.

    Its provenance lists, for each field, who gave the value and then who said otherwise.
    """
    versions = {contribution.source_id: contribution.version for contribution in group}
    ranked = [
        (feeder.name, versions[feeder.id]) for feeder in schema.feeders if feeder.id in versions
    ]
    rows = [(name, version, jsontext.loads(version.data)) for name, version in ranked]
    row: Row = {}
    origins: dict[str, list[Row]] = {}
    stale = False
    for column in schema.table.columns:
        name = column.name
        row[name] = [] if column.many else None
        for source, version, theirs in rows:
            if (value := theirs.get(name)) in (None, "", []):
                continue
            origin = {"source": source, "url": version.url}
            if name not in origins:
                row[name], origins[name] = value, [origin]
                stale |= version.stale
            elif differs(row[name], value) and name not in schema.untracked:
                origins[name].append(origin | {"value": value})
    return ranked[0][1]._replace(
        record_id=group[0].group_id,
        key=group[0].group_key,
        change="created",
        data=jsontext.dumps(row),
        stale=stale,
        provenance=jsontext.dumps(origins),
    )


def _content(version: Version) -> tuple[object, ...]:
    return version.data, version.url, version.stale, version.provenance
