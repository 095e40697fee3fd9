"""A scheduler's steps, as plain functions in the test's own process."""

import time

from thresher.home import Home
from thresher.runtime import dispatcher, firings, scheduler
from thresher.store.database import now
from thresher.store.runtime import tasks


def take(database, owner):
    """Claim the most urgent run that can start, if there is one."""
    with database.read() as conn:
        ready = tasks.ready(conn, now(conn))
    return next(filter(None, (dispatcher.claim(database, task, owner) for task in ready)), None)


def scheduled_run(seconds):
    """Do the run that is due that many seconds from now. Returns its kind and what it did."""
    home = Home.find()
    with home.open() as database:
        firings.queue_due_runs(database, time.time() + seconds)
        task = take(database, "a worker")
        result = scheduler.run_task(home, task)
        with database.write() as conn:
            dispatcher.settle(conn, task, result)
    return task.kind, result
