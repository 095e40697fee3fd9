"""What a service says, through the logger `thresher.scheduler` or `thresher.worker`."""

import logging


class Log:
    def __init__(self, role: str = "scheduler") -> None:
        self._logger = logging.getLogger(f"thresher.{role}")
        self._problems: dict[str, str] = {}

    def say(self, message: str, bad: bool = False, **about: object) -> None:
        """`about` may give a `source` and a `run`, for a log that has fields."""
        self._logger.log(logging.WARNING if bad else logging.INFO, "%s", message, extra=about)

    def problem(self, subject: str, cause: str | None, **about: object) -> None:
        """A cause is told once, for as long as it lasts. None says that it is over."""
        if cause is None:
            self._problems.pop(subject, None)
        elif self._problems.get(subject) != cause:
            self._problems[subject] = cause
            self.say(f"{subject}: {cause}", True, **about)
