"""Each attempt and each change of a page, for the outbox."""

from collections.abc import Sequence

from sqlalchemy import Connection

from thresher.model.job import Result
from thresher.model.run import Run


def announce(conn: Connection, run: Run, results: Sequence[Result], at: float) -> None:
    """In a worker's commit, once its results are saved."""
