"""The router: choose the session for each attempt at a job, and find whose fault a failure is.

A page that fails in a way that a proxy can cause is put on trial: it is sent through others. If one
of them gets it, those that did not are rested. If none does, the failure is the page's own.
"""

import time
from collections.abc import Collection, Mapping
from typing import NamedTuple

from thresher.crawl.proxies import site_state
from thresher.crawl.proxies.health import PoolHealth
from thresher.crawl.proxies.priming import Primer
from thresher.crawl.proxies.site_state import CookieValues, SiteState
from thresher.crawl.proxies.tokens import has_token
from thresher.crawl.session import Sessions
from thresher.model.job import Job, Result
from thresher.model.reasons import NO_PROXY_FOR_NOW, NO_WORKING_PROXY
from thresher.model.run import Run
from thresher.source.source import Source
from thresher.store.database import Database
from thresher.store.queue.proxy_state import EVERY_HOST, Failure

# A page is tried through so many proxies that have worked, or fewer once failing is no surprise.
_MOST_TRIED, _MOST_TRIED_AGAIN = 5, 2
_TIMES_MORE_IF_NEW = 4
_MOST_SESSIONS_WITH_STATE = 10
_MOST_CREDIT = 100
_THROTTLES_BEFORE_MOVING = 3
_PROXIES_NAMED = 3
_REST_PER_SECOND_LOST = 20


class Outage(NamedTuple):
    """Why no proxy could be reached."""

    reason: str
    is_lasting: bool


class _Attempt(NamedTuple):
    session: int
    cookies: CookieValues  # as they were when it began
    was_struck: bool
    began_at: float


