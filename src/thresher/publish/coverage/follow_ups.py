"""Collect the further work that a round of the review needs, and queue it."""

import msgspec
from sqlalchemy import Connection

from thresher.crawl.planner import CrawlPlan
from thresher.model.coverage import Gap
from thresher.model.job import Job, NewJob
from thresher.publish.coverage.losses import OldPage
from thresher.publish.coverage.run_view import RunView
from thresher.store.pages import visits
from thresher.store.pages.visits import Key, Visit
from thresher.store.queue import frontier, sessions


class FollowUps:
    """The jobs to add, refetch or drop, and the gaps to mark. It is false while there are none."""

    def __init__(self, view: RunView, *, has_workers: bool) -> None:
        self._view, self._has_workers = view, has_workers
        self.may_fetch = has_workers and view.run.options.kind != "replay"
        self.looks = {
            visits.key_of(look.job): look for look in visits.looks(view.conn, view.run.id)
        }
        self._jobs: dict[Key, NewJob] = {}
        self._refetches: dict[int, Visit] = {}
        self._gaps: list[Gap] = []
        self._outdated: set[int] = set()
        self._signs_in = False

    def __len__(self) -> int:
        return len(self._jobs) + len(self._refetches) + len(self._gaps) + len(self._outdated)

    def find_look(self, job: NewJob, number: int, parent: Visit) -> Visit | None:
        """Return the look with this number at a job's page, if the run has it."""
        if not self.looks:
            return None
        return self.looks.get(visits.key_of(self._view.planner.look_at(job, number, parent.job)))

    def request_look(
        self, job: NewJob, number: int, parent: Visit, *, signed_in: bool = False
    ) -> Visit | None:
        """Return a look that the run has. Otherwise ask for it, if possible, and return None."""
        found = self.find_look(job, number, parent)
        if found is None and self.may_fetch:
            new = self._view.planner.look_at(job, number, parent.job)
            self._jobs[visits.key_of(new)] = new
            self._signs_in |= signed_in
        return found

    def add_job(self, job: NewJob) -> None:
        """Add a page to the run, unless the run has it or would not take it."""
        view = self._view
        is_new = self._has_workers and view.visit_of(job) is None
        # A job that the planner would drop would be asked for again in every round.
        if is_new and view.planner.wanted(view.conn, [job]):
            self._jobs[visits.key_of(job)] = job

    def revisit(self, old: OldPage, visit: Visit) -> None:
        """Add a page that `visit`, which is in doubt, used to lead to."""
        if old.job.page == old.published.page and not old.published.is_look:
            meta = msgspec.structs.replace(old.job.meta, recalled=visit.job.id)
            self.add_job(msgspec.structs.replace(old.job, meta=meta))

    def refetch(self, visit: Visit) -> bool:
        """Have a page fetched again, whole, to replace its result. Return False if it cannot be."""
        if not self.may_fetch or (visit.job.kind == "scrape" and not visit.job.fetched_as):
            return False
        self._refetches[visit.job.id], self._signs_in = visit, True
        final = self._view.final(visit)
        if final.job.meta.via:
            self._refetches[final.job.id] = final
        return True

    def drop_job(self, job: Job) -> None:
        """Take a job out of the run, unless another page leads to it."""
        self._outdated.add(job.id)

    def mark_gap(self, gap: Gap) -> None:
        """Store a gap on its job, where the next round finds it."""
        self._gaps.append(gap)

    def save(self, conn: Connection, at: float, round_number: int) -> None:
        """Write the follow-ups, and sign out if any of them needs a new login."""
        view, run = self._view, self._view.run
        visits.mark_gaps(conn, self._gaps)
        if self._outdated:
            frontier.drop_jobs(conn, run.id, self._outdated)
        view.planner.save(conn, CrawlPlan(list(self._jobs.values())), at)
        for visit in self._refetches.values():
            meta = msgspec.structs.replace(visit.job.meta, again=round_number)
            frontier.requeue(conn, run.id, visit.job, meta, at + view.source.spec.fetch.backoff)
        if self._signs_in and view.source.spec.login:
            sessions.sign_out(conn, run)
