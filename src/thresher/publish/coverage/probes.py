"""Request pages that paging passed over, or that are no longer linked, in case they have rows."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from thresher.crawl import paging
from thresher.extract import json_replies
from thresher.model.coverage import Cause, Gap
from thresher.model.job import CHECK, NewJob
from thresher.publish.coverage.follow_ups import FollowUps
from thresher.publish.coverage.lists import Lists, PagedList
from thresher.publish.coverage.losses import Losses, OldPage
from thresher.publish.coverage.page_gaps import looks_full
from thresher.publish.coverage.run_view import Item, RunView, is_in_doubt
from thresher.store.pages.visits import Visit


class Probes:
    """Tests what a run assumed of pages that it did not read. Each check may ask for looks."""

    def __init__(self, view: RunView, lists: Lists, losses: Losses, follow_ups: FollowUps) -> None:
        self._view, self._lists, self._losses, self._follow_ups = view, lists, losses, follow_ups
        self._paged = [
            paged for paged in lists.all if paged.rules and not paged.first.job.meta.turned
        ]

    def check_skipped_pages(self) -> Iterator[tuple[Visit, Gap]]:
        """Look for rows between each list's first two pages, and yield a gap if `step` skips any.

        How a site counts is tried on the longest list of each kind, and holds for the rest.
        """
        for paged in self._paged:  # a page 1 that had rows is known to be one
            job = self._skipped_job(paged, 1) if paged.rules and paged.rules.step == 1 else None
            if job and self._had_rows(job):
                self._follow_ups.add_job(job)
        untried = [
            (paged, job) for paged in self._paged if (job := self._untried_skipped_job(paged))
        ]
        untried.sort(key=lambda pair: pair[1].page_kind)
        for _, group in groupby(untried, lambda pair: pair[1].page_kind):
            lists = list(group)
            paged, job = max(lists, key=lambda pair: (len(pair[0].pages), pair[0].first.rows))
            look = self._follow_ups.request_look(job, CHECK, paged.first)
            if look is None or self._view.is_unread(look) or not paged.rules:
                continue
            first, found = set(self._lists.items(paged.first)), self._view.items(look)
            is_the_first = 2 * len(first.intersection(found)) > len(found)
            if paged.rules.step == 1 and not is_the_first:
                for _, page_one in lists:
                    self._follow_ups.add_job(page_one)
            elif found and not is_the_first and self._has_new_items(paged, found):
                yield paged.first, paged.first.as_gap(Cause.STEP, f"a page has {len(first):,} rows")

    def _untried_skipped_job(self, paged: PagedList) -> NewJob | None:
        first, page_info = paged.first, self._view.final(paged.first).paging
        if not (paged.rules and page_info) or page_info.more is False or is_in_doubt(first):
            return None
        job = self._skipped_job(paged, page_info.rows)
        if job is None or self._lists.has_its_total(paged):
            return None
        is_known = paged.rules.step == 1 and self._had_rows(job)
        return None if is_known or self._view.visit_of(job) else job

    def _skipped_job(self, paged: PagedList, rows: int) -> NewJob | None:
        first = paged.first.job
        request = paged.rules and paging.possibly_skipped(first.request, rows, paged.rules)
        return self._view.planner.page_of_list(first, request) if request else None

    def check_past_the_end(self) -> None:
        """Try, once, the page after a list's empty last page, and add it if it has rows."""
        for paged in self._paged:
            last, lists = paged.pages[-1], self._lists
            request = paged.rules and paging.next_numbered(last.job.request, paged.rules)
            if not request or self._view.items(last) or self._view.is_unread(last):
                continue
            job = self._view.planner.page_of_list(last.job, request)
            if self._had_rows(job) and not lists.has_its_total(paged):
                self._follow_ups.add_job(job)
            elif self._is_a_new_end(paged) or self._follow_ups.find_look(job, CHECK, last):
                look = self._follow_ups.request_look(job, CHECK, last)
                if look and self._has_new_items(paged, self._view.items(look)):
                    self._follow_ups.add_job(job)

    def _had_rows(self, job: NewJob) -> bool:
        published = self._view.last_published(job)
        return bool(published and self._view.items_of(published))

    def _is_a_new_end(self, paged: PagedList) -> bool:
        *before, end = paged.pages
        sizes = [len(self._lists.items(page)) for page in before]
        is_full = len(sizes) > 1 or any(map(looks_full, before))
        is_after_a_full_page = is_full and sizes[-1] >= max(sizes) > 1
        is_known = self._view.last_published(end.job) and not self._losses.old_pages(end)
        return is_after_a_full_page and not is_known and not self._lists.has_its_total(paged)

    def _has_new_items(self, paged: PagedList, items: Sequence[Item]) -> bool:
        return bool(set(items).difference(*map(self._lists.items, paged.pages)))

    def check_lost_links(self, owner: Visit, explained: Collection[OldPage]) -> Gap | None:
        """Return a gap if a listing that `owner` used to lead to still has the lost records."""
        view, losses = self._view, self._losses
        behind = [old for old in losses.own_losing_pages(owner) if not old.is_reached]
        if any(losses.is_edited(old.published) for old in losses.old_pages(owner)) or not behind:
            return None
        listings = [
            old for old in behind if view.is_listing(old) and old.job.page == old.published.page
        ]
        lost = {old: losses.lost_items(old) for old in listings}
        sought = {item for items in lost.values() for item in items}
        candidates = [old for old in listings if lost[old] and old not in explained]
        candidates = [old for old in candidates if not view.is_detail_kind(old.kind)]
        unread = None
        was_doubted = any(old.published.id in view.in_doubt for old in losses.old_pages(owner))
        for number, old_page in enumerate(candidates):
            look = self._follow_ups.request_look(old_page.job, CHECK, owner)
            if look and not sought.isdisjoint(view.items(look)):
                return owner.as_gap(Cause.UNLINKED, self._describe_link(old_page, owner))
            if look is None and self._follow_ups.may_fetch:
                if not number:
                    return None  # a broken pager needs no more than the first
            elif look is None and (was_doubted or not old_page.job.meta.turned):
                unread = unread or owner.as_gap(Cause.UNLINKED_UNREAD, old_page.job.request.url)
            if look and self._is_inconclusive(look, old_page):
                unread = unread or owner.as_gap(Cause.UNLINKED_UNREAD, look.url)
        if unread or view.is_listing(owner):
            return unread
        return self._check_blank_hub(owner, behind)

    def _is_inconclusive(self, look: Visit, old: OldPage) -> bool:
        """Return True if a look failed, or was redirected to a page that is new and blank."""
        view, final = self._view, self._view.final(look)
        if final.verdict is None:
            may_have_expired = old.job.meta.turned or old.job.request.same_as  # a cursor or token
            return final.outcome == "failed" and not may_have_expired
        is_blank = final.job.meta.via and final.verdict == "ok" and not view.items(final)
        is_new = is_blank and (
            old.published.id in self._view.in_doubt or not view.published_at(final.job.page)
        )
        return bool(is_new and view.visits_of_page(final.job.page))

    def _describe_link(self, old: OldPage, owner: Visit) -> str:
        rules = self._view.paging_rules(owner.job.page_kind)
        if rules and not rules.counts and old.job.meta.turned:
            return f"the next page, by {rules.json_ or rules.header}"
        return old.job.request.url

    def _check_blank_hub(self, owner: Visit, behind: list[OldPage]) -> Gap | None:
        """Return a gap if a gone or blank page, as of a manual, was the only way to live ones."""
        view, final = self._view, self._view.final(owner)
        only_here = [
            old for old in behind if old.records and not any(map(view.is_listing, old.parents))
        ]
        own = self._losses.old_pages(owner)
        has_changed = all(old.published.fingerprint != final.fingerprint for old in own)
        is_another = any(old.records for old in own) or (has_changed and len(only_here) > 2)
        if not final.extraction_id or (view.reading(final.extraction_id).links and not is_another):
            return None
        old_page = next((old for old in only_here if not old.job.context), None)
        look = old_page and self._follow_ups.request_look(old_page.job, CHECK, owner)
        if not (look and view.final(look).rows):
            return None
        return view.blank_gap(owner)

    def check_after_login(self, owners: list[Visit]) -> None:
        """Refetch the pages that lost rows, if the last of them shows those after a new login.

        A site may show a guest fewer rows, with no sign that the session has lapsed.
        """
        view, losses, login = self._view, self._losses, self._view.source.spec.login
        read = [visit for visit in owners if visit.verdict == "ok" and not visit.job.meta.again]
        if not login or login.success or not read:
            return
        last = max(read, key=lambda visit: visit.job.id)
        look = self._follow_ups.request_look(last.job, CHECK, last, signed_in=True)
        old_pages = [old_page for visit in owners for old_page in losses.losing_pages(visit)]
        if look and any(set(view.items(look)) & losses.lost_items(old).keys() for old in old_pages):
            for visit in read:
                self._follow_ups.refetch(visit)

    def check_ignored_paging(self) -> Iterator[tuple[Visit, Gap]]:
        """Yield a gap for a list that repeats its first page, though that says there is more."""
        for paged in self._repeating():
            first, view = self._view.final(paged.first), self._view
            page_info = first.paging
            if paged.is_broken or not page_info or page_info.total is not None or page_info.more:
                continue  # those have gaps of their own
            document = view.document(first.extraction_id)
            states_more = (page_info.stated or 0) > page_info.rows
            if states_more or (
                document and json_replies.says_there_is_more(document, page_info.rows)
            ):
                detail = "the second page repeats the first"
                yield paged.first, paged.first.as_gap(Cause.ENDED_EARLY, detail)

    def notes(self) -> Iterator[str]:
        """Yield a note for each kind of list whose site may ignore the paging parameter."""
        for paged in self._repeating():
            assert paged.rules
            yield (
                f"The second page of {paged.first.url} repeats the first, which is full. The site "
                f"may ignore `{paged.rules.param or 'paginate'}`, and have more. Check `paginate`."
            )

    def _repeating(self) -> Iterator[PagedList]:
        """Yield one list of each kind whose every list repeats its full first page."""
        turning = set(self._lists.multi_page_kinds)
        for paged in self._paged:
            first = paged.first
            is_repeated = paged.pages[1:] and self._view.items(paged.pages[1])
            if not is_repeated or first.job.page_kind in turning:
                continue
            if looks_full(first) and not self._lists.has_its_total(paged):
                turning.add(first.job.page_kind)
                yield paged
