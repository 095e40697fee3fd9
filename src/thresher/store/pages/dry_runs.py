"""A dry run archives nothing, so its pages wait here to be judged, and are erased with it."""

from collections.abc import Mapping

import msgspec
from sqlalchemy import Connection, insert, select

from thresher.model.capture import Response
from thresher.store.database import execute_many
from thresher.store.schema import dry_run_pages as pages


def save(conn: Connection, run_id: int, responses: Mapping[bytes, Response]) -> None:
    """Store these responses, by the ids of their captures."""
    rows = [
        {"capture_id": id, "run_id": run_id, "response": msgspec.msgpack.encode(response)}
        for id, response in responses.items()
    ]
    execute_many(conn, insert(pages), rows)


def load(conn: Connection, capture_id: bytes) -> Response | None:
    stored = conn.scalar(select(pages.c.response).where(pages.c.capture_id == capture_id))
    return msgspec.msgpack.decode(stored, type=Response) if stored else None
