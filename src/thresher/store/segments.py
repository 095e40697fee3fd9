"""How much of each archive segment is committed. Bytes past that may be torn, and are cut."""

from sqlalchemy import Connection, delete, insert, select, update

from thresher.store.schema import segments

# A segment that no capture names: gc is still writing it, or has yet to delete its file.
UNUSED = "unused"


def register(conn: Connection, source_id: int, name: str, state: str = "open") -> None:
    conn.execute(insert(segments).values(name=name, source_id=source_id, state=state))


def grow(conn: Connection, name: str, size: int) -> None:
    conn.execute(update(segments).where(segments.c.name == name).values(size=size))


def sizes(conn: Connection, source_id: int, state: str) -> dict[str, int]:
    query = select(segments).where(segments.c.source_id == source_id, segments.c.state == state)
    return {row.name: row.size for row in conn.execute(query)}


def unclosed(conn: Connection, source_id: int) -> dict[str, int]:
    return sizes(conn, source_id, "open")


def close(conn: Connection, name: str) -> None:
    conn.execute(delete(segments).where(segments.c.name == name, segments.c.size == 0))
    conn.execute(update(segments).where(segments.c.name == name).values(state="closed"))


def put_to_use(conn: Connection, name: str, size: int) -> bool:
    """False if it has been forgotten meanwhile."""
    unused = update(segments).where(segments.c.name == name, segments.c.state == UNUSED)
    return bool(conn.execute(unused.values(state="closed", size=size)).rowcount)


def retire(conn: Connection, name: str) -> None:
    conn.execute(update(segments).where(segments.c.name == name).values(state=UNUSED))


def forget(conn: Connection, name: str) -> bool:
    unused = (segments.c.name == name, segments.c.state == UNUSED)
    return bool(conn.execute(delete(segments).where(*unused)).rowcount)
