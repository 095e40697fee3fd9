"""What a worker and its stations tell each other, besides assignments."""

import pickle
import socket
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from thresher.model.errors import DatabaseAway


class WindDown(NamedTuple):
    owner: str  # of the shift


class Load(NamedTuple):
    is_strained: bool


class ShiftOver(NamedTuple):
    """A shift is over. At most one of the causes is given."""

    owner: str
    away: DatabaseAway | None = None
    lost: str | None = None
    error: str | None = None


def messages_on(line: socket.socket) -> Iterator[object]:
    with line.makefile("rb") as stream, suppress(OSError, EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(stream)
