"""Deliver the outbox's events to webhooks and ClickHouse, and keep shared tables up to date.

Around a command that may cause events, call `subscribe(home)` before and `deliver(home)` after.
"""

from functools import partial

from thresher.events import clickhouse
from thresher.events.webhooks import delivery
from thresher.home import Home
from thresher.publish import sharing
from thresher.runtime.periodic_tasks import DELIVERY, PeriodicTask


def subscribe(home: Home) -> None:
    """Start the cursors of the consumers that the environment defines."""
    clickhouse.subscribe(home)
    delivery.subscribe(home)


def deliver(home: Home, *, advise: delivery.Advise | None = None) -> list[str]:
    """Send what waits to every destination, for a few seconds at most. Return the problems."""
    return delivery.deliver(home, advise=advise) + clickhouse.deliver(home)


def catch_up_shared_tables(home: Home) -> None:
    """Merge into each shared table what its sources have published since its last merge."""
    with home.open() as database:
        sharing.catch_up(database)


def periodic_tasks(advise: delivery.Advise | None = None) -> tuple[PeriodicTask, ...]:
    """Return the tasks by which a scheduler or worker keeps every consumer up to date."""
    return (
        PeriodicTask("shared tables", 60, catch_up_shared_tables),
        PeriodicTask(DELIVERY, 2, partial(delivery.deliver_due, advise=advise)),
        PeriodicTask("clickhouse", 5, clickhouse.deliver_due),
    )
