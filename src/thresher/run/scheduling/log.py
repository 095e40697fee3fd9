"""What a scheduler says, through the logger `thresher.scheduler`."""

import logging

LOGGER = logging.getLogger("thresher.scheduler")


class Log:
    def __init__(self) -> None:
        self._problems: dict[str, str] = {}

    def say(self, message: str, *, bad: bool = False) -> None:
        LOGGER.log(logging.WARNING if bad else logging.INFO, "%s", message)

    def problem(self, subject: str, cause: str | None) -> None:
        """A cause is told once, for as long as it lasts. None says that it is over."""
        if cause is None:
            self._problems.pop(subject, None)
        elif self._problems.get(subject) != cause:
            self._problems[subject] = cause
            self.say(f"{subject}: {cause}", bad=True)
