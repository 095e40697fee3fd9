"""Weigh all that a run read. It is either given more to look at, or its coverage is settled."""

import time
from collections.abc import Iterable
from functools import partial

from sqlalchemy import Connection

from thresher.archive.captures import Archive
from thresher.model.context import INDEXES
from thresher.model.coverage import Cause, Coverage, Evidence, Gap
from thresher.model.job import CHECK, NewJob
from thresher.model.run import Run
from thresher.run.coverage import appending, sampling
from thresher.run.coverage.lists import Lists, PagedList
from thresher.run.coverage.losses import Former, Losses
from thresher.run.coverage.page_checks import PageChecks
from thresher.run.coverage.probes import Probes
from thresher.run.coverage.requests import Requests
from thresher.run.coverage.rereading import ListReview
from thresher.run.coverage.survey import Survey
from thresher.run.planning.planner import PAST_HOPS
from thresher.source.source import Source
from thresher.store import runs
from thresher.store.database import Database
from thresher.store.outbox import journal
from thresher.store.pages import tally, visits
from thresher.store.pages.visits import Visit
from thresher.store.queue import trust

_LEASE_SECONDS, _RENEW_SECONDS = 300, 60


def review(
    database: Database, archive: Archive, source: Source, run: Run, *, has_workers: bool
) -> Coverage | None:
    """None if the run has more to do first, after which it is to be reviewed again."""
    renew_at = 0.0

    def keep_alive() -> None:
        nonlocal renew_at
        if time.monotonic() > renew_at:
            renew_at = time.monotonic() + _RENEW_SECONDS
            with database.write() as conn:
                runs.hold(conn, run, _LEASE_SECONDS)

    keep_alive()
    with database.read() as conn:
        survey = Survey(conn, archive, source, run, keep_alive)
        requests = Requests(survey, has_workers=has_workers)
        samples = sampling.Sampling(survey, requests)
        samples.check()
        weighing = _Review(survey, requests)
        coverage = weighing.coverage()
    with database.write() as conn:
        at = runs.hold(conn, run)
        trust.save(conn, run.source_id, source.spec.version, samples.lying, at)
        for host, basis in (one for one, lies in samples.lying.items() if lies):
            journal.note(conn, run.id, sampling.note(host, basis))
        if requests:
            requests.save(conn, at, weighing.next_round)
            return None
        coverage.notes += _lies_found(conn, source, run)
    return coverage


def _lies_found(conn: Connection, source: Source, run: Run) -> list[str]:
    found = trust.lies_since(conn, run.source_id, source.spec.version, run.started_at)
    return [sampling.note(host, basis) for host, basis in found]


