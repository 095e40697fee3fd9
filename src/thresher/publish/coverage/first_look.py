"""How much of a new or edited source's run is looked at more closely."""

from collections.abc import Collection

from sqlalchemy import Connection

from thresher.model.health import PARTIAL
from thresher.store import runs

PAGES, BYTES, ROWS_PER_PAGE = 12, 3_000_000, 20  # of each kind
_RUNS_SEARCHED = 50


def last_revision(conn: Connection, source_id: int, but: Collection[str]) -> bytes | None:
    """Return the revision that last published a whole run, other than these kinds of run."""
    earlier = runs.newest_first(conn, source_id, _RUNS_SEARCHED, but=(*PARTIAL, *but))
    return next((one.revision for one in earlier if one.summary and one.summary.published), None)
