"""Running totals for the metrics."""

from collections.abc import Sequence

from sqlalchemy import Connection

from thresher.model.job import Result
from thresher.model.run import Run


def add_results(conn: Connection, run: Run, results: Sequence[Result]) -> None:
    """In a worker's commit, under the lock on the run's row."""
