"""Upkeep that the scheduler does besides runs. The layers above supply it."""

from collections.abc import Callable
from typing import NamedTuple

from thresher.home import Home


class Chore(NamedTuple):
    name: str
    every: float  # seconds
    work: Callable[[Home], object]  # a module's own function; it may raise ThresherError
