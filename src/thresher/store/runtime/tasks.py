"""The task queue: scheduled and enqueued runs, the console's long work, and saved URLs.

Change a source's tasks only while holding `schedules.lock` on that source.
"""

from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple, get_args

from sqlalchemy import Connection, delete, exists, func, insert, or_, select, update

from thresher.model import jsontext
from thresher.model.run import Options
from thresher.store.database import now
from thresher.store.runtime import wakeups
from thresher.store.schema import sources
from thresher.store.schema.runtime_tables import tasks, timetables

RunKind = Literal["full", "crawl", "discover"]  # each does the work of those after it
# The console's `run` is a full run that starts afresh, after a repair.
ConsoleKind = Literal["retry", "replay", "run", "publish", "rollback", "requeue", "retry_flow"]
Kind = RunKind | ConsoleKind | Literal["save"]
State = Literal["waiting", "running", "done", "partial", "failed", "interrupted"]

RUN_KINDS: tuple[RunKind, ...] = get_args(RunKind)
CONSOLE_KINDS: tuple[ConsoleKind, ...] = get_args(ConsoleKind)
ALL_KINDS: tuple[Kind, ...] = (*RUN_KINDS, *CONSOLE_KINDS, "save")

_ENDED_TASKS_KEPT = 200


class Task(NamedTuple):
    """A row of the queue, with its source's name."""

    id: int
    source_id: int
    kind: Kind
    state: State
    by_hand: bool
    asked_at: float
    last_asked_at: float
    owner: str | None
    run_id: int | None
    asked_by: str | None
    title: str | None
    ended_at: float | None
    outcome: str | None
    source: str

    @property
    def options(self) -> Options:
        """The options of the run that a task of one of `RUN_KINDS` asks for."""
        if self.kind == "discover":
            return Options("discover", scheduled=not self.by_hand)
        return Options("full", only_due=self.kind == "crawl", scheduled=not self.by_hand)


_TASKS = select(*(tasks.c[name] for name in Task._fields[:-1]), sources.c.name).join_from(
    tasks, sources, sources.c.id == tasks.c.source_id
)
_UNENDED = tasks.c.ended_at.is_(None)
IS_QUEUED_RUN = tasks.c.kind.in_(RUN_KINDS) & (tasks.c.state == "waiting")


def add(
    conn: Connection, source_id: int, kind: Kind, subjects: Sequence[int] = (), **values: object
) -> int:
    """Add a waiting task, and return its id. `values` are further columns of its row."""
    at = now(conn)
    row = {"source_id": source_id, "kind": kind, "subjects": jsontext.dumps(subjects)}
    usual = {"state": "waiting", "by_hand": True, "asked_at": at, "last_asked_at": at}
    wakeups.send(conn)
    return int(conn.execute(insert(tasks).returning(tasks.c.id), row | usual | values).scalar_one())


def queue_run(
    conn: Connection,
    source_id: int,
    kind: Kind,
    by_hand: bool,
    asked_at: float,
    last_asked_at: float | None = None,
) -> bool:
    """Ask for a run. Return True if it was merged with the source's queued run.

    A source has at most one queued run, which is of the widest kind that has been asked for.
    """
    last_asked_at = last_asked_at or asked_at
    if queued := queued_run(conn, source_id):
        remove(conn, queued)
        kind, by_hand = min(kind, queued.kind, key=RUN_KINDS.index), by_hand or queued.by_hand
        asked_at = min(asked_at, queued.asked_at)
        last_asked_at = max(last_asked_at, queued.last_asked_at)
    add(conn, source_id, kind, by_hand=by_hand, asked_at=asked_at, last_asked_at=last_asked_at)
    return queued is not None


def queued_run(conn: Connection, source_id: int) -> Task | None:
    """Return the source's run that has been asked for and has not started."""
    return next(iter(_select(conn, tasks.c.source_id == source_id, IS_QUEUED_RUN)), None)


def find(conn: Connection, task_id: int) -> Task | None:
    """Return the task with this id, if it is still kept."""
    return next(iter(_select(conn, tasks.c.id == task_id)), None)


def unended(
    conn: Connection, kinds: Collection[Kind] = ALL_KINDS, source_id: int | None = None
) -> list[Task]:
    """List the waiting and running tasks of these kinds, oldest first."""
    return _select(conn, _UNENDED, tasks.c.kind.in_(kinds), *_of_source(source_id))


def console_tasks(conn: Connection, source_id: int | None = None) -> list[Task]:
    """List the console's tasks, ended or not, newest first."""
    return _select(conn, tasks.c.kind.in_(CONSOLE_KINDS), *_of_source(source_id))[::-1]


