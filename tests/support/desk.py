"""A scheduler's steps, taken one at a time at seconds that a test names."""

import json
import time

from sqlalchemy import update

from thresher.api import scheduling
from thresher.model.summary import Summary
from thresher.runtime import dispatcher, firings
from thresher.store import runs, schema, sources
from thresher.store.leases import new_owner
from thresher.store.runtime import schedules, tasks

from support.scheduling import take

HOUR, DAY = 3600, 86_400


class Desk:
    def __init__(self, folder, database):
        self.folder, self.database = folder, database
        self.owner, self.start = new_owner(), int(time.time()) - 30 * DAY

    def write(self, name="shop", **keys):
        spec = {"start": "https://shop.example/", "pages": {"a": {}}} | keys
        (path := self.folder / f"{name}.yaml").write_text(json.dumps(spec))
        return path

    def add(self, name="shop", **keys):
        scheduling.add(self.write(name, **keys))

    def tick(self, seconds, name="shop"):
        """The kind of run that then waits."""
        firings.queue_due_runs(self.database, self.start + seconds)
        return self.queued(name)

    def queued(self, name="shop"):
        with self.database.read() as conn:
            waiting = tasks.queued_run(conn, sources.find(conn, name).id)
        return waiting and waiting.kind

    def take(self):
        return take(self.database, self.owner)

    def record(self, seconds, options, status="ok"):
        with self.database.write() as conn:
            stored = sources.find(conn, "shop")
            run = runs.create(conn, stored.id, stored.revision, options, None)
            if status != "running":
                runs.end(conn, run.id, Summary("shop", run.id, status))
            own = update(schema.runs).where(schema.runs.c.id == run.id)
            conn.execute(own.values(started_at=self.start + seconds))
        return dispatcher.TaskResult("done", "", run.id)

    def settle(self, request, ran=None, error=None):
        with self.database.write() as conn:
            return dispatcher.settle(conn, request, ran, error)

    def run(self, seconds):
        request = self.take()
        self.settle(request, self.record(seconds, request.options))
        return request.options

    def next(self, seconds, cadence="every"):
        self.tick(seconds)
        with self.database.read() as conn:
            firing = schedules.firings_of(conn, sources.find(conn, "shop").id)[cadence]
        return firing.next_at - self.start
