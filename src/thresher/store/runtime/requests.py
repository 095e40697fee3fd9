"""The queue of runs. Change a source's requests only under `schedules.lock`."""

from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, delete, exists, or_, select, update

from thresher.model.run import Options
from thresher.store.database import insert_or_replace
from thresher.store.runtime import wakeups
from thresher.store.schema import sources
from thresher.store.schema.runtime_tables import requests, timetables

Kind = Literal["full", "crawl", "discover"]
KINDS: tuple[Kind, ...] = ("full", "crawl", "discover")  # each does the work of those after it
_RUN = "run "


class Request(NamedTuple):
    source_id: int
    kind: Kind
    by_hand: bool
    first_at: float
    last_at: float
    owner: str | None = None  # a scheduler, a worker, or the run that a fleet is doing for it

    @property
    def run_id(self) -> int | None:
        is_a_run = self.owner and self.owner.startswith(_RUN)
        return int(self.owner.removeprefix(_RUN)) if self.owner and is_a_run else None

    @property
    def options(self) -> Options:
        if self.kind == "discover":
            return Options("discover", scheduled=not self.by_hand)
        return Options("full", only_due=self.kind == "crawl", scheduled=not self.by_hand)

    @property
    def place(self) -> tuple[int, float]:
        """In the queue."""
        return -1 if self.by_hand else KINDS.index(self.kind), self.first_at

    def joined(self, other: "Request") -> "Request":
        return Request(
            self.source_id,
            min(self.kind, other.kind, key=KINDS.index),
            self.by_hand or other.by_hand,
            min(self.first_at, other.first_at),
            max(self.last_at, other.last_at),
        )


_ALL = select(*(requests.c[name] for name in Request._fields))


def _one(source_id: int, taken: bool) -> Any:
    return (requests.c.source_id == source_id) & (requests.c.taken == taken)


def find(conn: Connection, source_id: int, *, taken: bool = False) -> Request | None:
    row = conn.execute(_ALL.where(_one(source_id, taken))).first()
    return Request(*row) if row else None


def ask(conn: Connection, request: Request) -> bool:
    """Returns whether it joined one that was waiting."""
    waiting = find(conn, request.source_id)
    row = request.joined(waiting or request)._asdict() | {"taken": False}
    insert_or_replace(conn, requests, [row])
    wakeups.send(conn)
    return waiting is not None


def ready(conn: Connection, at: float) -> list[Request]:
    """Those that wait for nothing but a scheduler, most urgent first."""
    other = requests.alias()
    query = (
        _ALL.join(timetables, timetables.c.source_id == requests.c.source_id)
        .join(sources, sources.c.id == requests.c.source_id)
        .where(
            timetables.c.retry_at <= at,
            or_(requests.c.by_hand, sources.c.paused.is_not(True)),
            ~exists().where(other.c.source_id == requests.c.source_id, other.c.taken),
        )
    )
    found = [Request(*row) for row in conn.execute(query)]
    return sorted(found, key=lambda one: one.place)


def every_taken(conn: Connection) -> list[Request]:
    return [Request(*row) for row in conn.execute(_ALL.where(requests.c.taken))]


def take(conn: Connection, request: Request, owner: str) -> Request:
    waiting = update(requests).where(_one(request.source_id, False))
    conn.execute(waiting.values(taken=True, owner=owner))
    return request._replace(owner=owner)


def leave_to_run(conn: Connection, request: Request, run_id: int) -> bool:
    """Returns whether it was there, and still its owner's."""
    own = update(requests).where(_one(request.source_id, True), requests.c.owner == request.owner)
    return bool(conn.execute(own.values(owner=f"{_RUN}{run_id}")).rowcount)


def remove(conn: Connection, request: Request) -> bool:
    """Returns whether it was there, and still its owner's."""
    same = delete(requests).where(
        requests.c.source_id == request.source_id, requests.c.owner == request.owner
    )
    return bool(conn.execute(same).rowcount)
