"""Feeders' records in, versions of the shared records out."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import attrgetter

from thresher.model import jsontext
from thresher.model.table import Row
from thresher.publish.merge import Step, differs
from thresher.publish.sharing.plan import Plan
from thresher.publish.streams import side_by_side
from thresher.store.published.history import Version
from thresher.store.published.members import Contribution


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
