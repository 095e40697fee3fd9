"""The errors that users see. Each message names the cause and, where there is one, the remedy."""

import importlib
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType


class ThresherError(Exception):
    """The work could not be done. Commands print it without a traceback and exit 1."""


class UsageError(ThresherError):
    """The command or its arguments are wrong. Commands exit 2."""


class AlreadyRunning(ThresherError):
    """Another process is running this source."""


class Parked(ThresherError):
    """The source has `enabled: false`, and so is not run."""


class Away(ThresherError):
    """A server cannot be reached, and the same work may succeed later."""


class DatabaseAway(Away):
    """The database cannot be reached."""


class BucketAway(Away):
    """The archive's bucket cannot be reached."""


class BucketRefused(BucketAway):
    """The bucket refused a request, and will do so until someone mends its settings."""


class TooOld(ThresherError):
    """This thresher is older than the one that wrote the database's schema."""


class Terminated(KeyboardInterrupt):
    """Raised on SIGTERM, or when `arun` is cancelled, to stop a run as Ctrl-C does."""


@dataclass(frozen=True, order=True)
class Problem:
    """One thing wrong with a file, and where."""

    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}"


class SourceError(UsageError):
    """Everything that is wrong with a source, at once."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(problems)
        self.problems = sorted(set(problems))

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))


class Unreadable(ValueError):
    """A scraped value cannot be read as its field asks.

    The message becomes a dead letter's reason. It leaves the value out, so that reasons group.
    """

    def __init__(self, reason: str, *, found: object = None) -> None:
        """`found` is the value, where whoever catches this would not know it."""
        super().__init__(reason)
        self.found = found


def error_chain(error: BaseException) -> list[str]:
    """Describe the error and each of its causes, outermost first."""
    chain: list[str] = []
    link: BaseException | None = error
    while link is not None and len(chain) < 10:
        name = type(link).__name__
        chain.append(f"{name}: {link}" if str(link) else name)
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    return chain


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or raise a UsageError that names the extra to install."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UsageError(missing_extra_message(extra, purpose)) from error


def missing_extra_message(extra: str, purpose: str) -> str:
    """Say that something needs an optional dependency, and how to install it."""
    remedy = f'Install it from thresher\'s folder: pip install ".[{extra}]"'
    return f'{purpose} needs the "{extra}" extra. {remedy}'


def command(*words: object) -> str:
    """Return a thresher command that can be pasted into a shell, for a remedy."""
    return shlex.join(["thresher", *map(str, words)])


def plural(count: int, noun: str, many: str = "") -> str:
    """Return a count with its noun, for a message. The plural is `many`, or else ends in s."""
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"
