"""Roll attempts up into sums, so that throughput outlives the jobs that gc prunes."""

from thresher.store.database import Database
from thresher.store.maintenance import rollups


def roll_up(database: Database) -> int:
    """Add new attempts to the sums, and return how many. Each is added once, even in a race."""
    with database.read() as conn:
        marks = rollups.open_cursors(conn)
    added = 0
    for mark in marks:
        with database.read() as conn:
            sums, last = rollups.sum_after(conn, mark)
        if sums or mark.ended:
            with database.write() as conn:
                if rollups.add(conn, mark, sums, last):
                    added += sum(total.attempts for total in sums)
    return added
