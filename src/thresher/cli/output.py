"""Write to the terminal. Scraped text is shown as text: never as markup or terminal codes."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from thresher.model.errors import plural

if TYPE_CHECKING:
    from rich.console import Console

    from thresher.model.extraction import DeadLetter

T = TypeVar("T")

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WIDTH_IN_A_PIPE = 10_000


def printable(text: str, *, lines: bool = False) -> str:
    """Escape the control characters in a text, and newlines too unless `lines` is set."""
    text = _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)
    return text if lines else text.replace("\n", "\\n")


def as_text(value: Any, most: int | None = None) -> str:
    """Return any value as one printable line, of at most `most` letters."""
    if isinstance(value, dict):
        from thresher.model import jsontext

        text = jsontext.dumps(value)
    elif isinstance(value, list):
        text = ", ".join(map(as_text, value))
    elif isinstance(value, bool):
        text = str(value).lower()
    else:
        text = "" if value is None else str(value)
    return printable(text if most is None or len(text) <= most else f"{text[: most - 1]}…")


def letter_reason(letter: "DeadLetter") -> str:
    """Return a dead letter's reason, with the value that was found."""
    value = f' (found "{as_text(letter.value, 100)}")' if letter.value else ""
    return printable(letter.reason) + value


def console(*, stderr: bool = False) -> "Console":
    """Return a rich console that takes no text for markup, and does not wrap in a pipe."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _WIDTH_IN_A_PIPE
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def say(message: str, style: str | None = None) -> None:
    """Print a message to stderr, which is for all that is not data."""
    with suppress(OSError):
        sys.stdout.flush()  # where both streams go to one file, the data comes first
    if style and sys.stderr.isatty():
        console(stderr=True).print(printable(message, lines=True), style=style, soft_wrap=True)
    else:
        print(printable(message, lines=True), file=sys.stderr, flush=True)


def show_steps(*steps: tuple[str, str]) -> None:
    """Print what to type next: commands, each with its purpose."""
    width = max((len(step) for step, _ in steps), default=0)
    for number, (step, purpose) in enumerate(steps):
        say(f"{'' if number else 'Next:':<6}{step:<{width}}  # {purpose}", "cyan")


def print_json(values: Iterable[Any]) -> None:
    """Print each value to stdout as one line of JSON."""
    from thresher.model import jsontext

    sys.stdout.flush()
    for value in values:
        sys.stdout.buffer.write(jsontext.encode(value) + b"\n")
    sys.stdout.buffer.flush()


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[Any]],
    most: int | None = None,
    *,
    stderr: bool = False,
) -> None:
    """Print rows under their headers, with at most `most` letters in a cell."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="bold")
    for header in headers:
        table.add_column(printable(header), overflow="fold")
    for row in rows:
        table.add_row(*(as_text(value, most) for value in row))
    console(stderr=stderr).print(table)


def print_list(
    found: Iterable[T],
    as_json: bool,
    headers: Sequence[str],
    cells: Callable[[T], Sequence[Any]],
    *,
    if_empty: str = "",
    most: int | None = None,
) -> None:
    """Print a command's results as JSON, or as a table with the `cells` of each."""
    if as_json:
        print_json(found)
    elif (rows := list(map(cells, found))) or not if_empty:
        print_table(headers, rows, most)
    else:
        say(if_empty)


def duration(seconds: float) -> str:
    """Format seconds, such as "4.2 s" or "1 h 50 min"."""
    if seconds < 100:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 100 else f"{minutes // 60:,} h {minutes % 60} min"


def size(count: int) -> str:
    """Format a number of bytes, such as "1.5 MB"."""
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= scale:
            return f"{count / scale:,.1f} {unit}"
    return plural(count, "byte")
