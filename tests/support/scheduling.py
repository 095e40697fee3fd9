"""The scheduler and a worker, as plain functions in the test's own process."""

import time

from thresher.home import Home
from thresher.runtime import firings
from thresher.runtime.scheduling import doing


def scheduled_run(seconds):
    """Do the run that is due that many seconds from now. Returns its kind and what it did."""
    home = Home.find()
    with home.open() as database:
        firings.tick(database, time.time() + seconds)
        request = doing.take(database, "a worker")
        ran = doing.perform(home, request)
        with database.write() as conn:
            doing.settle(conn, request, ran)
    return request.kind, ran
