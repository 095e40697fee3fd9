"""How much of each archive segment is committed. Bytes past that may be torn, and are cut."""

from sqlalchemy import Connection, delete, insert, select, update

from thresher.store.schema import segments


def register(conn: Connection, source_id: int, name: str) -> None:
    conn.execute(insert(segments).values(name=name, source_id=source_id, state="open"))


def grow(conn: Connection, name: str, size: int) -> None:
    conn.execute(update(segments).where(segments.c.name == name).values(size=size))


def unclosed(conn: Connection, source_id: int) -> dict[str, int]:
    query = select(segments).where(segments.c.source_id == source_id, segments.c.state == "open")
    return {row.name: row.size for row in conn.execute(query)}


def close(conn: Connection, name: str) -> None:
    conn.execute(delete(segments).where(segments.c.name == name, segments.c.size == 0))
    conn.execute(update(segments).where(segments.c.name == name).values(state="closed"))
