"""Work out which published extractions, and so which records, each of a run's gaps keeps.

A gap keeps what its page gave and led to. It also keeps the records that may have moved to its
page, as when a listing is renamed, or entries shift from one sitemap to the next.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from thresher.crawl.planner import PAST_HOPS
from thresher.model.context import INDEXES, SITEMAP, Context
from thresher.model.coverage import Cause, Coverage, Gap
from thresher.publish.coverage.lists import Lists, PagedList
from thresher.publish.coverage.losses import Losses, OldPage
from thresher.publish.coverage.page_numbers import has_page_number
from thresher.publish.coverage.run_view import RunView, is_in_doubt
from thresher.store import runs
from thresher.store.pages import run_counts, visits
from thresher.store.pages.visits import Published, Visit

_HARMLESS_IF_NEW = (Cause.DISALLOWED, Cause.DETOUR)


class KeptRecords:
    """Fills in `Coverage.gaps` and `Coverage.doubted` from the gaps that are marked on jobs."""

    def __init__(self, view: RunView, lists: Lists, losses: Losses, coverage: Coverage) -> None:
        self._view, self._lists, self._losses, self._coverage = view, lists, losses, coverage
        self._gaps: dict[int, Gap] = {}  # by job

    def add(
        self,
        unusual: list[Visit],
        moved: Mapping[int, list[OldPage]],
        is_believed: Callable[[Visit, Gap], bool],
    ) -> None:
        """Add the gaps of these visits, and those in the site, with what each of them keeps.

        `moved` has, by job id, the old pages whose records may have moved to that job's page.
        """
        for visit in unusual:
            if not (gap := self._gap_of(visit)):
                continue
            behind = [*self._losses.losing_pages(visit), *moved.get(visit.job.id, ())]
            if visit.gap == Cause.FAILED and visit.extraction_id:
                self._gaps[visit.job.id] = self._coverage.doubted[visit.extraction_id] = gap
                self._keep_behind_an_archived_copy(visit, behind, gap)
            elif not is_believed(self._view.visit_by_id(gap.job), gap):
                self._gaps[visit.job.id] = gap
                self._keep([*self._not_read_again(visit), *(old.published for old in behind)], gap)
        for visit in unusual:
            if gap := self._gaps.get(visit.job.meta.recalled):
                self._keep_recalled(visit, gap)
        for paged in self._lists.all:
            self._keep_the_old_end(paged)
        site_gaps = list(self._site_gaps(unusual))
        for id in self._losses.out_of_reach() if site_gaps else ():
            self._coverage.doubted.setdefault(id, site_gaps[0])
        self._coverage.gaps += [*dict.fromkeys(self._gaps.values()), *site_gaps]

    def _keep(self, extractions: list[Published], gap: Gap) -> None:
        for published in extractions:
            self._coverage.doubted.setdefault(published.id, gap)

    def _keep_behind_an_archived_copy(self, visit: Visit, behind: list[OldPage], gap: Gap) -> None:
        """For a failed page that was read from the archive, keep its joins and earlier doubts."""
        unreached = (old.published for old in behind if not old.is_reached)
        self._keep([page for page in unreached if page.id in self._view.in_doubt], gap)
        for child in self._view.children(visit.job):
            if Context.decode(child.job.context).join:
                self._keep_recalled(self._view.final(child), gap)

    def _not_read_again(self, visit: Visit) -> list[Published]:
        """Return a page's published extractions, but for those that the run read again."""
        view = self._view
        found = view.published_at(visit.job.page)
        return [published for published in found if not view.was_read(published)]

    def _gap_of(self, visit: Visit) -> Gap | None:
        """Return the gap that is marked on a visit, or None if it is harmless."""
        if visit.gap is None:
            return None
        final = self._view.final(visit)
        if visit.gap == Cause.DETOUR and final.gap not in (None, *_HARMLESS_IF_NEW):
            return self._gap_of(final)
        is_join = Context.decode(visit.job.context).join is not None
        is_failure = (
            visit.gap == Cause.FAILED
            or visit.outcome == "failed"
            or (visit.outcome == "disallowed" and is_join)
        )
        if visit.gap in _HARMLESS_IF_NEW and not is_failure:
            had_any = any(page.rows or page.verdict == "ok" for page in self._not_read_again(visit))
            if not (had_any or self._losses.losing_pages(visit)):
                return None
        letter = self._view.letters.failure_of(visit)
        dismissed = letter is not None and letter.state == "dismissed"
        gap = visit.as_gap(visit.gap, visit.gap_detail)
        return gap._replace(
            is_failure=is_failure, dismissed=dismissed and not gap.cause.rule.believed
        )

    def _keep_the_old_end(self, paged: PagedList) -> None:
        """Keep a doubtful list's old end, so that an error page does not become its measure."""
        gap = next(filter(None, (self._gaps.get(page.job.id) for page in paged.pages)), None)
        published = self._view.first_published(paged.pages[-1].job) if gap else None
        if gap and published and not self._lists.items(paged.pages[-1]):
            self._keep([published], gap)

    def _keep_recalled(self, visit: Visit, gap: Gap) -> None:
        """Put in doubt a page that was reached only by the old links of a page with a gap.

        A join's half row is old. A listing's old links are the only record of what lies beyond it.
        """
        view, lists = self._view, self._lists
        if visit.extraction_id and not view.is_listing(visit):
            self._coverage.doubted[visit.extraction_id] = gap
        else:
            now = lists.page_after(visit.job, visit.extraction_id)
            for old in self._losses.old_pages(visit):
                if lists.page_after(visit.job, old.published.id) not in (None, now):
                    self._keep([old.published], gap)

    def _site_gaps(self, unusual: list[Visit]) -> Iterator[Gap]:
        """Yield the gaps behind which any page of the site may lie."""
        conn, run = self._view.conn, self._view.run
        if pending := visits.first_pending(conn, run.id):
            yield pending.as_gap(Cause.PENDING)
        if url := run_counts.first_skipped(conn, run.id, PAST_HOPS):
            yield Gap(Cause.HOPS, url)
        if self._losses.may_remove and (since := runs.last_complete_at(conn, run.source_id)):
            new = (visit for visit in unusual if self._is_a_new_failure(visit, since))
            yield from (visit.as_gap(Cause.NEW_FAILURE) for visit in new)

    def _is_a_new_failure(self, visit: Visit, since: float) -> bool:
        """Return True if a new page that has never been read may hide the records of old ones."""
        view, kind = self._view, visit.job.page_kind
        is_leading = kind in view.source.leading_kinds or kind in INDEXES
        if not (visit.gap == Cause.FAILED and is_leading):
            return visit.gap in (Cause.FAILED, Cause.IN_PART) and self._may_be_an_old_page(visit)
        letter = view.letters.failure_of(visit)
        if letter and (letter.first_at <= since or letter.state == "dismissed"):
            return False
        # A later page of a list can hide only that list's rows, which its edges show.
        is_turned = view.paging_rules(kind) and self._lists.position(visit)
        return not (is_turned or view.published_at(visit.job.page))

    def _may_be_an_old_page(self, visit: Visit) -> bool:
        """Return True if a page may be new only because its request has a token that changes.

        That shows in the page before it, all of whose links are then new. A page is also new once
        an edit has given its kind steps, or taken them away.
        """
        view, job = self._view, visit.job
        letter = view.letters.failure_of(visit)
        if not self._unreached or (letter and letter.state == "dismissed"):
            return False
        if job.page in self._kept_for:
            return True
        if view.published_at(job.page):
            return False
        if letter and letter.first_at >= view.run.started_at and self._was_edited:
            return True
        if not job.parent:
            return False
        parent = view.visit_by_id(job.parent)
        if (before := view.first_published(parent.job)) is None:
            return not job.request.is_plain
        links = view.reading(before.id).links
        had = {link.identity for link in links if link.kind in (None, job.page_kind)}
        now = view.reading(parent.extraction_id).links if parent.extraction_id else ()
        return bool(had) and had.isdisjoint(link.identity for link in now)

    @cached_property
    def _unreached(self) -> list[bytes]:
        return self._losses.out_of_reach()

    @cached_property
    def _was_edited(self) -> bool:
        """Whether some of what is out of reach was read by rules that the source no longer has."""
        current = set(self._view.source.extractor_versions.values())
        return any(self._view.reading(id).version not in current for id in self._unreached)

    @cached_property
    def _kept_for(self) -> set[bytes]:
        """The new pages for whose sake the last publication kept what is out of reach."""
        gaps = filter(None, map(self._view.in_doubt.get, self._unreached))
        return {gap.page for gap in gaps if gap.cause == Cause.NEW_FAILURE}