class _Review:
    def __init__(self, survey: Survey, requests: Requests) -> None:
        self._survey, self._requests = survey, requests
        self._beliefs = survey.beliefs
        self._unusual = visits.unusual(survey.conn, survey.run.id)
        self.next_round = 1 + max((one.job.trail.again for one in self._unusual), default=0)
        self._lists = Lists(survey)
        self._losses = Losses(survey, [one.pages[-1] for one in self._lists.all if one.rules])
        self._found = Coverage(survey.run.options)
        self._settled: dict[int, Evidence] = {}  # by job

    def coverage(self) -> Coverage:
        """It counts only if nothing has been asked for."""
        options, requests = self._survey.run.options, self._requests
        waiting = len(requests)
        reviews = [
            ListReview(self._survey, self._lists, self._losses, requests, one)
            for one in self._lists.all
        ]
        for look in (look for one in reviews for look in one.fills()):
            self._fill(look)
        self._losses.settle()
        if len(requests) > waiting:
            return self._found
        self._ask_again_for_the_gone()
        for visit, gap in PageChecks(self._survey, self._lists, self._losses).gaps(self._unusual):
            self._doubt(visit, gap)
        appending.take_held_pages(self._survey, requests, self._found)
        if len(requests) == waiting and (options.covers_the_site or options.kind == "discover"):
            self._review_lists(reviews)
        if not requests:
            self._gather()
        return self._found

    def _is_believed(self, visit: Visit, gap: Gap) -> bool:
        if why := self._beliefs.settled(visit, gap):
            self._found.believed.append(gap)
            self._settled[visit.job.id] = why
        return bool(why)

    def _doubt(self, visit: Visit, gap: Gap) -> None:
        """Ask for the page once more. If it has been, it is a gap."""
        if self._is_believed(visit, gap):
            return
        if not self._may_ask_again(visit) or not self._requests.again(visit):
            self._requests.mark(gap)
            # Its earlier links would lead there too, but only a page at a time.
            for former in self._losses.behind(visit):
                if not former.is_reached and self._survey.is_listing(former):
                    self._requests.recall(former, visit)

    def _may_ask_again(self, visit: Visit) -> bool:
        """Once; and further while new logins bring pages back, as each may lapse in turn."""
        again = visit.job.trail.again
        if not (again and self._survey.source.spec.login and visit.verdict == "gone"):
            return not again
        others = (one for one in self._unusual if one.job.trail.again == again)
        return any(one.verdict == "ok" and not one.gap for one in others)

    def _ask_again_for_the_gone(self) -> None:
        """A 404 may pass, and is also what some sites tell a visitor whose login has lapsed."""
        survey = self._survey
        for visit in self._unusual:
            if visit.outcome == "gone" and not visit.gap and self._may_ask_again(visit):
                was = survey.published(visit.job)
                is_new_behind_a_login = was is None and survey.source.spec.login
                had_records = any(one.records for one in self._losses.of(visit))
                if (is_new_behind_a_login and not visit.job.trail.past_end) or (
                    had_records and not survey.is_listing(visit)
                ):
                    self._requests.again(visit)

    def _review_lists(self, reviews: list[ListReview]) -> None:
        survey, requests, losses, found = self._survey, self._requests, self._losses, self._found
        probes, waiting = Probes(survey, self._lists, losses, requests), len(requests)
        steps = {visit.job.id: (visit, gap) for visit, gap in probes.before_the_second_page()}
        probes.past_the_end()
        found.notes += probes.notes()
        if len(requests) > waiting:
            return
        explained: set[Former] = set()
        for paged, verdict in zip(self._lists.all, reviews, strict=True):
            verdict.review(partial(self._is_believed, paged.first))
            explained |= verdict.explained
            self._keep(verdict.doubted.items())
            if verdict.gap and paged.first.job.id not in steps:
                found.gaps.append(verdict.gap)
        found.gaps += [gap for visit, gap in steps.values() if not self._is_believed(visit, gap)]
        owners = [one for one in losses.owners() if not one.gap and losses.behind(one)]
        for owner in owners if losses.may_remove else ():
            if gap := probes.no_longer_linked(owner, explained):
                self._doubt(owner, gap)
        self._check_the_login(owners if losses.may_remove else [])

    def _fill(self, look: Visit) -> None:
        """Take from a look the rows, and the pages, that the run has not."""
        survey = self._survey
        assert look.extraction_id
        self._found.fills.add(look.job.id)
        self._losses.found_in(look.extraction_id)
        for link in survey.reading(look.extraction_id).links:
            job = survey.planner.target_of(look.job, link)
            if isinstance(job, NewJob) and not visits.of_page(survey.conn, survey.run.id, job.page):
                self._requests.add(job)

    def _check_the_login(self, owners: list[Visit]) -> None:
        """A site may show a guest fewer rows, with no sign. The last page to lose any tells."""
        survey, login = self._survey, self._survey.source.spec.login
        read = [one for one in owners if one.verdict == "ok" and not one.job.trail.again]
        if not login or login.success or not read:
            return
        last = max(read, key=lambda one: one.job.id)
        look = self._requests.look(last.job, CHECK, last, signed_in=True)
        lost = {
            i
            for one in owners
            for former in self._losses.behind(one)
            for i in self._losses.lost_items(former)
        }
        if look and not lost.isdisjoint(survey.items(look)):
            for visit in read:
                self._requests.again(visit)

    def _keep(self, formers: Iterable[tuple[Former, Gap]]) -> None:
        for former, gap in formers:
            self._found.doubted.setdefault(former.was.id, gap)

    def _gather(self) -> None:
        """Add the gaps that jobs ended with, and work out what stays and why the rest goes."""
        survey, found, losses = self._survey, self._found, self._losses
        gaps: dict[int, Gap] = {}
        for visit in self._unusual:
            if visit.gap:
                letter = self._beliefs.failure_of(visit)
                gap = visit.as_gap(visit.gap, visit.gap_detail)
                if visit.outcome == "failed" and self._is_believed(visit, gap):
                    continue
                gaps[visit.job.id] = gap = gap._replace(
                    dismissed=bool(letter and letter.state == "dismissed")
                )
                for was in visits.published(survey.conn, survey.run.source_id, visit.job.page):
                    if not survey.was_read(was):
                        found.doubted[was.id] = gap
                self._keep((former, gap) for former in losses.behind(visit))
        for visit in self._unusual:
            if its_gap := gaps.get(visit.job.trail.recalled):
                self._keep_recalled(visit, its_gap)
        for paged in self._lists.all:
            self._keep_the_old_end(paged, gaps)
        found.gaps += [*gaps.values(), *self._blind_spots()]
        found.removals = losses.evidence(self._settled)
        found.notes += appending.notes(survey, self._lists, losses)
        found.is_fresh = not any(one.first.outcome == "not_due" for one in self._lists.all)

    def _keep_the_old_end(self, paged: PagedList, gaps: dict[int, Gap]) -> None:
        """What stands in for a page may do so for the end too, and must not become its measure."""
        gap = next((gaps[one.job.id] for one in paged.pages if one.job.id in gaps), None)
        was = self._survey.first_published(paged.pages[-1].job) if gap else None
        if gap and was and not self._lists.items(paged.pages[-1]):
            self._found.doubted.setdefault(was.id, gap)

    def _keep_recalled(self, visit: Visit, gap: Gap) -> None:
        """A join's half row is old. A listing's old links are the only record of what lies on."""
        if visit.extraction_id and not self._survey.is_listing(visit):
            self._found.doubted[visit.extraction_id] = gap
        for former in self._losses.of(visit) if self._survey.is_listing(visit) else ():
            reading = self._survey.reading(former.was.id)
            if self._lists.next_job(visit.job, reading) and not self._lists.leads_on(visit):
                self._found.doubted[former.was.id] = gap

    def _blind_spots(self) -> Iterable[Gap]:
        """Gaps behind which any page may lie."""
        survey, conn, run = self._survey, self._survey.conn, self._survey.run
        if pending := visits.first_pending(conn, run.id):
            yield pending.as_gap(Cause.PENDING)
        if url := tally.first_skipped(conn, run.id, PAST_HOPS):
            yield Gap(Cause.HOPS, url)
        since = runs.last_complete_at(conn, run.source_id) if self._losses.may_remove else None
        leading = {*survey.source.leading_kinds, *INDEXES}
        for visit in self._unusual if since else ():
            if visit.gap == Cause.FAILED and visit.job.page_kind in leading:
                letter, paged = self._beliefs.failure_of(visit), self._lists.of(visit)
                is_known = letter and (
                    letter.first_at <= (since or 0) or letter.state == "dismissed"
                )
                is_placed = (
                    paged and paged.rules and self._lists.position(visit)
                )  # its list's review covers it
                if not (
                    is_known or is_placed or visits.published(conn, run.source_id, visit.job.page)
                ):
                    yield visit.as_gap(Cause.NEW_FAILURE)
