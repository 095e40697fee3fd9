"""Run one round of a run's coverage review. The package's docstring lists its steps."""

from collections.abc import Iterator
from itertools import chain

from thresher.archive.captures import Archive
from thresher.model.context import Context
from thresher.model.coverage import LOST_LINKS, Cause, Coverage, Gap, RemovalEvidence
from thresher.model.job import Job, NewJob
from thresher.model.run import Run
from thresher.publish.coverage import (
    append_mode,
    child_gaps,
    page_gaps,
    source_gaps,
    validator_samples,
)
from thresher.publish.coverage.follow_ups import FollowUps
from thresher.publish.coverage.frames_and_styles import FramesAndStyles
from thresher.publish.coverage.join_gaps import JoinGaps, is_only_withheld
from thresher.publish.coverage.kept_records import KeptRecords, possible_moves
from thresher.publish.coverage.list_gaps import EdgeCheck, ListReadings
from thresher.publish.coverage.lists import Lists, PagedList
from thresher.publish.coverage.losses import Losses, OldPage
from thresher.publish.coverage.page_gaps import PageGaps
from thresher.publish.coverage.page_numbers import has_page_number
from thresher.publish.coverage.probes import Probes
from thresher.publish.coverage.run_view import RunView
from thresher.source.source import Source
from thresher.store import runs
from thresher.store.database import Database
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit
from thresher.store.queue import trust

_LEASE_SECONDS = 300


def review(
    database: Database, archive: Archive, source: Source, run: Run, *, has_workers: bool
) -> Coverage | None:
    """Return the run's coverage, or None if the review has first given it more to do.

    After None, call it again once the new jobs are done. Without workers no job is added.
    """
    keep_alive = runs.lease_renewer(database, run, _LEASE_SECONDS)
    keep_alive()
    with database.read() as conn:
        view = RunView(conn, archive, source, run, keep_alive)
        follow_ups = FollowUps(view, has_workers=has_workers)
        sampler = validator_samples.ValidatorSampler(view, follow_ups)
        sampler.check()
        this_round = _Round(view, follow_ups)
        coverage = this_round.coverage()
    with database.write() as conn:
        at = runs.renew_lease(conn, run)
        trust.save(conn, run.source_id, source.spec.version, sampler.distrusted, at)
        if follow_ups:
            follow_ups.save(conn, at, this_round.next_round)
            return None
        coverage.notes += validator_samples.distrust_notes(conn, source, run)
    return coverage


