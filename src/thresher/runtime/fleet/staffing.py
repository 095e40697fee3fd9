"""Which shared runs this worker's stations work on, and what becomes of their shifts."""

import secrets
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from thresher.crawl.recorder import new_segment
from thresher.crawl.worker.loop import Assignment
from thresher.home import Home
from thresher.model.job import Role
from thresher.model.run import Run
from thresher.runtime.fleet.stations import Ending, Stations, Team
from thresher.runtime.source_cache import SourceCache
from thresher.runtime.status import Log, Outage
from thresher.source.source import Source
from thresher.store import leases, runs
from thresher.store.database import Database
from thresher.store.pages import segments
from thresher.store.queue import frontier
from thresher.store.runtime import assignments
from thresher.store.runtime.assignments import Shift

# So many workers join a run unasked. More join only while all of them are strained.
_SPREAD = 4
_TURN_SECONDS = 10
_BROWSER_PLACES, _PARSER_PLACES = 8, 4


class Opening(NamedTuple):
    run: Run
    source: Source
    role: Role
    hosts: int  # that could be worked now


def _places(source: Source) -> int:
    """A browser, or a process of its own, takes the memory of several runs."""
    if "browser" in source.spec.fetch.levels:
        return _BROWSER_PLACES
    return _PARSER_PLACES if source.parsers else 1


class Staffing:
    def __init__(
        self,
        home: Home,
        database: Database,
        owner: str,
        stations: Stations,
        source_cache: SourceCache,
        log: Log,
        outage: Outage,
        concurrency: int,
    ) -> None:
        self._home, self._database, self._owner = home, database, owner
        self._stations, self._source_cache, self._log, self._outage = (
            stations,
            source_cache,
            log,
            outage,
        )
        self._concurrency = concurrency
        self._unrecorded: deque[Ending] = deque()
        self._worked_at: dict[int, float] = {}  # by source
        self._have_killed: set[str] = set()  # sources whose pages hung or crashed a station

    @property
    def is_idle(self) -> bool:
        return not (self._stations.posts or self._unrecorded)

    def record_endings(self) -> bool:
        """Whether there were any."""
        for ending in self._stations.collect(may_judge_silence=self._outage.is_long_past):
            self._unrecorded.append(ending)
            if ending.left.away:
                self._outage.failed(ending.left.away)
        had_some = bool(self._unrecorded)
        while self._unrecorded:
            self._record(self._unrecorded[0])
            self._unrecorded.popleft()
        return had_some

    def end_lost_shifts(self, every_shift: Sequence[Shift], at: float) -> None:
        for shift in every_shift:
            if shift.lease_until < at or leases.is_dead(shift.owner):
                with self._database.write() as conn:
                    assignments.end(conn, shift, unless_renewed=True)

    def fill(self, openings: Sequence[Opening], every_shift: Sequence[Shift]) -> None:
        """Those that nobody works on come first, and take turns if there is no room for all."""
        attended = {(shift.run_id, shift.kinds) for shift in every_shift}

        def place_in_line(one: Opening) -> tuple[bool, float]:
            return (one.run.id, one.role) in attended, self._worked_at.get(one.run.source_id, 0)

        waiting = 0
        for opening in sorted(openings, key=place_in_line):
            if self._has_room_for(opening) and not waiting:
                self._join(opening, every_shift)
            elif (opening.run.id, opening.role) not in attended:
                waiting += _places(opening.source)
        self._make_room(waiting)

    def _has_room_for(self, opening: Opening) -> bool:
        posts = self._stations.posts
        worked = {post.assignment.run.id: post.assignment.source for _, post in posts}
        wanted = worked | {opening.run.id: opening.source}
        return len(wanted) == 1 or sum(map(_places, wanted.values())) <= self._concurrency

    def _make_room(self, places: int) -> None:
        for station, post in sorted(self._stations.posts, key=lambda pair: pair[1].since):
            if places > 0 and time.monotonic() - post.since > _TURN_SECONDS:
                station.wind_down(post)
                places -= _places(post.assignment.source)

    def _is_needed(self, opening: Opening, every_shift: Sequence[Shift]) -> bool:
        peers = _peers(opening, every_shift)
        if len(peers) >= opening.hosts:
            return False
        is_here = any(shift.owner.startswith(self._owner) for shift in peers)
        return (len(peers) < _SPREAD and not is_here) or all(shift.strained for shift in peers)

    def _join(self, opening: Opening, every_shift: Sequence[Shift]) -> None:
        run, source, role, _ = opening
        if not self._is_needed(opening, every_shift):
            return
        is_help = bool(_peers(opening, every_shift))
        station = self._stations.find_room(self._team(source, role), run.id, if_unstrained=is_help)
        if station is None:
            return
        shift = Shift(f"{self._owner} {secrets.token_hex(4)}", run.id, role)
        assignment = Assignment(self._home, source, run, shift, new_segment(run))
        with suppress(runs.LostRun):
            with self._database.write() as conn:
                at = runs.hold(conn, run)
                if not self._is_needed(opening, assignments.every_one(conn, run.id)):
                    return
                assignments.begin(conn, shift, at)
                segments.register(conn, run.source_id, assignment.segment, owner=shift.owner)
            station.start(assignment)

    def _team(self, source: Source, role: Role) -> Team:
        is_a_risk = source.parsers or source.name in self._have_killed
        return Team(role == "scrape", source.name if is_a_risk else None)

    def _record(self, ending: Ending) -> None:
        (_, left, death), assignment = ending, ending.assignment
        run, name = assignment.run, assignment.source.name
        with self._database.write() as conn:
            at = assignments.end(conn, assignment.shift)
            # A station has several runs, and only one had the page that it died on.
            if death and frontier.run_of(conn, death.job_id) != run.id:
                death = death._replace(job_id=None)
            if death:
                death.record(conn, run.id, at)
        if death and death.job_id:
            self._have_killed.add(name)
        self._worked_at[run.source_id] = time.monotonic()
        if cause := left.lost or (death and f"a process of this worker {death}"):
            self._log.say(f"{name}: {cause}", True, source=name, run=run.id)
        if left.error:
            self._source_cache.blame(run.source_id, name, left.error)


def _peers(opening: Opening, every_shift: Sequence[Shift]) -> list[Shift]:
    return [one for one in every_shift if (one.run_id, one.kinds) == (opening.run.id, opening.role)]
