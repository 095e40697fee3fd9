"""The further work that a review asks for before it gives its verdict."""

import msgspec
from sqlalchemy import Connection

from thresher.crawl import planner
from thresher.crawl.planner import CrawlPlan
from thresher.model.coverage import Gap
from thresher.model.job import Job, NewJob
from thresher.publish.coverage.losses import Former
from thresher.publish.coverage.run_view import Survey
from thresher.store.pages import visits
from thresher.store.pages.visits import Key, Visit
from thresher.store.queue import frontier, logins


class Requests:
    def __init__(self, survey: Survey, *, has_workers: bool) -> None:
        self._survey, self._has_workers = survey, has_workers
        self.may_fetch = has_workers and survey.run.options.kind != "replay"
        self.looks = {
            visits.key_of(one.job): one for one in visits.looks(survey.conn, survey.run.id)
        }
        self._jobs: dict[Key, NewJob] = {}
        self._again: dict[int, Visit] = {}
        self._gaps: list[Gap] = []
        self._outdated: set[int] = set()
        self._signs_in = False

    def __len__(self) -> int:
        return len(self._jobs) + len(self._again) + len(self._gaps) + len(self._outdated)

    def taken(self, job: NewJob, number: int, parent: Visit) -> Visit | None:
        """That look at a page, if the run has been given it."""
        if not self.looks:
            return None
        return self.looks.get(visits.key_of(self._survey.planner.look_at(job, number, parent.job)))

    def look(
        self, job: NewJob, number: int, parent: Visit, *, signed_in: bool = False
    ) -> Visit | None:
        """The same, and it is asked for if it can be."""
        found = self.taken(job, number, parent)
        if found is None and self.may_fetch:
            new = self._survey.planner.look_at(job, number, parent.job)
            self._jobs[visits.key_of(new)] = new
            self._signs_in |= signed_in
        return found

    def add(self, job: NewJob) -> None:
        """A page for the run to take, unless it has."""
        survey = self._survey
        is_new = self._has_workers and survey.visit(job) is None
        # A job that the planner would drop would be asked for again in every round.
        if is_new and planner.within_run_kind(survey.conn, survey.source, survey.run, [job]):
            self._jobs[visits.key_of(job)] = job

    def recall(self, former: Former, visit: Visit) -> None:
        """A page that one in doubt used to lead to."""
        if former.job.page == former.was.page and not former.was.is_look:
            meta = msgspec.structs.replace(former.job.meta, recalled=visit.job.id)
            self.add(msgspec.structs.replace(former.job, meta=meta))

    def again(self, visit: Visit) -> bool:
        """Have a page fetched once more, whole, in place of what it said. False if it cannot be."""
        if not self.may_fetch or (visit.job.kind == "scrape" and not visit.job.fetched_as):
            return False
        self._again[visit.job.id], self._signs_in = visit, True
        final = self._survey.final(visit)
        if final.job.meta.via:
            self._again[final.job.id] = final
        return True

    def drop(self, job: Job) -> None:
        """A job that the run is to forget, unless another page leads to it."""
        self._outdated.add(job.id)

    def mark(self, gap: Gap) -> None:
        self._gaps.append(gap)

    def save(self, conn: Connection, at: float, round_number: int) -> None:
        survey, run = self._survey, self._survey.run
        visits.mark_gaps(conn, self._gaps)
        if self._outdated:
            frontier.drop_jobs(conn, run.id, self._outdated)
        survey.planner.save(conn, CrawlPlan(list(self._jobs.values())), at)
        for visit in self._again.values():
            meta = msgspec.structs.replace(visit.job.meta, again=round_number)
            frontier.requeue(conn, run.id, visit.job, meta, at + survey.source.spec.fetch.backoff)
        if self._signs_in and survey.source.spec.login:
            logins.sign_out(conn, run)
