"""From a row back to the capture and the run that it came from."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import Connection, select

from thresher.store.schema import extractions


class Origin(NamedTuple):
    capture_id: bytes
    run_id: int


def of_extractions(conn: Connection, ids: Collection[bytes]) -> dict[bytes, Origin]:
    query = select(extractions.c.id, extractions.c.capture_id, extractions.c.run_id)
    found = conn.execute(query.where(extractions.c.id.in_(list(ids))))
    return {id: Origin(capture_id, run_id) for id, capture_id, run_id in found}