class PossibleMove(NamedTuple):
    """A blank or unread listing, and the lost pages whose records may have moved to it."""

    to: Visit
    gap: Gap  # for that page, if it has none yet
    vanished: list[OldPage]  # listings of its kind
    slipped: list[OldPage]  # pages from the edge of another sitemap

    @property
    def old_pages(self) -> list[OldPage]:
        """The old pages to keep for as long as that listing is in doubt."""
        return [old for root in self.vanished + self.slipped for old in root.with_descendants()]


def possible_moves(view: RunView, losses: Losses) -> Iterator[PossibleMove]:
    """Yield each listing that says nothing, while others of its kind have lost records."""
    lost = {old: None for owner in losses.owners() for old in losses.losing_pages(owner)}
    kinds = {kind for old in lost for kind in (old.kind, old.owner.job.page_kind)}
    for kind in sorted(kinds & view.source.list_kinds):
        own = [old for old in lost if old.kind == kind and not old.owner.gap]
        vanished = [old for old in own if old.published.verdict == "ok" and _has_vanished(old)]
        slipped = [edge for old in own for edge in _at_an_edge(view, old)]
        for visit in view.visits_of_kinds([kind]):
            # What is behind a new page is what it has kept since an earlier run.
            may_matter = vanished or slipped or losses.losing_pages(visit)
            if may_matter and (_is_new_and_blank(view, visit) or _is_unread_sitemap(view, visit)):
                yield PossibleMove(visit, view.blank_gap(visit), vanished, slipped)


