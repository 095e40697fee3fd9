"""The console's tasks, which the manual and the JSON API call errands."""

from dataclasses import dataclass
from datetime import datetime
from typing import cast

from sqlalchemy import Connection

from thresher.queries import times
from thresher.store.runtime import tasks
from thresher.store.runtime.tasks import CONSOLE_KINDS, ConsoleKind, State, Task
from thresher.store.sources import StoredSource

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


def find(conn: Connection, id: int) -> Errand | None:
    """Return the console's task with this id, if it is still kept."""
    task = tasks.find(conn, id)
    return Errand.of(task) if task and task.kind in CONSOLE_KINDS else None


def newest_first(conn: Connection, source: StoredSource | None = None) -> list[Errand]:
    """List the console's tasks, of one source or of all."""
    return list(map(Errand.of, tasks.console_tasks(conn, source.id if source else None)))


def last_about(conn: Connection, kind: ConsoleKind, subject_id: int) -> Errand | None:
    """Return the newest task of this kind for one job or flow, if any is still kept."""
    task = tasks.last_about(conn, kind, [subject_id])
    return task and Errand.of(task)