class _Round:
    """One round. Each step relies on those before, so the first to need a follow-up ends it."""

    def __init__(self, view: RunView, follow_ups: FollowUps) -> None:
        self._view, self._follow_ups = view, follow_ups
        unusual = visits.unusual(view.conn, view.run.id)
        self._unusual = [visit for visit in unusual if not is_only_withheld(visit)]
        self._join_gaps = JoinGaps(view)
        self.next_round = 1 + max((visit.job.meta.again for visit in unusual), default=0)
        self._rounds_that_helped = {
            visit.job.meta.again
            for visit in self._unusual
            if visit.verdict == "ok" and not visit.gap
        }
        self._lists = lists = Lists(view)
        self._losses = Losses(view, [paged.pages[-1] for paged in lists.all if paged.rules])
        self._readings = [ListReadings(view, lists, follow_ups, paged) for paged in lists.all]
        self._probes = Probes(view, lists, self._losses, follow_ups)
        self._coverage = Coverage(view.run.options)
        self._moved: dict[int, list[OldPage]] = {}  # what may now be behind each job's page
        self._believed: dict[int, RemovalEvidence] = {}  # by job

    def coverage(self) -> Coverage:
        """Run the steps. The result is valid only if none of them asked for a follow-up."""
        options = self._view.run.options
        samples = len(self._follow_ups)  # those of validators do not end the round
        steps = [self._drop_outdated_jobs, self._check_joins]
        steps += [self._merge_looks, self._check_pages]
        if options.covers_the_site or options.kind == "discover":
            steps += [self._check_paging, self._check_lists, self._check_moves]
        for step in [*steps, self._check_children, self._conclude]:
            if len(self._follow_ups) == samples:
                step()
        return self._coverage

    def _drop_outdated_jobs(self) -> None:
        for visit in self._unusual:
            for job in _outdated_jobs(self._view, visit):
                self._follow_ups.drop_job(job)

    def _check_joins(self) -> None:
        marks, accepted = self._join_gaps.gaps()
        self._coverage.believed += accepted
        for gap in marks:
            self._follow_ups.mark_gap(gap)

    def _merge_looks(self) -> None:
        """Add to the run the rows and the linked pages that only a look has found."""
        view = self._view
        looks = (readings.looks_with_new_items() for readings in self._readings)
        for look in chain.from_iterable(looks):
            assert look.extraction_id
            self._coverage.fills.add(look.job.id)
            self._losses.restore_records_of(look.extraction_id)
            links = view.reading(look.extraction_id).links
            for job in (view.planner.target_of(look.job, link) for link in links):
                if isinstance(job, NewJob) and not view.visits_of_page(job.page):
                    self._follow_ups.add_job(job)
        self._losses.mark_losing_pages()
        append_mode.take_held_pages(view, self._follow_ups, self._coverage)

    def _check_pages(self) -> None:
        for visit in self._unusual:
            is_gone = visit.outcome == "gone"
            if is_gone and self._may_come_back(visit) and self._may_ask_again(visit):
                self._follow_ups.refetch(visit)
        checks = PageGaps(self._view, self._lists, self._losses)
        known = list(page_gaps.open_end_gaps(self._view, self._follow_ups))
        if self._view.run.options.covers_the_site:
            known += FramesAndStyles(self._view, self._losses, self._follow_ups).gaps()
        for visit, gap in checks.gaps(self._unusual, known):
            self._refetch_or_mark(visit, gap)

    def _check_paging(self) -> None:
        probes = self._probes
        for visit, gap in (*probes.check_skipped_pages(), *probes.check_ignored_paging()):
            if not self._is_believed(visit, gap):
                self._coverage.gaps.append(gap)
        probes.check_past_the_end()
        self._coverage.notes += probes.notes()

    def _check_lists(self) -> None:
        """Keep the rows that a list may have skipped, and check the links that are lost."""
        losses, explained = self._losses, set[OldPage]()
        known = {gap.job: gap for gap in self._coverage.gaps}
        for readings in self._readings:
            first = readings.paged.first
            gap = known.get(first.job.id) or self._unresolved_gap(readings)
            if gap:
                self._keep_list(readings.paged, gap)
            elif losses.may_remove:
                explained |= self._check_edges(readings)
        self._keep_lists_sorted_alike()
        if losses.may_remove:
            owners = [
                page for page in losses.owners() if not page.gap and losses.losing_pages(page)
            ]
            for owner in owners:
                if gap := self._probes.check_lost_links(owner, explained):
                    self._refetch_or_mark(owner, gap)
            self._probes.check_after_login(owners)

    def _keep_list(self, paged: PagedList, gap: Gap) -> None:
        for page in paged.pages:
            self._keep(dict.fromkeys(self._losses.losing_pages(page), gap))

    def _keep_lists_sorted_alike(self) -> None:
        """Let a list's ties keep what the others of its kind have lost, as not all show them."""
        lists, causes = self._lists, (Cause.TIES, Cause.OVERLAP)
        tied = {gap.job: gap for gap in self._coverage.gaps if gap.cause in causes}
        firsts = (paged.first.job for paged in lists.all)
        by_kind = {job.page_kind: tied[job.id] for job in firsts if job.id in tied}
        for paged in lists.all:
            gap = by_kind.get(paged.first.job.page_kind)
            if gap and paged.first.job.id not in tied and any(map(lists.items, paged.pages[1:])):
                self._keep_list(paged, gap)

    def _unresolved_gap(self, readings: ListReadings) -> Gap | None:
        """Record and return the gap of a whole list, if rereading it has not settled that."""
        gap = readings.possible_gap()
        if gap is None or (gap.cause == Cause.OVERLAP and readings.overlap_is_harmless()):
            return None
        if self._is_believed(readings.paged.first, gap) or readings.resolves(gap):
            return None
        self._coverage.gaps.append(gap)
        return gap

    def _check_edges(self, readings: ListReadings) -> set[OldPage]:
        """Keep the rows lost at a list's page edges. Return the old pages that need no probe."""
        edges = EdgeCheck(self._view, self._lists, self._losses, self._follow_ups, readings)
        edges.run()
        doubted = edges.doubted
        list_gaps = (gap for gap in doubted.values() if gap.cause.rule.covers == "list")
        for own in dict.fromkeys(list_gaps):
            if self._is_believed(readings.paged.first, own):
                doubted = {old_page: gap for old_page, gap in doubted.items() if gap != own}
            else:
                self._coverage.gaps.append(own)
        self._keep(doubted)
        # Rows that a page's gap keeps need no search behind it.
        kept = {old for old, gap in doubted.items() if gap.cause.rule.covers == "page"}
        return edges.explained | kept

    def _check_moves(self) -> None:
        for move in possible_moves(self._view, self._losses):
            if not move.to.gap:
                self._refetch_or_mark(move.to, move.gap)
                continue
            self._moved[move.to.job.id] = move.old_pages
            for old in move.slipped:  # its own page may show that it has gone
                self._follow_ups.revisit(old, move.to)

    def _check_children(self) -> None:
        for gap, old_pages in child_gaps.gaps(self._view, self._losses).items():
            if not self._is_believed(self._view.visit_by_id(gap.job), gap):
                self._coverage.gaps.append(gap)
                self._keep(dict.fromkeys(old_pages, gap))

    def _conclude(self) -> None:
        """Fill in what each gap keeps, the evidence for each removal, and the source's gaps."""
        found, lists, losses = self._coverage, self._lists, self._losses
        kept = KeptRecords(self._view, lists, losses, found)
        kept.add(self._unusual, self._moved, self._is_believed)
        found.removals = losses.removal_evidence(self._believed)
        signed_out = source_gaps.signed_out_gaps(self._view)
        found.gaps += [gap for gap in signed_out if not self._view.letters.is_accepted(gap)]
        found.notes += append_mode.notes(self._view, lists, losses)
        found.is_fresh = not any(paged.first.outcome == "not_due" for paged in lists.all)

    def _keep(self, doubted: dict[OldPage, Gap]) -> None:
        """Keep these old pages in doubt, with all that they led to."""
        for old_page, gap in doubted.items():
            if old_page.published.id not in self._coverage.doubted:
                for old in old_page.with_descendants():
                    self._coverage.doubted.setdefault(old.published.id, gap)

    def _is_believed(self, visit: Visit, gap: Gap) -> bool:
        """Return True, and record why, if the site is now believed in spite of this gap."""
        if why := self._view.letters.why_believed(visit, gap):
            self._coverage.believed.append(gap)
            self._believed[visit.job.id] = why
        return bool(why)

    def _refetch_or_mark(self, visit: Visit, gap: Gap) -> None:
        """Fetch a doubtful page once more or, if that has been done, mark it as a gap."""
        if self._is_believed(visit, gap):
            if gap.cause == Cause.REPEATS:
                self._lists.treat_as_past_end(visit)
            return
        if visit.gap in LOST_LINKS:  # it is only the letter of its earlier gap that must last
            return
        if self._may_ask_again(visit) and self._follow_ups.refetch(visit):
            # Once a list's cursors have changed, the link that is lost may be its last page's.
            paged = self._lists.list_of(visit) if gap.cause == Cause.UNLINKED else None
            if paged and paged.rules and not paged.pages[-1].job.meta.again:
                self._follow_ups.refetch(paged.pages[-1])
            return
        self._follow_ups.mark_gap(gap)
        # Its earlier links would lead there too, but only a page at a time.
        for old in self._losses.losing_pages(visit):
            if not old.is_reached and self._view.is_listing(old):
                self._follow_ups.revisit(old, visit)

    def _may_ask_again(self, visit: Visit) -> bool:
        """Allow one refetch, and more while new logins bring pages back, as each may lapse."""
        again = visit.job.meta.again
        may_have_lapsed = self._view.source.spec.login and visit.verdict == "gone"
        return not again or bool(may_have_lapsed and again in self._rounds_that_helped)

    def _may_come_back(self, visit: Visit) -> bool:
        """Return True if a page that is gone is worth a second request.

        A 404 may pass, and is also what some sites tell a visitor whose login has lapsed.
        """
        view = self._view
        if visit.gap or visit.job.meta.past_end:
            return False
        if self._lists.position(visit) and self._losses.losing_pages(visit):
            return True  # a last page that fails may answer just as the list's end does
        is_new = view.last_published(visit.job) is None
        if is_new and view.source.spec.login:
            return True
        had_records = any(old.records for old in self._losses.old_pages(visit))
        # A first run meets all of a site's dead links, and asks for none twice.
        is_detail = view.is_detail_kind(visit.job.page_kind) or not view.is_listing(visit)
        return is_detail and (had_records or (is_new and view.publication > 0))


def _outdated_jobs(view: RunView, visit: Visit) -> Iterator[Job]:
    """Yield the jobs that a page led to before its refetch, and that are now out of date.

    Such a job carries an old half row or old variables, or is now past the end of its list.
    """
    job, id = visit.job, visit.extraction_id
    may_lead = view.is_listing(visit) or view.has_joins(job.page_kind)
    if not (job.meta.again and id and may_lead) or visit.gap or visit.verdict == "redirect":
        return
    targets = (view.planner.target_of(job, link) for link in view.reading(id).links)
    linked = {visits.key_of(target) for target in targets if isinstance(target, NewJob)}
    for child in view.children(job):
        is_stale = Context.decode(child.job.context).adds_values_to(job.context)
        if visits.key_of(child.job) not in linked and (is_stale or _is_past_the_end(view, child)):
            yield child.job


def _is_past_the_end(view: RunView, page: Visit) -> bool:
    was_linked = not (page.job.meta.turned or page.job.meta.recalled)
    is_later = view.is_listing(page) and has_page_number(page.url)
    return was_linked and is_later and not view.items(page)
