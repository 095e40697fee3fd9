"""A sample of the archived pages that a run read."""

from sqlalchemy import Connection, select

from thresher.model.capture import Capture
from thresher.store import rows
from thresher.store.schema import NO_LOOK, captures, extractions, jobs


def with_rows(conn: Connection, run_id: int, kind: str, most: int) -> list[Capture]:
    """Return pages of that kind that gave rows. The order of their ids is as good as random."""
    query = (
        select(*rows.CAPTURE_COLUMNS)
        .select_from(jobs)
        .join(extractions, extractions.c.id == jobs.c.extraction_id)
        .join(captures, captures.c.id == extractions.c.capture_id)
        .where(jobs.c.run_id == run_id, jobs.c.page_kind == kind, NO_LOOK)
        .where(extractions.c.verdict == "ok", extractions.c.row_count > 0)
        .where(captures.c.segment.is_not(None))
    )
    found = map(rows.capture_in, conn.execute(query.order_by(jobs.c.page).limit(most)))
    return list({capture.id: capture for capture in found if capture}.values())
