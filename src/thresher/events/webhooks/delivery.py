"""Serve every webhook that has events waiting, each in a thread of its own."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache

from thresher.events.webhooks import settings
from thresher.events.webhooks.messages import RepairOf
from thresher.home import Home
from thresher.model.errors import ThresherError, UsageError
from thresher.model.table import Row
from thresher.store import clock
from thresher.store.database import Database, now
from thresher.store.outbox import consumers, webhooks
from thresher.store.outbox.webhooks import Webhook

Advise = Callable[[Home, int], Row | None]  # from a run's id

_AT_ONCE = 7  # each takes two of the pool's fifteen connections


def subscribe(home: Home) -> None:
    """Start the cursor of the environment's webhook, so that it gets what happens from now on.

    A UsageError says that THRESHER_WEBHOOK_… is set wrongly.
    """
    if hook := settings.from_environment():
        with home.open() as database:
            _keep(database, hook)


def deliver(
    home: Home, seconds: float = 10, *, patient: bool = False, advise: Advise | None = None
) -> list[str]:
    """Send what waits, for about that long at most. Returns the problems, in words.

    If `patient`, more calls follow: a failing receiver is left alone until its wait is over.
    `advise` gives the repair that a held run's message carries. It must be quick, and not raise.
    """
    if not home.exists:
        return []
    problems = []
    with home.open() as database:
        default = None
        try:
            if default := settings.from_environment():
                _keep(database, default)
        except UsageError as error:
            problems.append(str(error))
        with database.read() as conn:
            hooks = webhooks.every_one(conn)
        if hooks:
            clock.watch(database)
        # Where its variables are not set, its events wait for a process that has them.
        served = [hook for name, hook in hooks.items() if default or name != settings.DEFAULT]
        repair_of = cache(lambda run: advise(home, run) if advise else None)
        return problems + _serve(home, database, served, seconds, patient, repair_of)


def deliver_due(home: Home, advise: Advise | None = None) -> None:
    if problems := deliver(home, patient=True, advise=advise):
        raise ThresherError("\n".join(problems))


def _keep(database: Database, hook: Webhook) -> None:
    with database.read() as conn:
        if webhooks.every_one(conn).get(hook.name) == hook:
            return
    with database.write() as conn:
        webhooks.save(conn, hook)


def _is_due(database: Database, hook: Webhook, patient: bool) -> bool:
    with database.read() as conn:
        consumer = consumers.find(conn, hook.consumer)
        if consumer is None or (patient and consumer.retry_at > now(conn)):
            return False
        return consumers.is_behind(conn, consumer.cursor)


def _serve(
    home: Home,
    database: Database,
    hooks: list[Webhook],
    seconds: float,
    patient: bool,
    repair_of: RepairOf,
) -> list[str]:
    if not any(_is_due(database, hook, patient) for hook in hooks):
        return []
    from thresher.events.webhooks.turn import Deadline, take_turn

    deadline = Deadline(time.monotonic() + seconds, threading.Event(), patient)
    turns: dict[Webhook, Future[list[str]]] = {}
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            # While one receiver hangs, the others still get what is new.
            while True:
                for hook in hooks:
                    turn = turns.get(hook)
                    is_free = not turn or (turn.done() and not turn.result() and deadline.left > 0)
                    if is_free and _is_due(database, hook, patient):
                        turns[hook] = pool.submit(
                            take_turn, database, home.folder, hook, deadline, repair_of
                        )
                if not wait(turns.values(), timeout=1).not_done:
                    break
        finally:
            deadline.stop.set()
    return [f'Webhook "{hook.name}": {one}' for hook in turns for one in turns[hook].result()]
