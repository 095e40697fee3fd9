"""What a source's table keeps in doubt now, why, and what would settle it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from sqlalchemy import Connection

from thresher.model.coverage import Cause, Gap
from thresher.model.summary import GapReport
from thresher.publish.coverage.reports import gap_report
from thresher.store.pages import dead_letters
from thresher.store.pages.dead_letters import StoredLetter
from thresher.store.published import doubts
from thresher.store.reporting import doubt_lists
from thresher.store.sources import StoredSource

_MOST_GAPS = 1_000
_BY_REASON = {cause.rule.reason: cause for cause in Cause}
_DISMISSED = "Its dead letter is dismissed, so the next full run believes the site."


@dataclass
class OpenGap(GapReport):
    letter: int | None = None
    """The id of its dead letter."""


@dataclass(frozen=True)
class Doubts:
    rows: int = 0
    gaps: list[OpenGap] = field(default_factory=list)
    """Those that keep the most rows first."""


class Doubting:
    """The gaps behind the current publication, whichever run found them."""

    def __init__(self, conn: Connection, source: StoredSource) -> None:
        self._conn, self._source = conn, source
        self._has_any = doubt_lists.has_any(conn, source.publication)
        self._letters = {
            (one.page, _BY_REASON.get(one.letter.reason) if _is_of_a_gap(one) else None): one
            for one in dead_letters.of_pages(conn, source.id)
        }

    def in_all(self) -> Doubts:
        conn, source = self._conn, self._source
        rows = doubt_lists.count(conn, source.id, source.publication) if self._has_any else 0
        return Doubts(rows, self._told(self._gaps()[:_MOST_GAPS]))

    def about_page(self, page: bytes, extractions: Collection[bytes]) -> list[OpenGap]:
        """The gaps at the page, and those elsewhere that keep what it said."""
        kept = doubts.of_publication(self._conn, self._source.publication)
        keeping = {kept[id] for id in extractions if id in kept}
        gaps = self._gaps()
        return self._told(one for one in gaps if one.gap.page == page or one.gap in keeping)

    def about_record(self, table: str, record_id: bytes) -> list[OpenGap]:
        if not self._has_any:
            return []
        source = self._source
        found = doubts.about_record(self._conn, source.id, source.publication, table, record_id)
        return self._told(doubts.Doubt(gap, 1) for gap in found)

    def believed_if_dismissed(self) -> set[int]:
        """The ids of the letters that hold a gap open."""
        gaps = (one.gap for one in self._gaps() if one.gap.cause.rule.believed)
        return {letter.id for gap in gaps if (letter := self._letter_of(gap))}

    def _gaps(self) -> list[doubts.Doubt]:
        conn, source = self._conn, self._source
        found = doubts.counted(conn, source.id, source.publication) if self._has_any else []
        keeping = {(one.gap.page, one.gap.cause) for one in found}
        # A gap may keep no row, and still hide some: a list that is short, or a lost link.
        return found + [
            doubts.Doubt(Gap(cause, letter.url, page), 0)
            for (page, cause), letter in self._letters.items()
            if cause and letter.state == "open" and (page, cause) not in keeping
        ]

    def _letter_of(self, gap: Gap) -> StoredLetter | None:
        """Its own, or else that of its page's failure."""
        return self._letters.get((gap.page, gap.cause)) or self._letters.get((gap.page, None))

    def _told(self, found: Iterable[doubts.Doubt]) -> list[OpenGap]:
        told = []
        for gap, rows in found:
            told.append(one := OpenGap(**vars(gap_report(gap, rows))))
            if letter := self._letter_of(gap):
                one.letter = letter.id
                said = letter.letter
                one.detail = (said.value or "") if _is_of_a_gap(letter) else said.reason
                if letter.state == "dismissed" and gap.cause.rule.believed:
                    one.remedy = _DISMISSED
        return told


def _is_of_a_gap(one: StoredLetter) -> bool:
    return one.letter.stage == "coverage"
