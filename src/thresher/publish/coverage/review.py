"""Weigh all that a run read. It is either given more to look at, or its coverage is settled."""

from collections.abc import Callable, Iterator

from sqlalchemy import Connection

from thresher.archive.captures import Archive
from thresher.model.context import Context
from thresher.model.coverage import LOST_LINKS, Cause, Coverage, Gap, RemovalEvidence
from thresher.model.job import Job, NewJob
from thresher.model.run import Run
from thresher.publish.coverage import (
    append_mode,
    list_order,
    page_gaps,
    source_gaps,
    validator_samples,
)
from thresher.publish.coverage.follow_ups import Requests
from thresher.publish.coverage.frames_and_styles import UnreadParts
from thresher.publish.coverage.join_gaps import StrayJoins, is_only_withheld
from thresher.publish.coverage.kept_records import Keeping, possible_moves
from thresher.publish.coverage.list_gaps import Edges, Readings
from thresher.publish.coverage.lists import Lists
from thresher.publish.coverage.losses import Former, Losses
from thresher.publish.coverage.page_gaps import PageChecks
from thresher.publish.coverage.page_numbers import has_page_number
from thresher.publish.coverage.probes import Probes
from thresher.publish.coverage.run_view import Survey
from thresher.source.source import Source
from thresher.store import runs
from thresher.store.database import Database
from thresher.store.pages import visits
from thresher.store.pages.visits import Visit
from thresher.store.queue import trust


def outdated_jobs(survey: Survey, visit: Visit) -> Iterator[Job]:
    """A join, whose half row is old, and a later page that is now past the list's end."""
    job, id = visit.job, visit.extraction_id
    may_lead = survey.is_listing(visit) or survey.has_joins(job.page_kind)
    if not (job.meta.again and id and may_lead) or visit.gap or visit.verdict == "redirect":
        return
    targets = (survey.planner.target_of(job, link) for link in survey.reading(id).links)
    linked = {visits.key_of(one) for one in targets if isinstance(one, NewJob)}
    for child in visits.children(survey.conn, survey.run.id, job):
        is_join = Context.decode(child.job.context).join
        if visits.key_of(child.job) not in linked and (is_join or _is_past_the_end(survey, child)):
            yield child.job


def _is_past_the_end(survey: Survey, page: Visit) -> bool:
    was_linked = not (page.job.meta.turned or page.job.meta.recalled)
    is_later = survey.is_listing(page) and has_page_number(page.url)
    return was_linked and is_later and not survey.items(page)


_LEASE_SECONDS = 300


def review(
    database: Database, archive: Archive, source: Source, run: Run, *, has_workers: bool
) -> Coverage | None:
    """None if the run has more to do first, after which it is to be reviewed again."""
    keep_alive = runs.renewer(database, run, _LEASE_SECONDS)
    keep_alive()
    with database.read() as conn:
        survey = Survey(conn, archive, source, run, keep_alive)
        requests = Requests(survey, has_workers=has_workers)
        samples = validator_samples.Sampling(survey, requests)
        samples.check()
        weighing = _Review(survey, requests, keep_alive)
        coverage = weighing.coverage()
    with database.write() as conn:
        at = runs.hold(conn, run)
        trust.save(conn, run.source_id, source.spec.version, samples.lying, at)
        if requests:
            requests.save(conn, at, weighing.next_round)
            return None
        coverage.notes += _lies_found(conn, source, run)
    return coverage


def _lies_found(conn: Connection, source: Source, run: Run) -> list[str]:
    found = trust.distrusted_since(conn, run.source_id, source.spec.version, run.started_at)
    return [validator_samples.note(host, basis) for host, basis in found]


