"""Accept the console's long work as tasks, and describe them. The manual calls these errands."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import cast

from sqlalchemy import Connection

from thresher.model.errors import ThresherError
from thresher.queries import times
from thresher.runtime.service import Service
from thresher.store.runtime import schedules, tasks
from thresher.store.runtime.tasks import CONSOLE_KINDS, ConsoleKind, State, Task
from thresher.store.sources import StoredSource

MOST_UNENDED = 20
_INTERRUPTED = "The console stopped before it ended. Nothing is lost: ask for it again."


@dataclass(frozen=True)
class Errand:
    """Long work that was asked for in the console, and how it stands."""

    id: int
    source: str
    kind: ConsoleKind
    title: str
    state: State
    asked_by: str
    asked_at: datetime | None
    ended_at: datetime | None
    run: int | None
    outcome: str | None

    @classmethod
    def of(cls, task: Task) -> "Errand":
        """Describe a task of one of `CONSOLE_KINDS`."""
        return cls(
            *(task.id, task.source, cast(ConsoleKind, task.kind), task.title or "", task.state),
            *(task.asked_by or "", times.utc(task.asked_at), times.utc(task.ended_at), task.run_id),
            _INTERRUPTED if task.state == "interrupted" else task.outcome,
        )


def start(
    service: Service, source: StoredSource, kind: ConsoleKind, ids: Sequence[int], by: str
) -> Errand:
    """Queue a task for this console to do. A second click returns the task of the first.

    `ids` are those of the dead letters to retry, or of the one run, job or flow that it is about.
    The task holds nothing else, so a request cannot choose what code runs.
    """
    with service.database.write() as conn:
        schedules.lock(conn, source.id)
        unended = tasks.unended(conn, CONSOLE_KINDS)
        for task in unended:
            is_alike = (task.source_id, task.kind) == (source.id, kind)
            if is_alike and tasks.subjects(conn, task) == list(ids):
                return Errand.of(task)
        if len(unended) >= MOST_UNENDED:
            raise ThresherError(
                f"{MOST_UNENDED} errands are under way. Let some of them end first."
            )
        about = {"owner": service.node.owner, "asked_by": by, "title": _title(kind, ids)}
        errand = find(conn, tasks.add(conn, source.id, kind, ids, **about))
    assert errand
    service.dispatching.wake()
    return errand


def find(conn: Connection, id: int) -> Errand | None:
    """Return the console's task with this id, if it is still kept."""
    task = tasks.find(conn, id)
    return Errand.of(task) if task and task.kind in CONSOLE_KINDS else None


def newest_first(conn: Connection, source: StoredSource | None = None) -> list[Errand]:
    """List the console's tasks, of one source or of all."""
    return list(map(Errand.of, tasks.console_tasks(conn, source.id if source else None)))


def _title(kind: ConsoleKind, ids: Sequence[int]) -> str:
    if kind == "retry":
        return f"Retry {len(ids):,} dead letters" if ids[1:] else f"Retry dead letter {ids[0]}"
    if kind in ("requeue", "retry_flow"):
        return f"{'Requeue job' if kind == 'requeue' else 'Retry flow'} {ids[0]}"
    if kind in ("replay", "run"):
        return "Replay the archive" if kind == "replay" else "A new run"
    return f"{'Publish' if kind == 'publish' else 'Roll back'} run {ids[0]}"
