"""Derive the changes that pairs of old and new pages prove. It has no network or disk."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from thresher.assist.repair import children
from thresher.assist.repair import fields as field_repair
from thresher.assist.repair.layouts import Listing
from thresher.assist.repair.links import LinkMender
from thresher.assist.repair.proposal import Change, Subject, Unmended
from thresher.assist.repair.rows import find_rows
from thresher.assist.repair.samples import (
    FINDING,
    Doubt,
    OldRow,
    Pair,
    Sample,
    TimedTrial,
    definition_of,
    is_blank,
    is_followed,
    spread_over,
)
from thresher.assist.trial import Definition, Failed
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.model.summary import SuspectReport
from thresher.source.fields import Field
from thresher.source.finders import Finder
from thresher.source.links import Join
from thresher.source.records import Record
from thresher.source.source import Source

Location = list[str | int]

_MOST_ROWS, _MOST_SAMPLES = 2_000, 1_000
_JOIN = "_join"  # the link, as if it were a field. No field's name starts so
_ELSEWHERE = ("value", "entry", "input", "near_duplicate_of", "expr", "field")


@dataclass
class Mending:
    changes: list[Change] = field(default_factory=list)
    unmended: list[Unmended] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def mend(
    source: Source,
    kinds: Iterable[tuple[str, Sequence[Pair]]],
    deadline: float = math.inf,
    suspects: Sequence[SuspectReport] = (),
) -> Mending:
    """Raises OutOfTime past the deadline, which is by the monotonic clock."""
    trial, found = TimedTrial(source, deadline), Mending()
    for name, pairs in kinds:
        if any(pair.new for pair in pairs):
            _KindMender(trial, source, name, found, suspects).mend(pairs)
    return found


class _KindMender:
    def __init__(
        self,
        trial: TimedTrial,
        source: Source,
        name: str,
        found: Mending,
        suspects: Sequence[SuspectReport],
    ) -> None:
        self._trial, self._source, self._name, self._found = trial, source, name, found
        self._kind = source.spec.pages[name]
        joins = [one for one in source.records if one.join and one.join.page == name]
        tables = {source.table_of(record) for record in (*self._kind.record, *joins)}
        own = [one for one in reversed(suspects) if one.table in tables]
        self._suspected = {one.field: one.message.partition(": ")[2] for one in own}
        self._at: Location = ["pages", name]

    def mend(self, pairs: Sequence[Pair]) -> None:
        kind = self._kind
        self._follows([pair for pair in pairs if len(pair.rules.follow) == len(kind.follow)])
        if kind.parser:
            self._found.notes.append(
                f"The rows of {self._name} come from a parser: mend it by hand."
            )
            return
        samples = [
            Sample(
                SearchScope(new), self._old_rows([SearchScope(old)], _definitions(rules.fields))[0]
            )
            for old, rules, new in pairs
            if new
        ]
        self._fields(self._at, kind.fields, None, samples, "page")
        for number, record in enumerate(kind.record):
            alike = [pair for pair in pairs if len(pair.rules.record) == len(kind.record)]
            samples = self._record(number, record, alike)
            befores = {pair.old: pair.rules.record[number] for pair in alike}
            self._children(record, samples, befores)

    def _follows(self, pairs: Sequence[Pair]) -> None:
        source, rules = self._source, [definition_of(rule) for rule in self._kind.follow]
        for number, rule in enumerate(rules):
            is_fetched = cache(partial(is_followed, source, kind=rule.get("page")))
            name = f"follow {rule.get('css') or rule.get('xpath') or number + 1}"
            at = [*self._at, "follow", number]
            try:
                if link := LinkMender(self._trial, pairs, number, is_fetched).mend(rule, rules):
                    evidence = (link.evidence, link.agreed, link.tested)
                    self._change(name, "link", at, rule, link.definition, *evidence)
            except Doubt as doubt:
                self._found.unmended.append(Unmended(name, "link", at, str(doubt)))

    def _record(self, number: int, record: Record, pairs: Sequence[Pair]) -> list[Sample]:
        """Mend a record's rows and fields, and return the rows that it was tried on."""
        at, listings, total = [*self._at, "record", number], [], 0
        for old, rules, new in pairs:
            if total < _MOST_ROWS or (not new and total < 2 * _MOST_ROWS):
                before = rules.record[number]
                spots = self._trial.rows(old, definition_of(before.each) if before.each else None)
                rows = self._old_rows(spots, _definitions(_fields_of(before), before.join))
                listings.append(Listing(new, rows))
                total += len(rows)
        if not any(one.new and one.old for one in listings):
            return []
        if record.each is None:
            samples = [Sample(SearchScope(new), old[0]) for new, old in listings if new and old]
            self._fields(at, _fields_of(record), record.join, samples, "page", record.key)
            return samples
        name, each = f"rows of {self._source.table_of(record)}", definition_of(record.each)
        definitions = _definitions(_fields_of(record), record.join)
        try:
            layout = find_rows(
                self._trial, each, definitions, self._source.key_of(record), listings
            )
        except Doubt as doubt:
            self._found.unmended.append(Unmended(name, "rows", [*at, "each"], str(doubt)))
            return []
        if layout.each.definition != each:
            agreed, tested = layout.score
            evidence = f"finds {agreed:,} of {tested:,} last good rows"
            evidence += f", and {len(layout.newcomers):,} new" if layout.newcomers else ""
            self._change(
                name, "rows", [*at, "each"], each, layout.each.definition, evidence, agreed, tested
            )
        samples = spread_over(layout.samples, _MOST_SAMPLES)
        self._fields(at, _fields_of(record), record.join, samples, "row", record.key)
        return samples

    def _children(
        self, parent: Record, samples: Sequence[Sample], befores: Mapping[Document, Record]
    ) -> None:
        """Mend the fields of a record's children. `befores` is that record for each old page."""
        for number, child in enumerate(parent.children):
            table = self._source.table_of(child)
            earlier = {
                page: before.children[number]
                for page, before in befores.items()
                if len(before.children) == len(parent.children)
            }
            rows = children.pair_rows(child, samples, earlier)
            at = children.location_of(self._source, self._name, child)
            if at is None:
                note = f"The rows of {table} are not looked at, as the source has a base."
                self._found.notes.append(note)
                continue
            if rows.doubt:
                doubt = Unmended(f"rows of {table}", "rows", [*at, "each"], rows.doubt)
                self._found.unmended.append(doubt)
            own = []
            for old, new in spread_over(rows.pairs, _MOST_SAMPLES):
                before = earlier[old.document]
                rules = _definitions(_fields_of(before), before.join)
                own.append(Sample(new, self._old_rows([old], rules)[0]))
            if own:
                self._fields(at, _fields_of(child), child.join, own, "row", child.key)
            self._children(child, own, earlier)

    def _old_rows(self, spots: list[SearchScope], rules: dict[str, Definition]) -> list[OldRow]:
        rows = [OldRow(spot, rules, {}) for spot in spots]
        for name, rule in rules.items():
            self._trial.check_the_time()
            for row, value in zip(rows, self._trial.values(rule, spots), strict=True):
                if not (isinstance(value, Failed) or (is_blank(value) and rule.get("required", 1))):
                    row.values[name] = value
        return rows

    def _fields(
        self,
        at: Location,
        fields: Mapping[str, Field],
        join: Join | None,
        samples: Sequence[Sample],
        unit: str,
        key_fields: Sequence[str] = (),
    ) -> None:
        definitions = _definitions(fields, join)
        findings = field_repair.mend(self._trial, definitions, key_fields, samples, self._suspected)
        for key, definition in definitions.items():
            subject: Subject = "join" if key == _JOIN else "field"
            name, where = ("join", [*at, "join"]) if key == _JOIN else (key, [*at, "fields", key])
            if mended := findings.mended.get(key):
                reading, tested = mended.reading, len(mended.tested)
                agreed = len(reading.agreeing.intersection(mended.tested))
                changed = len(set(reading.changed).intersection(mended.tested))
                evidence = f"agrees on {agreed:,} of {tested:,} {unit}s"
                if changed:
                    real = "looks like a real change" if changed == 1 else "look like real changes"
                    evidence += f"; {changed:,} {real}"
                if empty := tested - agreed - changed:
                    evidence += f"; {empty:,} without a value"
                figures = (evidence, agreed, tested)
                self._change(name, subject, where, definition, reading.definition, *figures)
            elif key in findings.doubts:
                self._found.unmended.append(Unmended(name, subject, where, findings.doubts[key]))
            elif now := findings.changed.get(key):
                self._found.notes.append(
                    f"{name} has other values in {len(now.changed):,} of {len(now.values):,} "
                    f"{unit}s, and nothing is proved to read it better. Check that they are real."
                )

    def _change(
        self,
        name: str,
        subject: Subject,
        at: Location,
        old: Definition,
        new: Definition,
        evidence: str,
        agreed: int,
        tested: int,
    ) -> None:
        # In a link, `page` names a kind. In a field, `format` may go with the place.
        keys = FINDING | {"format"} if subject == "field" else FINDING - {"page"}
        given = {key: value for key, value in new.items() if key in keys and value != old.get(key)}
        dropped = [key for key in old if key in keys and key not in new]
        change = Change(name, subject, at, given, dropped, evidence, agreed, tested)
        self._found.changes.append(change)


def _fields_of(record: Record) -> dict[str, Field]:
    """Without those that only its `transform` fills."""
    return {
        name: rule for name, rule in record.fields.items() if rule.finds or not record.transform
    }


def _definitions(fields: Mapping[str, Field], join: Join | None = None) -> dict[str, Definition]:
    """Those that are found somewhere in the page."""
    found = {name: definition_of(rule) for name, rule in fields.items() if _is_in_the_page(rule)}
    if join:
        link = definition_of(join)
        del link["page"]
        found[_JOIN] = link | {"type": "url"}
    return found


def _is_in_the_page(rule: Finder) -> bool:
    is_plain = not (isinstance(rule, Field) and (rule.position or rule.fields))
    return is_plain and not any(
        getattr(finder, "page", None) in ("text", "markdown", "metadata")
        or any(getattr(finder, key, None) is not None for key in _ELSEWHERE)
        for finder in rule.with_fallbacks()
    )
