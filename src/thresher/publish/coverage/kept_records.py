"""The gaps that a run's jobs ended with, and the published extractions that each of them keeps."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from thresher.crawl.planner import PAST_HOPS
from thresher.model.context import INDEXES, SITEMAP, Context
from thresher.model.coverage import Cause, Coverage, Gap
from thresher.publish.coverage.lists import Lists, PagedList
from thresher.publish.coverage.losses import Former, Losses
from thresher.publish.coverage.page_numbers import has_page_number
from thresher.publish.coverage.run_view import Survey
from thresher.store import runs
from thresher.store.pages import run_counts, visits
from thresher.store.pages.visits import Published, Visit

_HARMLESS_IF_NEW = (Cause.DISALLOWED, Cause.DETOUR)


class Keeping:
    def __init__(self, survey: Survey, lists: Lists, losses: Losses, coverage: Coverage) -> None:
        self._survey, self._lists, self._losses, self._coverage = survey, lists, losses, coverage
        self._gaps: dict[int, Gap] = {}  # by job

    def add(
        self,
        unusual: list[Visit],
        moved: Mapping[int, list[Former]],
        is_believed: Callable[[Visit, Gap], bool],
    ) -> None:
        for visit in unusual:
            gap = self._gap_of(visit)
            behind = [*self._losses.behind(visit), *moved.get(visit.job.id, ())] if gap else []
            if gap and visit.gap == Cause.FAILED and visit.extraction_id:  # read from the archive
                self._gaps[visit.job.id] = self._coverage.doubted[visit.extraction_id] = gap
                kept = (one.was for one in behind if not one.is_reached)
                self._keep([was for was in kept if was.id in self._losses.in_doubt], gap)
                for child in visits.children(self._survey.conn, self._survey.run.id, visit.job):
                    if Context.decode(child.job.context).join:
                        self._keep_recalled(self._survey.final(child), gap)
            elif gap and not is_believed(self._survey.by_id(gap.job), gap):
                self._gaps[visit.job.id] = gap
                self._keep([*self._unread(visit), *(former.was for former in behind)], gap)
        for visit in unusual:
            if gap := self._gaps.get(visit.job.meta.recalled):
                self._keep_recalled(visit, gap)
        for paged in self._lists.all:
            self._keep_the_old_end(paged)
        blind = list(self._blind_spots(unusual))
        for id in self._losses.out_of_reach() if blind else ():
            self._coverage.doubted.setdefault(id, blind[0])
        self._coverage.gaps += [*dict.fromkeys(self._gaps.values()), *blind]

    def _keep(self, published: list[Published], gap: Gap) -> None:
        for was in published:
            self._coverage.doubted.setdefault(was.id, gap)

    def _unread(self, visit: Visit) -> list[Published]:
        """What its page said, under any kind or context, but for what the run read there."""
        survey = self._survey
        found = visits.published(survey.conn, survey.run.source_id, visit.job.page)
        return [was for was in found if not survey.was_read(was)]

    def _gap_of(self, visit: Visit) -> Gap | None:
        if visit.gap is None:
            return None
        final = self._survey.final(visit)
        if visit.gap == Cause.DETOUR and final.gap not in (None, *_HARMLESS_IF_NEW):
            return self._gap_of(final)
        is_join = Context.decode(visit.job.context).join is not None
        is_failure = (
            visit.gap == Cause.FAILED
            or visit.outcome == "failed"
            or (visit.outcome == "disallowed" and is_join)
        )
        is_empty = not any(was.rows or was.verdict == "ok" for was in self._unread(visit))
        if (
            visit.gap in _HARMLESS_IF_NEW
            and not is_failure
            and is_empty
            and not self._losses.behind(visit)
        ):
            return None
        letter = self._survey.beliefs.failure_of(visit)
        dismissed = letter is not None and letter.state == "dismissed"
        gap = visit.as_gap(visit.gap, visit.gap_detail)
        return gap._replace(
            is_failure=is_failure, dismissed=dismissed and not gap.cause.rule.believed
        )

    def _keep_the_old_end(self, paged: PagedList) -> None:
        """What stands in for a page may do so for the end too, and must not become its measure."""
        gap = next(filter(None, (self._gaps.get(page.job.id) for page in paged.pages)), None)
        was = self._survey.first_published(paged.pages[-1].job) if gap else None
        if gap and was and not self._lists.items(paged.pages[-1]):
            self._keep([was], gap)

    def _keep_recalled(self, visit: Visit, gap: Gap) -> None:
        """A join's half row is old. A listing's old links are the only record of what lies on."""
        survey, lists = self._survey, self._lists
        if visit.extraction_id and not survey.is_listing(visit):
            self._coverage.doubted[visit.extraction_id] = gap
        else:
            now = lists.page_after(visit.job, visit.extraction_id)
            formers = (former.was for former in self._losses.of(visit))
            others = [
                was for was in formers if lists.page_after(visit.job, was.id) not in (None, now)
            ]
            self._keep(others, gap)

    def _blind_spots(self, unusual: list[Visit]) -> Iterator[Gap]:
        """Gaps behind which any page may lie."""
        conn, run = self._survey.conn, self._survey.run
        if pending := visits.first_pending(conn, run.id):
            yield pending.as_gap(Cause.PENDING)
        if url := run_counts.first_skipped(conn, run.id, PAST_HOPS):
            yield Gap(Cause.HOPS, url)
        if self._losses.may_remove and (since := runs.last_complete_at(conn, run.source_id)):
            new = (one for one in unusual if self._is_a_new_failure(one, since))
            yield from (one.as_gap(Cause.NEW_FAILURE) for one in new)

    def _is_a_new_failure(self, visit: Visit, since: float) -> bool:
        survey, kind = self._survey, visit.job.page_kind
        if visit.gap != Cause.FAILED or not (
            kind in survey.source.leading_kinds or kind in INDEXES
        ):
            return False
        letter = survey.beliefs.failure_of(visit)
        if letter and (letter.first_at <= since or letter.state == "dismissed"):
            return False
        # A later page of a list can hide only that list's rows, which its edges show.
        is_turned = survey.paging_rules(kind) and self._lists.position(visit)
        return not (
            is_turned or visits.published(survey.conn, survey.run.source_id, visit.job.page)
        )


class Move(NamedTuple):
    to: Visit
    gap: Gap  # for that page, if it has none yet
    vanished: list[Former]  # listings of its kind
    slipped: list[Former]  # pages from the edge of another sitemap

    @property
    def formers(self) -> list[Former]:
        return [one for root in self.vanished + self.slipped for one in root.with_descendants()]


def possible_moves(survey: Survey, losses: Losses) -> Iterator[Move]:
    lost = {one: None for owner in losses.owners() for one in losses.behind(owner)}
    kinds = {kind for one in lost for kind in (one.was.page_kind, one.owner.job.page_kind)}
    for kind in sorted(kinds & survey.source.list_kinds):
        own = [one for one in lost if one.was.page_kind == kind and not one.owner.gap]
        vanished = [one for one in own if one.was.verdict == "ok" and _has_vanished(one)]
        slipped = [edge for one in own for edge in _at_an_edge(survey, one)]
        for visit in visits.of_kinds(survey.conn, survey.run.id, [kind]):
            # What is behind a new page is what it has kept since an earlier run.
            may_matter = vanished or slipped or losses.behind(visit)
            if may_matter and (_is_new_and_blank(survey, visit) or _is_unread_map(survey, visit)):
                cause = Cause.GONE if survey.final(visit).verdict == "gone" else Cause.NOTHING
                yield Move(visit, visit.as_gap(cause), vanished, slipped)


def _has_vanished(former: Former) -> bool:
    """Whether it is no longer linked, and was not merely a later page of a list."""
    is_later = former.job.meta.turned or has_page_number(former.was.url)
    return not former.is_reached and (former.was.page_kind == SITEMAP or not is_later)


def _at_an_edge(survey: Survey, former: Former) -> list[Former]:
    """The pages that a sitemap lost from before the first, or after the last, that it has."""
    if not (former.is_reached and former.was.page_kind == SITEMAP):
        return []
    before, now = survey.items_in(former.was.id, SITEMAP), set(survey.items(former.owner))
    stayed = [at for at, item in enumerate(before) if item in now]
    within = set(before[stayed[0] : stayed[-1]]) if stayed else set()
    pages = (one for one in former.children if one[0].loses and one[0].was.page_kind != SITEMAP)
    return [page for page, link in pages if link and survey.item_of(link) not in within]


def _is_new_and_blank(survey: Survey, visit: Visit) -> bool:
    """A page that paging asks for may be past the end, but one that is linked should have rows."""
    final, job = survey.final(visit), visit.job
    if job.meta.turned or job.meta.via or job.meta.recalled or not job.parent:
        return False
    if final.verdict not in ("ok", "gone") or not (
        final.extraction_id and survey.is_listing(final)
    ):
        return False
    return not (survey.items_in(final.extraction_id, final.job.page_kind) or survey.published(job))


def _is_unread_map(survey: Survey, visit: Visit) -> bool:
    """One that has always failed is no place for an entry to have gone."""
    if visit.job.page_kind != SITEMAP or visit.gap in (None, Cause.IN_PART):
        return False
    letter = survey.beliefs.failure_of(visit)
    is_a_new_failure = letter and letter.first_at >= survey.run.started_at
    return bool(is_a_new_failure or survey.published(visit.job))