def last_about(conn: Connection, kind: ConsoleKind, subject_ids: Sequence[int]) -> Task | None:
    """Return the newest task of this kind for exactly these dead letters, or this job or flow."""
    found = _select(conn, tasks.c.kind == kind, tasks.c.subjects == jsontext.dumps(subject_ids))
    return found[-1] if found else None


def subjects(conn: Connection, task: Task) -> list[int]:
    """Return the ids that a task is about. They are read apart, as there may be thousands."""
    query = select(tasks.c.subjects).where(tasks.c.id == task.id)
    return list(jsontext.loads(conn.execute(query).scalar_one()))


def ready(
    conn: Connection, at: float, kinds: Collection[Kind] = RUN_KINDS, source_id: int | None = None
) -> list[Task]:
    """List the tasks that wait only for a node to take them, most urgent first.

    A source has one running task of each family, and the console's go in the order in which they
    came. Between families the run's lease decides, so that a frozen task cannot block the others.
    """
    other = tasks.alias()
    is_running, is_earlier = other.c.state == "running", other.c.id < tasks.c.id

    def both_of(family: Collection[Kind]) -> Any:
        return tasks.c.kind.in_(family) & other.c.kind.in_(family)

    is_ahead = or_(
        is_running & (both_of(RUN_KINDS) | both_of(["save"])),
        (is_running | is_earlier) & both_of(CONSOLE_KINDS),
    )
    is_blocked = exists().where(
        other.c.source_id == tasks.c.source_id, other.c.ended_at.is_(None), is_ahead
    )
    is_backing_off = tasks.c.kind.in_(RUN_KINDS) & exists().where(
        timetables.c.source_id == tasks.c.source_id, timetables.c.retry_at > at
    )
    found = _select(
        conn,
        tasks.c.state == "waiting",
        tasks.c.kind.in_(kinds),
        or_(tasks.c.by_hand, sources.c.paused.is_not(True)),
        ~is_blocked,
        ~is_backing_off,
        *_of_source(source_id),
    )
    return sorted(found, key=lambda t: (-1 if t.by_hand else ALL_KINDS.index(t.kind), t.asked_at))


def claim(conn: Connection, task: Task, owner: str) -> Task:
    """Mark a waiting task as running on this node, and return it so."""
    change(conn, task, state="running", owner=owner)
    return task._replace(state="running", owner=owner)


def change(conn: Connection, task: Task, **values: object) -> bool:
    """Set these columns. Return False if the task has gone, or has passed to another owner."""
    return bool(conn.execute(update(tasks).where(*_is_same(task)).values(values)).rowcount)


def end(
    conn: Connection, task: Task, state: State, outcome: str | None, run_id: int | None
) -> None:
    """Store how a console task ended, and drop the oldest of those that have ended."""
    outcome = outcome and jsontext.storable(outcome)
    change(conn, task, state=state, outcome=outcome, run_id=run_id, ended_at=now(conn))
    newest = select(tasks.c.id).where(~_UNENDED).order_by(tasks.c.id.desc())
    kept = newest.limit(_ENDED_TASKS_KEPT).subquery()
    oldest_kept = select(func.min(kept.c.id)).scalar_subquery()
    conn.execute(delete(tasks).where(~_UNENDED, tasks.c.id < oldest_kept))


def remove(conn: Connection, task: Task) -> bool:
    """Delete a task. Return False if it had gone, or has passed to another owner."""
    return bool(conn.execute(delete(tasks).where(*_is_same(task))).rowcount)


def requeue_run(conn: Connection, task: Task) -> None:
    """Ask again for the run of a task that has been removed, in its old place in the queue."""
    queue_run(conn, task.source_id, task.kind, task.by_hand, task.asked_at, task.last_asked_at)


def release_all(conn: Connection) -> None:
    """Take every task from its node, as after a restore. Runs are queued again; the rest stop."""
    for task in unended(conn):
        if task.kind in CONSOLE_KINDS:
            end(conn, task, "interrupted", None, None)
        elif task.state == "running" and remove(conn, task) and task.kind in RUN_KINDS:
            requeue_run(conn, task)


def _is_same(task: Task) -> tuple[Any, ...]:
    return tasks.c.id == task.id, tasks.c.owner == task.owner


def _of_source(source_id: int | None) -> list[Any]:
    return [] if source_id is None else [tasks.c.source_id == source_id]


def _select(conn: Connection, *conditions: Any) -> list[Task]:
    return list(map(Task._make, conn.execute(_TASKS.where(*conditions).order_by(tasks.c.id))))
