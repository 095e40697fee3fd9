"""Budgets of credits at paid levels.

Credits are reserved before a call, so that no cap is passed even in a crash.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, func, insert, select, update

from thresher.store.database import insert_new
from thresher.store.schema import hosts, providers, spending

DAY = 86_400
_CREDITS = func.coalesce(func.sum(spending.c.credits), 0)


class PaidCall(NamedTuple):
    """A call to a provider, and the worker that makes it."""

    provider: str
    source: str
    run: int
    url: str
    caller: str


class Reservation(NamedTuple):
    """Credits that are set aside for a call until its cost is known."""

    id: int
    credits: int


class BudgetSpent(NamedTuple):
    """A refusal to reserve, naming the budget that has run out."""

    whose: str  # provider, source or run
    cap: int


class Unsettled(NamedTuple):
    """A refusal for now: calls in flight hold what is left, and may give some of it back."""


class ProviderState(NamedTuple):
    """A provider's budget as set by command, and the times until which it may not be called."""

    name: str
    daily_budget: int | None = None
    throttled_until: float = 0
    off_until: float = 0

    def cap(self, by_default: int, in_environment: int | None) -> int:
        """Return its daily cap: the lower of those that a user set, or else the default."""
        chosen = [cap for cap in (self.daily_budget, in_environment) if cap is not None]
        return min(chosen, default=by_default)


class DailySpending(NamedTuple):
    """What one source spent at one provider on one day."""

    day: int
    provider: str
    source: str
    calls: int
    credits: int
    unsettled: int  # credits of calls that are in flight, or whose reply never came


def lock_provider(conn: Connection, name: str) -> ProviderState:
    """Return a provider's state, and keep others from reserving there in this transaction."""
    insert_new(conn, providers, [{"name": name}])
    query = select(providers).where(providers.c.name == name).with_for_update(key_share=True)
    return ProviderState(*conn.execute(query).one())


def provider_states(conn: Connection) -> dict[str, ProviderState]:
    """Return the state of every provider that has one, by name."""
    return {row.name: ProviderState(*row) for row in conn.execute(select(providers))}


def update_provider(conn: Connection, name: str, **values: Any) -> None:
    """Set these columns of a provider's state."""
    lock_provider(conn, name)
    conn.execute(update(providers).where(providers.c.name == name).values(**values))


def reserve(
    conn: Connection, call: PaidCall, most: int, caps: Mapping[str, int | None], at: float
) -> Reservation | BudgetSpent | Unsettled:
    """Reserve up to `most` credits for a call, within every budget.

    `caps` has the credits of the "provider" and the "source" for today, and of the "run".
    The caller must have locked the provider, and the run, which is its source's only live one.
    """
    day = int(at // DAY)
    today, at_provider = spending.c.day == day, spending.c.provider == call.provider
    budgets = {
        "provider": today & at_provider,
        "source": today & (spending.c.source == call.source),
        "run": spending.c.run == call.run,
    }
    similar = (spending.c.source == call.source, at_provider, spending.c.settled)
    highest_cost, credits = select(func.max(spending.c.credits)).where(*similar), most
    caller_is_alive = exists().where(hosts.c.owner == spending.c.caller, hosts.c.lease_until > at)
    for whose, calls in budgets.items():
        if (cap := caps[whose]) is None:
            continue
        # In this order: a call that settles between the two must not leave its old sum to stand.
        is_busy = conn.scalar(select(exists().where(calls, caller_is_alive)))
        left = cap - int(conn.scalar(select(_CREDITS).where(calls)) or 0)
        if cap and left < credits and is_busy:
            return Unsettled()
        # A provider is told the ceiling, but a cap must hold even if it pays that no heed.
        if left < most and left < max(conn.scalar(highest_cost.where(calls)) or 0, 1):
            return BudgetSpent(whose, cap)
        credits = min(credits, left)
    row = call._asdict() | {"day": day, "credits": credits, "settled": False}
    id = conn.execute(insert(spending).returning(spending.c.id), row).scalar_one()
    return Reservation(id, credits)


def settle(conn: Connection, reservation: Reservation, credits: int | None) -> None:
    """Record what a call cost. If that is not known, its reservation counts as spent."""
    cost = {} if credits is None else {"credits": credits, "settled": True}
    conn.execute(
        update(spending).where(spending.c.id == reservation.id).values(caller=None, **cost)
    )


def spent_by(conn: Connection, run_id: int) -> int:
    """Return the credits that a run has spent or reserved."""
    return int(conn.scalar(select(_CREDITS).where(spending.c.run == run_id)) or 0)


def daily_spending(conn: Connection, first_day: int) -> list[DailySpending]:
    """Return the spending from this day on, by day, provider and source."""
    by = (spending.c.day, spending.c.provider, spending.c.source)
    unsettled = func.coalesce(func.sum(spending.c.credits).filter(~spending.c.settled), 0)
    query = select(*by, func.count(), _CREDITS, unsettled).where(spending.c.day >= first_day)
    rows = conn.execute(query.group_by(*by).order_by(*by))
    return [DailySpending(day, name, source, *map(int, sums)) for day, name, source, *sums in rows]
