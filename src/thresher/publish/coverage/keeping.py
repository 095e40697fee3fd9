"""The gaps that a run's jobs ended with, and the published extractions that each of them keeps."""

from collections.abc import Callable, Iterator, Mapping

from thresher.crawl.planner import PAST_HOPS
from thresher.model.context import INDEXES, Context
from thresher.model.coverage import Cause, Coverage, Gap
from thresher.publish.coverage.lists import Lists, PagedList
from thresher.publish.coverage.losses import Former, Losses
from thresher.publish.coverage.survey import Survey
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
