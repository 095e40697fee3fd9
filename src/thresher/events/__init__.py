"""Deliver the outbox's events to webhooks and ClickHouse, and keep shared tables up to date.

Around a command that may cause events, call `subscribe(home)` before and `deliver(home)` after.
"""

from functools import partial

from thresher.events import clickhouse
from thresher.events.webhooks import delivery
from thresher.events.webhooks.delivery import deliver, deliver_due
from thresher.home import Home
from thresher.publish import sharing
from thresher.runtime.periodic_tasks import DELIVERY, PeriodicTask


def subscribe(home: Home) -> None:
    """Start the cursors of the consumers that the environment defines."""
    clickhouse.subscribe(home)
    delivery.subscribe(home)


def catch_up_shared_tables(home: Home) -> None:
    """Merge into each shared table what its sources have published since its last merge."""
    with home.open() as database:
        sharing.catch_up(database)


def chores(advise: delivery.Advise | None = None) -> tuple[PeriodicTask, ...]:
    return (
        PeriodicTask("shared tables", 60, catch_up_shared_tables),
        PeriodicTask(DELIVERY, 2, partial(deliver_due, advise=advise)),
        PeriodicTask("clickhouse", 5, clickhouse.deliver_due),
    )


__all__ = ["chores", "deliver", "subscribe"]
