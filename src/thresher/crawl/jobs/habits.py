"""Which level a page starts at: the one that last worked, and now and then the cheapest."""

import time
from collections.abc import Iterable, Sequence

import msgspec

from thresher.model.job import Job
from thresher.store.queue.host_state import Habit

_FIRST_GAP, _LONGEST_GAP = 8, 100  # pages
_LONGEST_WAIT = 3600


class Habits:
    def __init__(self, levels: Sequence[str]) -> None:
        self._levels = list(levels)
        self._habits: dict[tuple[str, str], Habit] = {}
        self._unsaved: set[tuple[str, str]] = set()
        self._just_worked: set[tuple[str, str]] = set()

    def adopt(self, habits: Iterable[Habit]) -> None:
        known = (habit for habit in habits if habit.level in self._levels)
        self._habits |= {(habit.host, habit.page_kind): habit for habit in known}

    def take_unsaved(self) -> list[Habit]:
        unsaved, self._unsaved = self._unsaved, set()
        return [msgspec.structs.replace(self._habits[key]) for key in sorted(unsaved)]

    def first_level(self, job: Job) -> str | None:
        habit = self._habits.get(key := (job.host, job.page_kind))
        if habit is None or habit.level == self._levels[0]:
            return None
        self._unsaved.add(key)
        if habit.pages_left and time.time() - habit.tried_at < _LONGEST_WAIT:
            habit.pages_left -= 1
            return habit.level
        habit.gap = habit.pages_left = min(2 * habit.gap, _LONGEST_GAP)
        habit.tried_at = time.time()
        return None

    def worked(self, job: Job, level: str, *, is_paid: bool) -> None:
        if level not in self._levels:
            return
        habit = self._habits.get(key := (job.host, job.page_kind))
        rise = self._levels.index(level) - (self._levels.index(habit.level) if habit else 0)
        if rise > 0 and not job.refusal:
            return  # the cheaper levels were passed over, not refused
        if rise > 0 and is_paid and key in self._just_worked:
            self._just_worked.remove(key)  # one odd page must not make its whole kind cost money
            return
        self._just_worked.add(key)
        if rise:
            self._habits[key] = Habit(*key, level, _FIRST_GAP, _FIRST_GAP, time.time())
            self._unsaved.add(key)
