"""What a slot lends to a job that it has started."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from thresher.fetch.client import OnSent


class Pacing(NamedTuple):
    interval: float
    on_sent: OnSent | None  # None where there is no pace to keep
    take_turn: Callable[[], Awaitable[None]]  # waits until a further request may go
    allows: Callable[[str], bool]  # by robots.txt
    room_to_read: Callable[[], Awaitable[None]]