class _Review:
    """Each step counts on those before it, so the first that asks for anything ends the round."""

    def __init__(self, survey: Survey, requests: Requests, keep_alive: Callable[[], None]) -> None:
        self._survey, self._requests = survey, requests
        unusual = visits.unusual(survey.conn, survey.run.id)
        self._unusual = [visit for visit in unusual if not is_only_withheld(visit)]
        self._stray_joins = StrayJoins(survey, keep_alive)
        self.next_round = 1 + max((one.job.meta.again for one in unusual), default=0)
        self._fruitful = {
            one.job.meta.again for one in self._unusual if one.verdict == "ok" and not one.gap
        }
        self._lists = lists = Lists(survey)
        self._losses = Losses(survey, [one.pages[-1] for one in lists.all if one.rules])
        self._readings = [Readings(survey, lists, requests, one) for one in lists.all]
        self._probes = Probes(survey, lists, self._losses, requests)
        self._found = Coverage(survey.run.options)
        self._moved: dict[int, list[Former]] = {}  # what may now be behind each job's page
        self._believed: dict[int, RemovalEvidence] = {}  # by job

    def coverage(self) -> Coverage:
        """It counts only if nothing has been asked for."""
        options, samples = self._survey.run.options, len(self._requests)
        steps = [self._drop_outdated_jobs, self._check_joins]
        steps += [self._unite_the_readings, self._check_pages]
        if options.covers_the_site or options.kind == "discover":
            steps += [self._probe_the_paging, self._check_lists, self._check_moves]
        for step in [*steps, self._conclude]:
            if len(self._requests) == samples:
                step()
        return self._found

    def _drop_outdated_jobs(self) -> None:
        for visit in self._unusual:
            for job in outdated_jobs(self._survey, visit):
                self._requests.drop(job)

    def _check_joins(self) -> None:
        marks, accepted = self._stray_joins.gaps()
        self._found.believed += accepted
        for gap in marks:
            self._requests.mark(gap)

    def _unite_the_readings(self) -> None:
        """Take from each look the rows, and the pages, that the run has not."""
        survey = self._survey
        for look in (look for readings in self._readings for look in readings.fills()):
            assert look.extraction_id
            self._found.fills.add(look.job.id)
            self._losses.found_in(look.extraction_id)
            links = survey.reading(look.extraction_id).links
            for job in (survey.planner.target_of(look.job, link) for link in links):
                if isinstance(job, NewJob) and not visits.of_page(
                    survey.conn, survey.run.id, job.page
                ):
                    self._requests.add(job)
        self._losses.settle()
        append_mode.take_held_pages(survey, self._requests, self._found)

    def _check_pages(self) -> None:
        for visit in self._unusual:
            if (
                visit.outcome == "gone"
                and self._may_come_back(visit)
                and self._may_ask_again(visit)
            ):
                self._requests.again(visit)
        checks = PageChecks(self._survey, self._lists, self._losses)
        known = list(page_gaps.open_end_gaps(self._survey, self._requests))
        if self._survey.run.options.covers_the_site:
            known += UnreadParts(self._survey, self._losses, self._requests).gaps()
        for visit, gap in checks.gaps(self._unusual, known):
            self._doubt(visit, gap)

    def _probe_the_paging(self) -> None:
        for visit, gap in (*self._probes.before_the_second_page(), *self._probes.never_turned()):
            if not self._is_believed(visit, gap):
                self._found.gaps.append(gap)
        self._probes.past_the_end()
        self._found.notes += self._probes.notes()

    def _check_lists(self) -> None:
        losses, within = self._losses, set[Former]()
        told = {gap.job: gap for gap in self._found.gaps}
        for readings in self._readings:
            first = readings.paged.first
            gap = told.get(first.job.id) or self._unsettled(readings)
            if gap:
                for page in readings.paged.pages:
                    self._keep(dict.fromkeys(losses.behind(page), gap))
            elif losses.may_remove:
                within |= self._check_edges(readings)
        owners = [one for one in losses.owners() if not one.gap and losses.behind(one)]
        if losses.may_remove:
            for owner in owners:
                if gap := self._probes.no_longer_linked(owner, within):
                    self._doubt(owner, gap)
            self._probes.as_a_member(owners)

    def _unsettled(self, readings: Readings) -> Gap | None:
        sign = readings.sign()
        if sign and sign.cause == Cause.OVERLAP and self._is_harmless(readings):
            return None
        if (
            sign is None
            or self._is_believed(readings.paged.first, sign)
            or readings.make_up_for(sign)
        ):
            return None
        self._found.gaps.append(sign)
        return sign

    def _is_harmless(self, readings: Readings) -> bool:
        """Whether a list with rows on two pages is a view of a whole one, or always had them."""
        survey, paged = self._survey, readings.paged
        if self._lists.is_a_view_of_another(paged):
            return True
        before = self._lists.as_published(paged)
        usual, now = (
            len(list_order.scattered(one)) for one in (before, readings.pages(paged.pages))
        )
        return 0 < now <= 1.5 * usual + 1 and usual > 0 and not survey.beliefs.gaps_of(paged.first)

    def _check_edges(self, readings: Readings) -> set[Former]:
        edges = Edges(self._survey, self._lists, self._losses, self._requests, readings)
        edges.weigh()
        doubted = edges.doubted
        for own in dict.fromkeys(
            gap for gap in doubted.values() if gap.cause.rule.covers == "list"
        ):
            if self._is_believed(readings.paged.first, own):
                doubted = {former: gap for former, gap in doubted.items() if gap != own}
            else:
                self._found.gaps.append(own)
        self._keep(doubted)
        # Rows that a page's gap keeps need no search behind it.
        return edges.within | {
            one for one, gap in doubted.items() if gap.cause.rule.covers == "page"
        }

    def _check_moves(self) -> None:
        for move in possible_moves(self._survey, self._losses):
            if not move.to.gap:
                self._doubt(move.to, move.gap)
                continue
            self._moved[move.to.job.id] = move.formers
            for former in move.slipped:  # its own page may show that it has gone
                self._requests.recall(former, move.to)

    def _conclude(self) -> None:
        found, lists, losses = self._found, self._lists, self._losses
        Keeping(self._survey, lists, losses, found).add(
            self._unusual, self._moved, self._is_believed
        )
        found.removals = losses.evidence(self._believed)
        guests = source_gaps.gaps(self._survey)
        found.gaps += [gap for gap in guests if not self._survey.beliefs.accepts(gap)]
        found.notes += append_mode.notes(self._survey, lists, losses)
        found.is_fresh = not any(one.first.outcome == "not_due" for one in lists.all)

    def _keep(self, doubted: dict[Former, Gap]) -> None:
        for former, gap in doubted.items():
            if former.was.id not in self._found.doubted:
                for one in former.with_descendants():
                    self._found.doubted.setdefault(one.was.id, gap)

    def _is_believed(self, visit: Visit, gap: Gap) -> bool:
        if why := self._survey.beliefs.settled(visit, gap):
            self._found.believed.append(gap)
            self._believed[visit.job.id] = why
        return bool(why)

    def _doubt(self, visit: Visit, gap: Gap) -> None:
        """Ask for the page once more. If it has been, it is a gap."""
        if self._is_believed(visit, gap):
            if gap.cause == Cause.REPEATS:
                self._lists.disregard(visit)
            return
        if visit.gap in LOST_LINKS:  # it is only the letter of its earlier gap that must last
            return
        if self._may_ask_again(visit) and self._requests.again(visit):
            # Once a list's cursors have changed, the link that is lost may be its last page's.
            paged = self._lists.of(visit) if gap.cause == Cause.UNLINKED else None
            if paged and paged.rules and not paged.pages[-1].job.meta.again:
                self._requests.again(paged.pages[-1])
            return
        self._requests.mark(gap)
        # Its earlier links would lead there too, but only a page at a time.
        for former in self._losses.behind(visit):
            if not former.is_reached and self._survey.is_listing(former):
                self._requests.recall(former, visit)

    def _may_ask_again(self, visit: Visit) -> bool:
        """Once; and further while new logins bring pages back, as each may lapse in turn."""
        again = visit.job.meta.again
        may_have_lapsed = self._survey.source.spec.login and visit.verdict == "gone"
        return not again or bool(may_have_lapsed and again in self._fruitful)

    def _may_come_back(self, visit: Visit) -> bool:
        """A 404 may pass, and is also what some sites tell a visitor whose login has lapsed."""
        survey = self._survey
        if visit.gap or visit.job.meta.past_end:
            return False
        if self._lists.position(visit) and self._losses.behind(visit):
            return True  # a last page that fails may answer just as the list's end does
        is_new = survey.published(visit.job) is None
        if is_new and survey.source.spec.login:
            return True
        had_records = any(one.records for one in self._losses.of(visit))
        # A first run meets all of a site's dead links, and asks for none twice.
        is_one = survey.is_about_one_thing(visit.job.page_kind) or not survey.is_listing(visit)
        return is_one and (had_records or (is_new and survey.publication > 0))