class Router:
    """Routes the jobs of one worker. A host's pace is its slot's to keep, whatever the route."""

    def __init__(self, source: Source, run: Run, database: Database, sessions: Sessions) -> None:
        spec, self._sessions = source.spec, sessions
        self._pool = [proxy.session for proxy in sessions.proxies]
        self.health = PoolHealth(sessions.proxies, spec.fetch.backoff)
        self.state = SiteState(source)
        self.primer = Primer(self.state, run, database, spec.fetch.timeout)
        # Each further session would sign in, or show the source's own cookies from a new address.
        has_cookies = spec.fetch.cookies or "cookie" in map(str.lower, spec.fetch.headers)
        self._is_one_visitor = bool(spec.login or spec.oauth2 or has_cookies)
        self._last_home: int | None = None
        self._attempts: dict[str, dict[int, _Attempt]] = {}  # by host, and then by job
        self._have_worked: set[int] = set()  # on any host
        self._controls: dict[str, Job] = {}  # by host

    def choose(self, job: Job, in_flight: Collection[int] = ()) -> int:
        """Return the session for a job's next attempt, beside these jobs of its host."""
        host, affinity = job.host, self.state.of(job.host)
        if trial := affinity.trials.get(job.id):
            answered = (id for id in self._pool if id in trial and not trial[id].is_dead)
            return next(iter([*self._untried(job, trial), *answered]), self._pool[0])
        home = self._home(host)
        order = self._from(affinity.turn) if home is None else self._from_home(home)
        usable = [id for id in order if not self.health.rest_left(id, host)]
        if not usable:  # a rest must not stop the run, so the least hopeless is tried
            return min(order, key=lambda id: self._hopelessness(id, host))
        if home is not None and not (usable[0] == home and self._may_leave_home(job)):
            return usable[0]
        if job.meta.session in usable and job.parent and self._continues_its_parent(job):
            return job.meta.session
        if home is not None:
            near = set(usable[:_MOST_SESSIONS_WITH_STATE])
            usable = [
                id
                for id in self._from(affinity.turn)
                if id in near and (affinity.credit >= 0 or self.primer.is_ready(job, id))
            ] or [home]
        # So that a proxy which hangs does not come to hold every request that the host allows.
        attempts = self._attempts.get(host, {})
        busy = [attempts[id].session for id in in_flight if id in attempts]
        return min(usable, key=busy.count)

    def begin(self, job: Job) -> None:
        """Note that an attempt begins, in the session that the job now names."""
        host, session = job.host, job.meta.session
        self.state.of(host).turn = self._pool.index(session) + 1
        self.health.count(session, requests=1)
        attempt = _Attempt(
            session, self._cookies(job), self.health.is_struck(session, host), time.monotonic()
        )
        self._attempts.setdefault(host, {})[job.id] = attempt

    def is_stand_in(self, job: Job) -> bool:
        """Return True if a job's host keeps its state in another session, which is not resting."""
        home = self.state.home(job.host)
        is_away = home in self._pool and home != job.meta.session
        return is_away and home is not None and not self.health.rest_left(home, job.host)

    def control_for(self, job: Job, failure: Failure) -> Job | None:
        """Return a page that has worked, to ask for again before a host's state is moved.

        If it still works, the failure is the page's own, and no other session need sign in.
        """
        host, control = job.host, self._controls.get(job.host)
        if failure.is_dead or not control or len(self._pool) == 1:
            return None
        is_home = job.meta.session == self._home(host)
        return self.primer.in_session(control, job.meta.session) if is_home else None

    def fails_over(self, job: Job, failure: Failure) -> bool:
        """Note a failure. Return True if the job is to be sent again at no cost to it."""
        host, session, affinity = job.host, job.meta.session, self.state.of(job.host)
        was_resting = bool(self.health.rest_left(session, host))
        is_known = self._is_known(session, host, failure.is_refusal)
        failure.counts = was_resting or (is_known and not failure.is_dead)
        trial = affinity.trials.setdefault(job.id, {})
        trial[session] = failure
        if attempt := self._attempts.get(host, {}).pop(job.id, None):
            failure.seconds = time.monotonic() - attempt.began_at
        if failure.is_dead:
            self._rest(session, host, failure)
        if failure.is_dead or self._untried(job, trial):
            return True
        affinity.known.update(id for id in trial if not trial[id].is_dead)
        affinity.is_failing = True
        self.drop_trial(job)
        return False

    def outage(self, job: Job) -> Outage | None:
        """End a job's trial if it has found every proxy dead, and say so."""
        trial = self.state.of(job.host).trials.get(job.id)
        if not trial or not all(f.is_dead for f in trial.values()) or self._untried(job, trial):
            return None
        self.drop_trial(job)
        names, is_lasting = self.health.names, all(f.is_lasting for f in trial.values())
        causes = [f"{names[id]}: {trial[id].reason}" for id in self._pool if id in trial]
        causes = causes[:_PROXIES_NAMED] + ["…"] * (len(self._pool) > _PROXIES_NAMED)
        start = NO_WORKING_PROXY if is_lasting else NO_PROXY_FOR_NOW
        remedy = "See `thresher hosts`, and mend or replace them in `fetch.proxy`"
        return Outage(f"{start} ({'; '.join(causes)}). {remedy}", is_lasting)

    def drop_trial(self, job: Job) -> None:
        """Forget a job's failures, and blame no proxy for them."""
        self.state.of(job.host).trials.pop(job.id, None)
        self._attempts.get(job.host, {}).pop(job.id, None)

    def answered(self, job: Job) -> None:
        """Note that the site has answered in a job's session, and rest those in which it failed."""
        host, session, affinity = job.host, job.meta.session, self.state.of(job.host)
        for id, failure in affinity.trials.pop(job.id, {}).items():
            if id != session and id in self.health.names and not failure.is_dead:
                self._rest(id, host, failure)
        attempt = self._attempts.get(host, {}).pop(job.id, None)
        if attempt and attempt.was_struck:  # an earlier request says nothing of a later rest
            self.health.recover(session, host)
        affinity.known.add(session)
        self._have_worked.add(session)
        affinity.is_failing = False
        home = self._home(host)
        if home is not None and (home not in self._pool or self.health.rest_left(home, host)):
            home = home if self.health.rest_left(session, host) else session
        if home is not None:
            affinity.home = self._last_home = home

    def served(self, result: Result) -> None:
        """Note a response to a job's own request that is no proxy's fault."""
        job, affinity = result.job, self.state.of(result.job.host)
        attempt = self._attempts.get(job.host, {}).get(job.id)
        if result.failure and (trial := affinity.trials.get(job.id)):
            for id in [id for id in trial if trial[id].reason == result.failure.reason]:
                del trial[id]  # it was told the same
        self.answered(job)
        affinity.throttled.pop(job.meta.session, None)
        affinity.credit = min(affinity.credit + 1, _MOST_CREDIT)
        if attempt and result.outcome not in ("retry", "signed_out"):
            self.state.record(result, attempt.cookies, self._cookies(job))
        if result.outcome in ("fetched", "not_modified") and self._is_control(job):
            self._controls[job.host] = job

    def throttled(self, job: Job, status: int, wait: float | None) -> None:
        """Note that a host asks a session to slow down. It may count requests by address."""
        host, session, affinity = job.host, job.meta.session, self.state.of(job.host)
        affinity.throttled[session] = times = affinity.throttled.get(session, 0) + 1
        if self._pool[1:] and (session != self._home(host) or times >= _THROTTLES_BEFORE_MOVING):
            self.health.rest(session, host, f"HTTP {status}: too many requests", wait or 0)

    def _rest(self, session: int, host: str, failure: Failure) -> None:
        # Trying a proxy that hangs holds its host up, so that is done seldom.
        at_least = failure.seconds * _REST_PER_SECOND_LOST
        self.health.rest(
            session, host if failure.is_refusal else EVERY_HOST, failure.reason, at_least
        )

    def _home(self, host: str) -> int | None:
        home = self.state.home(host)
        if home is not None or not self._is_one_visitor:
            return home
        if self._last_home is None:
            self._last_home = min(self._pool, key=lambda id: self.health.is_struck(id, host))
        return self._last_home

    def _from(self, place: int) -> list[int]:
        return self._pool[place:] + self._pool[:place]

    def _from_home(self, home: int) -> list[int]:
        """Return the pool from a session on. One that is no longer in it counts as dead."""
        return self._from(self._pool.index(home) if home in self._pool else 0)

    def _hopelessness(self, session: int, host: str) -> tuple[bool, bool, float]:
        is_dead = bool(self.health.rest_left(session, EVERY_HOST))
        return is_dead, session != self._home(host), self.health.rest_left(session, host)

    def _untried(self, job: Job, trial: Mapping[int, Failure]) -> list[int]:
        """Return the sessions in which a job on trial is still to be sent, best first."""
        host, affinity = job.host, self.state.of(job.host)
        most = _MOST_TRIED_AGAIN if job.attempts or affinity.is_failing else _MOST_TRIED
        home = self._home(host)
        order = self._from(affinity.turn) if home is None else self._from_home(home)
        ranked = sorted(
            (bool(self.health.rest_left(id, host)), id != home, place, id)
            for place, id in enumerate(order)
            if id not in trial
        )
        answers = [failure for failure in trial.values() if not failure.is_dead]
        if len(answers) >= most * _TIMES_MORE_IF_NEW or sum(f.is_common for f in answers) > 1:
            return []
        if sum(failure.counts for failure in trial.values()) < most:
            return [id for *_, id in ranked]
        is_refused = any(failure.is_refusal for failure in answers)
        usable = (id for is_resting, *_, id in ranked if not is_resting)
        return [id for id in usable if not self._is_known(id, host, is_refused)]

    def _is_known(self, session: int, host: str, is_refused: bool) -> bool:
        """Return True if a failure in this session speaks against the page more than the proxy.

        A proxy that a host has not met yet may well be one that it refuses, or the only other.
        """
        has_worked = session in self._have_worked and not is_refused
        return has_worked or self._is_one_visitor or session in self.state.of(host).known

    def _may_leave_home(self, job: Job) -> bool:
        """Return True if another session, once primed, can stand in for the host's own."""
        sharing = self.state.sharing(job.host)
        if self._is_one_visitor or [affinity.host for affinity in sharing] != [job.host]:
            return False
        return sharing[0].has_few_setters and self._is_repeatable(job)

    def _is_control(self, job: Job) -> bool:
        return job.kind == "crawl" and self._is_repeatable(job)

    def _is_repeatable(self, job: Job) -> bool:
        is_setter = job.id in self.state.of(job.host).setters
        return self.state.is_leaf(job) and not (is_setter or has_token(job.request))

    def _continues_its_parent(self, job: Job) -> bool:
        """Return True if a site may tie a job to its parent's address, even with no cookie."""
        return bool(job.meta.via or job.meta.search) or has_token(job.request)

    def _cookies(self, job: Job) -> CookieValues:
        return site_state.cookies_for(self._sessions[job.meta.session].cookies, job.host)
