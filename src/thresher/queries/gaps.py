"""Coverage gaps: which records a source's table keeps in doubt, why, and what would settle it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from sqlalchemy import Connection, exists, func, select

from thresher.model.coverage import Cause, Gap
from thresher.model.summary import GapReport
from thresher.publish.coverage.reports import gap_report
from thresher.store.pages import dead_letters
from thresher.store.pages.dead_letters import StoredLetter
from thresher.store.published import doubts
from thresher.store.schema import doubts as doubt_rows
from thresher.store.schema import parts, versions
from thresher.store.sources import StoredSource

_MOST_GAPS = 1_000
_DISMISSED = "Its dead letter is dismissed, so the next full run believes the site."


@dataclass
class OpenGap(GapReport):
    """A gap that has not been settled."""

    letter: int | None = None
    """The id of its dead letter."""


@dataclass(frozen=True)
class Doubts:
    """The records that a table keeps in doubt, and the gaps that keep them."""

    rows: int = 0
    gaps: list[OpenGap] = field(default_factory=list)
    """Those that keep the most rows first."""


class GapFinder:
    """Finds the gaps behind the current publication, whichever run found them."""

    def __init__(self, conn: Connection, source: StoredSource) -> None:
        self._conn, self._source = conn, source
        self._is_current = doubt_rows.c.publication == source.publication
        self._has_any = conn.scalar(select(exists().where(self._is_current)))
        self._letters = {
            (
                found.page,
                Cause.from_reason(found.letter.reason) if _is_of_a_gap(found) else None,
            ): found
            for found in dead_letters.of_pages(conn, source.id)
        }

    def in_all(self) -> Doubts:
        """Return the number of records in doubt, and the gaps that keep the most."""
        rows = self._count_stale_records() if self._has_any else 0
        return Doubts(rows, self._describe(self._gaps()[:_MOST_GAPS]))

    def about_page(self, page: bytes, extractions: Collection[bytes]) -> list[OpenGap]:
        """Return the gaps at the page, and those elsewhere that keep what it said."""
        kept = doubts.of_publication(self._conn, self._source.publication)
        keeping = {kept[id] for id in extractions if id in kept}
        gaps = self._gaps()
        return self._describe(
            doubt for doubt in gaps if doubt.gap.page == page or doubt.gap in keeping
        )

    def about_record(self, table: str, record_id: bytes) -> list[OpenGap]:
        """Return the gaps that keep one record in doubt."""
        if not self._has_any:
            return []
        source = self._source
        found = doubts.about_record(self._conn, source.id, source.publication, table, record_id)
        return self._describe(doubts.Doubt(gap, 1) for gap in found)

    def believed_if_dismissed(self) -> set[int]:
        """Return the ids of the letters that hold a gap open."""
        gaps = (doubt.gap for doubt in self._gaps() if doubt.gap.cause.rule.believed)
        return {letter.id for gap in gaps if (letter := self._letter_of(gap))}

    def _count_stale_records(self) -> int:
        """Count each record once, though several gaps keep it."""
        kept = select(parts.c.table_name, parts.c.record_id).join_from(
            doubt_rows, parts, parts.c.extraction_id == doubt_rows.c.extraction_id
        )
        record, source = kept.where(self._is_current).distinct().subquery(), self._source
        is_stale = exists().where(
            versions.c.source_id == source.id,
            versions.c.table_name == record.c.table_name,
            versions.c.record_id == record.c.record_id,
            versions.c.since <= source.publication,
            versions.c.until.is_(None) | (versions.c.until > source.publication),
            versions.c.stale,
        )
        return self._conn.scalar(select(func.count()).select_from(record).where(is_stale)) or 0

    def _gaps(self) -> list[doubts.Doubt]:
        conn, source = self._conn, self._source
        found = doubts.with_row_counts(conn, source.id, source.publication) if self._has_any else []
        keeping = {(doubt.gap.page, doubt.gap.cause) for doubt in found}
        # A gap may keep no row, and still hide some: a list that is short, or a lost link.
        return found + [
            doubts.Doubt(Gap(cause, letter.url, page), 0)
            for (page, cause), letter in self._letters.items()
            if cause and letter.state == "open" and (page, cause) not in keeping
        ]

    def _letter_of(self, gap: Gap) -> StoredLetter | None:
        """Return the gap's own letter, or else that of its page's failure."""
        return self._letters.get((gap.page, gap.cause)) or self._letters.get((gap.page, None))

    def _describe(self, found: Iterable[doubts.Doubt]) -> list[OpenGap]:
        reports = []
        for gap, rows in found:
            reports.append(report := OpenGap(**vars(gap_report(gap, rows))))
            if letter := self._letter_of(gap):
                report.letter = letter.id
                failure = letter.letter
                report.detail = (failure.value or "") if _is_of_a_gap(letter) else failure.reason
                if letter.state == "dismissed" and gap.cause.rule.believed:
                    report.remedy = _DISMISSED
        return reports


def _is_of_a_gap(found: StoredLetter) -> bool:
    return found.letter.stage == "coverage"
