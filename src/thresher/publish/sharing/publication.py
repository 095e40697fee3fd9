"""Write a shared table's next publication, unseen until one small transaction shows it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from sqlalchemy import Connection

from thresher.model import events, jsontext
from thresher.model.table import Row, Table
from thresher.publish.merge import Step, differs
from thresher.publish.sharing import identities, near_matches
from thresher.publish.sharing.feeders import Feeder, Plan, agree, feeders_of
from thresher.publish.sharing.near_matches import load_unions
from thresher.publish.streams import batched, side_by_side
from thresher.store import sources
from thresher.store.database import Database
from thresher.store.outbox import journal
from thresher.store.published import changes, history, members, sharing, views
from thresher.store.published.history import Version
from thresher.store.published.members import Contribution
from thresher.store.published.sharing import Basis, SharedTable


def steps(
    plan: Plan, contributions: Iterable[Contribution], published: Iterator[Version]
) -> Iterator[Step]:
    """Both come in the order of the shared records. One step for each, even if nothing moves."""
    groups = groupby(contributions, attrgetter("group_id"))
    combined = (_combine(plan, list(group)) for _, group in groups)
    for old, new in side_by_side(published, combined, attrgetter("record_id")):
        if old is None or new is None:
            yield Step(old, new)
        elif _content(old) == _content(new):
            yield Step(None, None)
        else:
            yield Step(old, new._replace(change="updated" if _changed(plan, old, new) else None))


def _combine(plan: Plan, group: list[Contribution]) -> Version:
    """Its provenance lists, for each field, who gave the value and then who said otherwise."""
    versions = {one.source_id: one.version for one in group}
    ranked = [
        (feeder.name, versions[feeder.id]) for feeder in plan.feeders if feeder.id in versions
    ]
    rows = [(name, version, jsontext.loads(version.data)) for name, version in ranked]
    row: Row = {}
    said: dict[str, list[Row]] = {}
    stale = False
    for column in plan.table.columns:
        name = column.name
        row[name] = [] if column.many else None
        for source, version, theirs in rows:
            if (value := theirs.get(name)) in (None, "", []):
                continue
            origin = {"source": source, "url": version.url}
            if name not in said:
                row[name], said[name] = value, [origin]
                stale |= version.stale
            elif differs(row[name], value) and name not in plan.untracked:
                said[name].append(origin | {"value": value})
    return ranked[0][1]._replace(
        record_id=group[0].group_id,
        key=group[0].group_key,
        change="created",
        data=jsontext.dumps(row),
        stale=stale,
        provenance=jsontext.dumps(said),
    )


def _content(version: Version) -> tuple[object, ...]:
    return version.data, version.url, version.stale, version.provenance


def _changed(plan: Plan, old: Version, new: Version) -> bool:
    before, after = jsontext.loads(old.data), jsontext.loads(new.data)
    return any(differs(before.get(name), after[name]) for name in after.keys() - plan.untracked)


_KINDS = ("created", "updated", "removed")


def is_current(conn: Connection, shared: SharedTable) -> bool:
    return shared.searched and shared.basis == _basis(shared, feeders_of(conn, shared.name))


def load_schema(conn: Connection, shared: SharedTable) -> Plan:
    return agree(feeders_of(conn, shared.name), _shape(conn, shared))


def build(database: Database, held: SharedTable) -> tuple[Counter[str], list[str]]:
    """Returns what changed, and notes. A UsageError says how its feeders clash."""
    with database.read() as conn:
        plan = load_schema(conn, held)
    identities.follow(database, held, plan)
    with database.write() as conn:
        sharing.hold(conn, held)
        if held.decisions != held.basis.decisions:
            sharing.hold(conn, held, searched=False)
        unions = load_unions(conn, held.id)
        members.merge(conn, held.id, unions.into)
        searched = sharing.every_one(conn)[held.name].searched
    outcome = _publish(database, held, plan) if plan.table.columns else (Counter[str](), [])
    if not searched:
        near_matches.search(database, held, plan.is_text, unions)
    return outcome


def _basis(shared: SharedTable, feeders: list[Feeder]) -> Basis:
    return Basis({feeder.id: feeder.publication for feeder in feeders}, shared.decisions)


def _shape(conn: Connection, shared: SharedTable) -> Table:
    return history.tables_of(conn, shared.publication).get(shared.name) or Table(shared.name, ())


def _cause(conn: Connection, held: SharedTable, basis: Basis) -> changes.Publication | None:
    """The newest publication of a feeder that has come, moved or gone."""
    moved = {id for id, _ in held.basis.publications.items() ^ basis.publications.items()}
    newest = max(
        (
            (one.publication, one.source_id)
            for id in moved
            for one in sharing.declarations(conn, id)
        ),
        default=None,
    )
    return changes.publication(conn, newest[1], newest[0]) if newest else None


def _publish(database: Database, held: SharedTable, plan: Plan) -> tuple[Counter[str], list[str]]:
    basis = _basis(held, plan.feeders)
    with database.write() as conn:
        sharing.hold(conn, held)
        history.undo_unfinished(conn, held.id)
        cause = _cause(conn, held, basis)
        draft = sharing.begin(conn, held.id, plan.table, cause)
    counts = _write_versions(database, held, plan, draft)
    with database.write() as conn:
        # In the order in which `sharing.take` locks them.
        sources.lock(conn, held.name)
        sharing.hold(conn, held, basis=jsontext.dumps(basis))
        if not counts and _shape(conn, held) == plan.table:
            history.undo_unfinished(conn, held.id)
            return counts, []
        history.make_visible(conn, held.id, draft)
        changed = Counter({kind: counts[kind] for kind in _KINDS})
        if changed.total():
            data = {"publication": draft, **changed, "rollback": bool(cause and cause.undoes)}
            run_id = cause.run_id if cause else None
            journal.announce(conn, held.id, run_id, events.RECORDS_CHANGED, data)
        return +changed, _refresh_view(conn, held, plan)


def _write_versions(database: Database, held: SharedTable, plan: Plan, draft: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    tables = {feeder.id: feeder.table.name for feeder in plan.feeders}
    with database.read() as members_conn, database.read() as versions_conn:
        contributions = members.contributions(members_conn, held.id, tables)
        published = history.visible(versions_conn, held.id, held.name, held.publication)
        for batch in batched(steps(plan, contributions, published)):
            ended = [step.ended for step in batch if step.ended]
            begun = [step.begun for step in batch if step.begun]
            removed = {step.ended.record_id for step in batch if step.ended and not step.begun}
            with database.write() as conn:
                sharing.hold(conn, held)
                history.write(conn, held.id, held.name, draft, ended, begun, removed)
            counts.update([one.change or "quiet" for one in begun] + ["removed"] * len(removed))
    return counts


def _refresh_view(conn: Connection, held: SharedTable, plan: Plan) -> list[str]:
    """A feeder's own table that has the plain name gives it up, and becomes SOURCE_TABLE."""
    own = {held.name: plan.table}
    holder = None if held.publication else sharing.view_holder(conn, held.name)
    feeder = next((one for one in plan.feeders if (one.id, one.table.name) == holder), None)
    if feeder is None:
        return views.refresh(conn, held.id, held.name, own)
    sources.lock(conn, feeder.name)
    theirs = history.tables_of(conn, sources.by_id(conn, feeder.id).publication)
    others = {name: table for name, table in theirs.items() if name != feeder.table.name}
    views.hand_over(conn, held.name, held.id)
    return [
        *views.refresh(conn, feeder.id, feeder.name, others),
        *views.refresh(conn, held.id, held.name, own),
        *views.refresh(conn, feeder.id, feeder.name, theirs),
    ]
