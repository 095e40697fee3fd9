"""Pair the old and new rows of a child record, within parents that are already paired."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from thresher.assist.repair.samples import Sample
from thresher.extract.document import Document
from thresher.extract.finders import SearchScope
from thresher.extract.rows import RowFinder
from thresher.extract.tracing.tracer import READ_ERRORS
from thresher.source.raw_records import mapping, records_of
from thresher.source.records import Record
from thresher.source.source import Source
from thresher.source.yamlfile import YamlFile


class PairedRows(NamedTuple):
    """Each old row with its new one, and what is wrong with `each`, if anything."""

    pairs: list[tuple[SearchScope, SearchScope]]
    doubt: str | None


def pair_rows(
    child: Record, parents: Sequence[Sample], befores: Mapping[Document, Record]
) -> PairedRows:
    """Pair rows by position, in the parents that have as many as they had."""
    pairs: list[tuple[SearchScope, SearchScope]] = []
    had, emptied, now = 0, 0, RowFinder(child.each)
    then = cache(lambda page: RowFinder(befores[page].each))
    for parent, old in parents:
        if old and old.spot.document in befores:
            with suppress(*READ_ERRORS):
                old_rows, rows = then(old.spot.document).within(old.spot), now.within(parent)
                had, emptied = had + bool(old_rows), emptied + bool(old_rows and not rows)
                if len(rows) == len(old_rows):
                    both = zip(old_rows, rows, strict=True)
                    pairs += (pair for pair in both if pair[0].document in befores)
    doubt = f"`each` finds none in {emptied:,} of the {had:,} parents that had some"
    return PairedRows(pairs, doubt if 2 * emptied > had else None)


def location_of(source: Source, kind: str, child: Record) -> list[str | int] | None:
    """Return where the source's file has a child record, or None if a base may have it."""
    if source.bases:
        return None
    kinds = mapping(YamlFile(source.text, "").data)["pages"]
    written = records_of(kinds[kind], ("pages", kind))
    both = zip(source.spec.pages[kind].all_records, written, strict=True)
    return next([*raw.at] for record, raw in both if record is child)