def _has_vanished(old: OldPage) -> bool:
    """Return True if a listing is no longer linked, and was not merely a list's later page."""
    is_later = old.job.meta.turned or has_page_number(old.published.url)
    return not old.is_reached and (old.kind == SITEMAP or not is_later)


def _at_an_edge(view: RunView, old: OldPage) -> list[OldPage]:
    """Return the pages that a sitemap lost from before its first entry or after its last."""
    if not (old.is_reached and old.kind == SITEMAP):
        return []
    before, now = view.items_of(old.published), set(view.items(old.owner))
    stayed = [at for at, item in enumerate(before) if item in now]
    within = set(before[stayed[0] : stayed[-1]]) if stayed else set()
    at_an_edge = (
        child for child, link in old.children if link and view.item_of(link) not in within
    )
    return [child for child in at_an_edge if child.loses and child.kind != SITEMAP]


def _is_new_and_blank(view: RunView, visit: Visit) -> bool:
    """Return True for a new listing that is linked, and so should have items, but has none."""
    final, job = view.final(visit), visit.job
    if job.meta.turned or job.meta.via or job.meta.recalled or not job.parent:
        return False
    if final.verdict not in ("ok", "gone") or not (final.extraction_id and view.is_listing(final)):
        return False
    return not (view.items_in(final.extraction_id, final.job.page_kind) or view.last_published(job))


def _is_unread_sitemap(view: RunView, visit: Visit) -> bool:
    """Return True for a sitemap in doubt. One that has always failed can hide no entry."""
    if visit.job.page_kind != SITEMAP or not is_in_doubt(visit):
        return False
    letter = view.letters.failure_of(visit)
    is_a_new_failure = letter and letter.first_at >= view.run.started_at
    return bool(is_a_new_failure or view.last_published(visit.job))
