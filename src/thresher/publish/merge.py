"""Parts and published versions in, new versions out, whatever order the pages came in."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from thresher.model import jsontext
from thresher.model.table import Row
from thresher.source.source import Source
from thresher.store.history import StagedPart, Version

_RIVALS_KEPT = 5
_record_id = attrgetter("record_id")


class Step(NamedTuple):
    """What becomes of one record. Both are None where its version stands."""

    ended: Version | None
    begun: Version | None


class Merger:
    def __init__(self, source: Source, table: str, *, may_remove: bool, is_replay: bool) -> None:
        self._versions = source.extractor_versions
        self._newest_wins = source.spec.mode == "append"
        self._may_remove, self._is_replay = may_remove, is_replay
        columns = source.tables[table].columns if table in source.tables else ()
        untracked = {name for name, rule in source.fields_in(table).items() if not rule.track}
        self._tracked = [column.name for column in columns if column.name not in untracked]
        self.counts: Counter[str] = Counter()

    def steps(self, parts: Iterable[StagedPart], published: Iterable[Version]) -> Iterator[Step]:
        """Both come in the order of their records."""
        versions = iter(published)
        old = next(versions, None)
        for record_id, group in groupby(parts, _record_id):
            while old and old.record_id < record_id:
                yield self._without_parts(old)
                old = next(versions, None)
            if old and old.record_id == record_id:
                yield self._with_parts(list(group), old)
                old = next(versions, None)
            else:
                yield self._with_parts(list(group), None)
        for rest in (old,) if old else ():
            yield self._without_parts(rest)
        yield from map(self._without_parts, versions)

    def _without_parts(self, old: Version) -> Step:
        if self._may_remove:
            self.counts["removed"] += 1
            return Step(old, None)
        self.counts.update(("kept", "rows"))
        return Step(None, None)

    def _with_parts(self, parts: Sequence[StagedPart], old: Version | None) -> Step:
        usable = [part for part in parts if self._is_usable(part)]
        if not usable:
            return self._keep_as_stale(old)
        winner, *others = sorted(usable, key=self._rank)
        data = winner.data or ""
        peers = [one for one in others if self._freshness(one) == self._freshness(winner)]
        rivals = self._rivals(data, peers)
        change = None if old else "created"
        if old and old.data != data and self._differences(old.data, data):
            change = "updated"
        seen = sum(part.in_run for part in usable)
        self.counts[change or ("unchanged" if seen else "kept")] += 1
        self.counts["duplicate"] += max(seen - 1, 0)
        self.counts["conflicts"] += rivals is not None
        self.counts["rows"] += 1
        if old and not change:
            same = old.data == data or jsontext.loads(old.data) == jsontext.loads(data)
            if same and (old.url, old.provenance, old.stale) == (winner.url, rivals, False):
                return Step(None, None)
        origin = (winner.url, winner.fetched_at, winner.extraction_id)
        return Step(
            old, Version(winner.record_id, 0, change, winner.key, data, *origin, False, rivals)
        )

    def _is_usable(self, part: StagedPart) -> bool:
        """Other parts only show that the record has not gone."""
        is_current = part.version == self._versions.get(part.page_kind)
        return part.data is not None and not part.superseded and (is_current or part.in_run)

    def _keep_as_stale(self, old: Version | None) -> Step:
        if old is None:
            return Step(None, None)
        self.counts.update(("kept", "rows"))
        return Step(None, None) if old.stale else Step(old, old._replace(change=None, stale=True))

    def _rank(self, part: StagedPart) -> tuple[Any, ...]:
        return -self._freshness(part), part.url, part.page_kind, part.number, part.data

    def _freshness(self, part: StagedPart) -> float:
        """In append mode a page stays after the site drops it, and must not outvote a live one."""
        if not self._newest_wins:
            return 0
        return math.inf if part.in_run and not self._is_replay else part.seen_run or 0

    def _rivals(self, data: str, others: Sequence[StagedPart]) -> str | None:
        """By field, what the losing rows said instead."""
        said: dict[str, list[Row]] = {}
        for other in others:
            if other.data != data:
                for name, value in self._differences(data, other.data or "").items():
                    said.setdefault(name, []).append({"url": other.url, "value": value})
        kept = {name: values[:_RIVALS_KEPT] for name, values in said.items()}
        return jsontext.dumps(kept) if kept else None

    def _differences(self, before: str, after: str) -> Row:
        old, new = jsontext.loads(before), jsontext.loads(after)
        return {
            name: new.get(name) for name in self._tracked if differs(old.get(name), new.get(name))
        }


def differs(old: Any, new: Any) -> bool:
    """Typed values are compared, so 12.5 is 12.500. A new, empty column is no change."""
    if old in (None, []) and new in (None, []):
        return False
    return bool(old != new or isinstance(old, bool) != isinstance(new, bool))
