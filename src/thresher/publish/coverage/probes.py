"""Ask for pages that paging passed over, or that are no longer linked, in case they have rows."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from thresher.crawl import paging
from thresher.extract import flaws
from thresher.model.coverage import Cause, Gap
from thresher.model.job import CHECK, NewJob
from thresher.publish.coverage.follow_ups import Requests
from thresher.publish.coverage.lists import Lists, PagedList
from thresher.publish.coverage.losses import Former, Losses
from thresher.publish.coverage.page_gaps import looks_full
from thresher.publish.coverage.run_view import Item, Survey
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit


class Probes:
    def __init__(self, survey: Survey, lists: Lists, losses: Losses, requests: Requests) -> None:
        self._survey, self._lists, self._losses, self._requests = survey, lists, losses, requests
        self._paged = [one for one in lists.all if one.rules and not one.first.job.meta.turned]

    def before_the_second_page(self) -> Iterator[tuple[Visit, Gap]]:
        """How a site counts is tried on the longest list of each kind, and holds for the rest."""
        for paged in self._paged:  # a page 1 that had rows is known to be one
            job = self._between(paged, 1) if paged.rules and paged.rules.step == 1 else None
            if job and self._had_rows(job):
                self._requests.add(job)
        open_ = [(one, job) for one in self._paged if (job := self._skipped(one))]
        open_.sort(key=lambda pair: pair[1].page_kind)
        for _, group in groupby(open_, lambda pair: pair[1].page_kind):
            lists = list(group)
            paged, job = max(lists, key=lambda pair: (len(pair[0].pages), pair[0].first.rows))
            look = self._requests.look(job, CHECK, paged.first)
            if look is None or self._survey.is_unread(look) or not paged.rules:
                continue
            first, found = set(self._lists.items(paged.first)), self._survey.items(look)
            is_the_first = 2 * len(first.intersection(found)) > len(found)
            if paged.rules.step == 1 and not is_the_first:
                for _, page_one in lists:
                    self._requests.add(page_one)
            elif found and not is_the_first and self._unseen(paged, found):
                yield paged.first, paged.first.as_gap(Cause.STEP, f"a page has {len(first):,} rows")

    def _skipped(self, paged: PagedList) -> NewJob | None:
        first, said = paged.first, self._survey.final(paged.first).paging
        if (
            not (paged.rules and said)
            or said.more is False
            or first.gap not in (None, Cause.IN_PART)
        ):
            return None
        job = self._between(paged, said.rows)
        if job is None or self._lists.has_its_total(paged):
            return None
        is_known = paged.rules.step == 1 and self._had_rows(job)
        return None if is_known or self._survey.visit(job) else job

    def _between(self, paged: PagedList, rows: int) -> NewJob | None:
        first = paged.first.job
        request = paged.rules and paging.possibly_skipped(first.request, rows, paged.rules)
        return self._survey.planner.page_of_list(first, request) if request else None

    def past_the_end(self) -> None:
        """An empty page is the end only if the one after it is empty too. That is tried once."""
        for paged in self._paged:
            last, lists = paged.pages[-1], self._lists
            request = paged.rules and paging.next_numbered(last.job.request, paged.rules)
            if not request or self._survey.items(last) or self._survey.is_unread(last):
                continue
            job = self._survey.planner.page_of_list(last.job, request)
            if self._had_rows(job) and not lists.has_its_total(paged):
                self._requests.add(job)
            elif self._is_a_new_end(paged) or self._requests.taken(job, CHECK, last):
                look = self._requests.look(job, CHECK, last)
                if look and self._unseen(paged, self._survey.items(look)):
                    self._requests.add(job)

    def _had_rows(self, job: NewJob) -> bool:
        was = self._survey.published(job)
        return bool(was and self._survey.items_in(was.id, was.page_kind))

    def _is_a_new_end(self, paged: PagedList) -> bool:
        *before, end = paged.pages
        sizes = [len(self._lists.items(page)) for page in before]
        is_full = len(sizes) > 1 or any(map(looks_full, before))
        is_after_a_full_page = is_full and sizes[-1] >= max(sizes) > 1
        is_known = self._survey.published(end.job) and not self._losses.of(end)
        return is_after_a_full_page and not is_known and not self._lists.has_its_total(paged)

    def _unseen(self, paged: PagedList, items: Sequence[Item]) -> bool:
        return bool(set(items).difference(*map(self._lists.items, paged.pages)))

    def no_longer_linked(self, owner: Visit, explained: Collection[Former]) -> Gap | None:
        """A page that its own led to, and that still has what the run saw nowhere else."""
        survey, losses = self._survey, self._losses
        behind = [one for one in losses.first_behind(owner) if not one.is_reached]
        if any(losses.is_edited(one.was) for one in losses.of(owner)) or not behind:
            return None
        listings = [
            one for one in behind if survey.is_listing(one) and one.job.page == one.was.page
        ]
        lost = {one: losses.lost_items(one) for one in listings}
        sought = {item for items in lost.values() for item in items}
        suspects = [one for one in listings if lost[one] and one not in explained]
        suspects = [one for one in suspects if not survey.is_about_one_thing(one.was.page_kind)]
        unread = None
        was_doubted = any(one.was.id in losses.in_doubt for one in losses.of(owner))
        for number, former in enumerate(suspects):
            look = self._requests.look(former.job, CHECK, owner)
            if look and not sought.isdisjoint(survey.items(look)):
                return owner.as_gap(Cause.UNLINKED, self._way_to(former, owner))
            if look is None and self._requests.may_fetch:
                if not number:
                    return None  # a broken pager needs no more than the first
            elif look is None and (was_doubted or not former.job.meta.turned):
                unread = unread or owner.as_gap(Cause.UNLINKED_UNREAD, former.job.request.url)
            if look and self._says_nothing(look, former):
                unread = unread or owner.as_gap(Cause.UNLINKED_UNREAD, look.url)
        if unread or survey.is_listing(owner):
            return unread
        return self._leads_nowhere(owner, behind)

    def _says_nothing(self, look: Visit, former: Former) -> bool:
        """Whether it failed, or has moved to a page that the run met anew and that is blank."""
        survey, final = self._survey, self._survey.final(look)
        if final.verdict is None:
            return final.outcome == "failed" and not former.job.meta.turned  # cursors expire
        is_blank = final.job.meta.via and final.verdict == "ok" and not survey.items(final)
        where = (survey.conn, survey.run.source_id, final.job.page)
        is_new = is_blank and (
            former.was.id in self._losses.in_doubt or not visits.published(*where)
        )
        return bool(is_new and visits.of_page(survey.conn, survey.run.id, final.job.page))

    def _way_to(self, former: Former, owner: Visit) -> str:
        rules = self._survey.paging_rules(owner.job.page_kind)
        if rules and not rules.counts and former.job.meta.turned:
            return f"the next page, by {rules.json_ or rules.header}"
        return former.job.request.url

    def _leads_nowhere(self, owner: Visit, behind: list[Former]) -> Gap | None:
        """A page of a manual, say, that is gone or blank, and was the only way to others."""
        survey, final = self._survey, self._survey.final(owner)
        only_here = [
            one for one in behind if one.records and not any(map(survey.is_listing, one.parents))
        ]
        own = self._losses.of(owner)
        has_changed = all(one.was.fingerprint != final.fingerprint for one in own)
        is_another = any(one.records for one in own) or (has_changed and len(only_here) > 2)
        if not final.extraction_id or (
            survey.reading(final.extraction_id).links and not is_another
        ):
            return None
        former = next((one for one in only_here if not one.job.context), None)
        look = former and self._requests.look(former.job, CHECK, owner)
        if not (look and survey.final(look).rows):
            return None
        return owner.as_gap(Cause.GONE if final.verdict == "gone" else Cause.NOTHING)

    def as_a_member(self, owners: list[Visit]) -> None:
        """A site may show a guest fewer rows, with no sign. The last page to lose any tells."""
        survey, losses, login = self._survey, self._losses, self._survey.source.spec.login
        read = [one for one in owners if one.verdict == "ok" and not one.job.meta.again]
        if not login or login.success or not read:
            return
        last = max(read, key=lambda one: one.job.id)
        look = self._requests.look(last.job, CHECK, last, signed_in=True)
        formers = [former for one in owners for former in losses.behind(one)]
        if look and any(set(survey.items(look)) & losses.lost_items(one).keys() for one in formers):
            for visit in read:
                self._requests.again(visit)

    def never_turned(self) -> Iterator[tuple[Visit, Gap]]:
        """Lists that repeat a first page which itself says that there is more."""
        for paged in self._repeating():
            first, survey = self._survey.final(paged.first), self._survey
            said = first.paging
            if paged.is_broken or not said or said.total is not None or said.more:
                continue  # those have gaps of their own
            document = survey.document(first.extraction_id)
            if (said.stated or 0) > said.rows or (document and flaws.has_more(document, said.rows)):
                detail = "the second page repeats the first"
                yield paged.first, paged.first.as_gap(Cause.ENDED_EARLY, detail)

    def notes(self) -> Iterator[str]:
        for paged in self._repeating():
            assert paged.rules
            yield (
                f"The second page of {paged.first.url} repeats the first, which is full. The site "
                f"may ignore `{paged.rules.param or 'paginate'}`, and have more. Check `paginate`."
            )

    def _repeating(self) -> Iterator[PagedList]:
        """One of each kind whose every list gives its full first page again as the second."""
        turning = set(self._lists.turning_kinds)
        for paged in self._paged:
            first = paged.first
            is_repeated = paged.pages[1:] and self._survey.items(paged.pages[1])
            if not is_repeated or first.job.page_kind in turning:
                continue
            if looks_full(first) and not self._lists.has_its_total(paged):
                turning.add(first.job.page_kind)
                yield paged
