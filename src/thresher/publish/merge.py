"""Merge a table's parts with its published versions, in whatever order the pages came."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import Connection

from thresher.model import jsontext
from thresher.model.coverage import Cause
from thresher.model.ids import key_of
from thresher.model.run import Options
from thresher.model.sketch import NearDuplicates
from thresher.model.table import SKETCH, Row, Table
from thresher.publish.streams import side_by_side
from thresher.publish.table_stats import TableStats
from thresher.source.source import Source
from thresher.store.published import history
from thresher.store.published.history import StagedPart, Version

_CONFLICTS_KEPT = 5
_PLACEMENT_FIELD = re.compile(
    r"(^|_)(rank|pos|position|index|order|slot|section|category|badge|label|tag|group|image)$"
)
CHANGES = ("created", "updated", "removed")


class MergeStep(NamedTuple):
    """What becomes of one record: the version that ends and the one that begins, if any."""

    ended: Version | None
    begun: Version | None
    parts: tuple[tuple[bytes, str], ...] = ()  # where several made it: their extractions and rows
    place: int = 0  # of its row, in the page that gave it

    @property
    def outcome(self) -> str:
        """The change that the step makes, as counts name it. It must end or begin a version."""
        return (self.begun.change or "unchanged") if self.begun else "removed"


def save_steps(
    conn: Connection, source_id: int, table: str, publication: int, steps: Sequence[MergeStep]
) -> None:
    """Write the versions that these steps end and begin, under a draft publication."""
    ended = [step.ended for step in steps if step.ended]
    begun = [step.begun for step in steps if step.begun]
    removed = {step.ended.record_id for step in steps if step.ended and not step.begun}
    history.write(conn, source_id, table, publication, ended, begun, removed)


def may_remove(source: Source, options: Options) -> bool:
    """Return True if a run with these options removes the records that it does not find."""
    return source.spec.mode == "snapshot" and options.covers_the_site


class NearDuplicateMarker:
    """Fills each `near_duplicate_of` field, which takes all of a table's rows to know.

    Its memory grows by a few kilobytes a record.
    """

    def __init__(
        self,
        fields: list[str],
        parts: Callable[[], Iterator[StagedPart]],
        published: Callable[[], Iterator[Version]],
    ) -> None:
        self._originals = {name: _originals(name, parts(), published()) for name in fields}

    def mark(self, key: str, data: str) -> str:
        """Return a record with its `near_duplicate_of` fields filled, and without sketches."""
        if not self._originals:
            return data
        row = {name: value for name, value in jsontext.loads(data).items() if name[0] != "_"}
        for name, originals in self._originals.items():
            values = jsontext.loads(originals.get(key, "[]"))
            row[name] = ", ".join(map(str, values)) or None
        return jsontext.dumps(row)


def _originals(
    name: str, parts: Iterator[StagedPart], published: Iterator[Version]
) -> dict[str, str]:
    """Map the key of each near duplicate to the key of its original."""
    # A record that was published as an original stays one.
    first = {version.key for version in published if jsontext.loads(version.data).get(name) is None}
    sketches: dict[str, str] = {}
    for part in parts:
        if part.data and not part.superseded:
            sketch = jsontext.loads(part.data).get(SKETCH + name, "")
            sketches[part.key] = max(sketch, sketches.get(part.key, ""))
    texts = NearDuplicates()
    originals: dict[str, str] = {}
    for key in sorted(sketches, key=lambda key: key not in first):
        if earlier := texts.add(key, sketches[key]):
            originals[key] = originals.get(earlier, earlier)
    return originals


class Merger:
    """Merges one table as a stream, and fills `counts` and `stats` as it goes."""

    def __init__(
        self, source: Source, table: Table, options: Options, marker: NearDuplicateMarker
    ) -> None:
        self._versions = source.extractor_versions
        self._newest_wins = source.spec.mode == "append"
        self._may_remove = may_remove(source, options)
        # A dry run stores no page, so the store cannot say that it has just read them.
        self._reads_unrecorded = options.dry_run and options.kind != "replay"
        self._marker = marker
        untracked = source.untracked_in(table.name)
        self._tracked = [column.name for column in table.columns if column.name not in untracked]
        self._lists = [column.name for column in table.columns if column.many]
        # The fields that are the same wherever a thing is shown, unlike its link, picture or rank.
        self._identifying = {
            column.name
            for column in table.columns
            if column.type not in ("url", "file", "html", "json", "boolean")
            and not _PLACEMENT_FIELD.search(column.name.lower())
        }
        # A key that leaves out the parent makes one record of the same line in two orders.
        fields = source.fields_in(table.name).items()
        self._identifying |= {name for name, rule in fields if rule.reads_parent}
        self._key_size = len(table.key)
        self.counts: Counter[str] = Counter()
        self.stats = TableStats([column.name for column in table.columns])

    def steps(
        self, parts: Iterable[StagedPart], published: Iterator[Version]
    ) -> Iterator[MergeStep]:
        """Yield a step for each record. Both inputs must be sorted by record id."""
        records = (list(group) for _, group in groupby(parts, attrgetter("record_id")))
        for old, own in side_by_side(published, records, lambda group: group[0].record_id):
            if own:
                yield self._with_parts(own, old)
            elif old:
                yield self._without_parts(old)

    def _without_parts(self, old: Version) -> MergeStep:
        self.stats.sample.see_lost(old)
        if not self._may_remove:
            return self._keep_unread(old)
        self.stats.see(old, None)
        self.stats.see_removal(old)
        self.counts["removed"] += 1
        return MergeStep(old, None)

    def _keep_unread(self, old: Version) -> MergeStep:
        """Leave a record as it is, since the run has no news of it."""
        self.stats.see(old, None)
        self.counts.update(("kept", "rows"))
        return MergeStep(None, None)

    def _with_parts(self, parts: Sequence[StagedPart], old: Version | None) -> MergeStep:
        """Make a record from its parts, or keep the old version as stale if none can be used."""
        usable = _preferred_parts([part for part in parts if self._is_usable(part)])
        # A replay reads a failing page as it last was, which may be older than the record.
        is_unseen = old and all(
            part.doubt and (not part.in_run or part.fetched_at < old.fetched_at) for part in usable
        )
        if not usable or is_unseen:
            self.stats.see(old, None)
            self.counts["in_doubt"] += bool(old) and any(part.doubt for part in parts)
            if old and any(part.doubt == Cause.STILL_SHOWN for part in parts):
                self.stats.see_still_shown(old)
            elif old:
                self.stats.sample.see_lost(old)
            return self._keep_as_stale(old)
        if old and usable[0].is_look and usable[0].fetched_at < old.fetched_at:
            return self._keep_unread(old)
        winner, data, conflicts = usable[0], usable[0].data or "", None
        ranked = sorted(usable, key=self._rank) if len(usable) > 1 else ()
        if ranked:
            winner, *others = ranked
            peers = [part for part in others if self._freshness(part) == self._freshness(winner)]
            data, conflicts = self._unite(winner, peers)
        data = self._marker.mark(winner.key, data)
        self.stats.see(old, data if any(part.is_news for part in usable) else None, winner.url)
        change = None if old else "created"
        if old and old.data != data and rows_differ(old.data, data, self._tracked):
            change = "updated"
        if old and winner.doubt == Cause.STILL_SHOWN:  # only its old link has given it again
            self.stats.see_still_shown(old)
        elif old and not change:
            self.stats.sample.see_unchanged(old, winner)
        seen = sum(part.in_run for part in usable)
        self.counts[change or ("unchanged" if seen else "kept")] += 1
        self.counts["duplicate"] += max(seen - 1, 0)
        self.counts["conflicts"] += conflicts is not None
        self.counts["rows"] += 1
        stale = winner.doubt is not None
        self.counts["in_doubt"] += stale
        content = (data, winner.url, conflicts, stale)
        if old and (old.data, old.url, old.provenance, old.stale) == content:
            return MergeStep(None, None)
        origin = (winner.url, winner.fetched_at, winner.extraction_id)
        new = Version(winner.record_id, 0, change, winner.key, data, *origin, stale, conflicts)
        made_of = tuple((part.extraction_id, part.data or "") for part in ranked) if change else ()
        return MergeStep(old, new, made_of, winner.number)

    def _is_usable(self, part: StagedPart) -> bool:
        """Return True if a part may supply values. Others only show that a record has not gone."""
        is_current = part.version == self._versions.get(part.page_kind)
        return part.data is not None and not part.superseded and (is_current or part.in_run)

    def _keep_as_stale(self, old: Version | None) -> MergeStep:
        if old is None:
            return MergeStep(None, None)
        self.counts.update(("kept", "rows"))
        if old.stale:
            return MergeStep(None, None)
        return MergeStep(old, old._replace(change=None, stale=True))

    def _rank(self, part: StagedPart) -> tuple[Any, ...]:
        """Return the sort key that puts the winning part first."""
        return part.doubt is not None, not part.is_look, -self._freshness(part), *_page_order(part)

    def _freshness(self, part: StagedPart) -> float:
        """Rank a part by when it was read, so that in append mode a dropped page cannot win."""
        if not self._newest_wins:
            return 0
        return math.inf if part.in_run and self._reads_unrecorded else part.read_run or 0

    def _unite(self, winner: StagedPart, others: Sequence[StagedPart]) -> tuple[str, str | None]:
        """Return the united record, and by field what the losing rows said instead.

        Lists are joined. Any other field has the winner's value, if it has one.
        """
        data = winner.data or ""
        different = [other for other in others if other.data != data]
        if not different:
            return data, None
        row = jsontext.loads(data)
        conflicts: dict[str, list[Row]] = {}
        rows = {
            part: jsontext.loads(part.data or "")
            for part in sorted([winner, *different], key=_page_order)
        }
        for name in self._lists:  # in an order that does not move while a page is in doubt
            if lists := [values[name] for values in rows.values() if name in values]:
                row[name] = _united(lists)
        for other in different:
            scalars = {
                name: value for name, value in rows[other].items() if name not in self._lists
            }
            unlike = [
                name
                for name, value in scalars.items()
                if differs(row.setdefault(name, value), value)
            ]
            # What a page in doubt said is old, and no conflict.
            unlike = [name for name in unlike if name in self._tracked and not other.doubt]
            for name in unlike:
                conflicts.setdefault(name, []).append({"url": other.url, "value": scalars[name]})
            self.stats.collisions += self._is_another_thing(winner, other, unlike)
            if winner.in_run and winner.extraction_id == other.extraction_id:
                identifying = self._identifying.intersection(unlike)
                clashes = (_clash(row[name], scalars[name]) for name in identifying)
                self.stats.collisions_on_page += any(clashes)
        kept = {name: values[:_CONFLICTS_KEPT] for name, values in conflicts.items()}
        return jsontext.dumps(row), jsontext.dumps(kept) if kept else None

    def _is_another_thing(self, winner: StagedPart, other: StagedPart, unlike: list[str]) -> bool:
        """Return True if two rows with one key differ as two things do, not as views of one."""
        if not (unlike and winner.in_run and other.in_run):
            return False
        is_beside = winner.extraction_id == other.extraction_id
        return is_beside or 2 * len(unlike) > len(self._tracked) - self._key_size


def _clash(first: Any, second: Any) -> bool:
    """Return True if neither value is the other left out or shortened, as in a featured box."""
    if not (isinstance(first, str) and isinstance(second, str)):
        return first is not None and second is not None
    short, long = sorted((text.casefold().rstrip(".… ") for text in (first, second)), key=len)
    is_a_figure = re.search(r"\d", short) and not re.search(r"[^\W\d]{4}", short)
    return short != long if is_a_figure else short not in long


def _page_order(part: StagedPart) -> tuple[Any, ...]:
    return part.url, part.page_kind, part.number, part.data


def _united(lists: Sequence[list[Any]]) -> list[Any]:
    """Return the first list, and then the items of the others that it lacks."""
    first, *others = lists
    known = {key_of([item]) for item in first}
    further = {key_of([item]): item for other in others for item in other}
    return [*first, *(item for key, item in further.items() if key not in known)]


def _preferred_parts(parts: list[StagedPart]) -> list[StagedPart]:
    """Drop the parts of looks if a live page has the record. Otherwise keep the latest look's."""
    looks = [part for part in parts if part.is_look]
    if not looks:
        return parts
    pages = [part for part in parts if not part.is_look]
    if any(part.doubt is None for part in pages):
        return pages
    return [max(looks, key=lambda part: (part.doubt is None, part.fetched_at)), *pages]


def differs(old: Any, new: Any) -> bool:
    """Return True if two typed values differ. 12.5 is 12.500, and an empty list is None."""
    if old in (None, []) and new in (None, []):
        return False
    return bool(old != new or isinstance(old, bool) != isinstance(new, bool))


def rows_differ(before: str, after: str, fields: Iterable[str]) -> bool:
    """Return True if two stored rows differ in any of these fields."""
    old, new = jsontext.loads(before), jsontext.loads(after)
    return any(differs(old.get(name), new.get(name)) for name in fields)
