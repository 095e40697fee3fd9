"""Pay for a call: reserve its credits, make it, and settle from the reply."""

import asyncio
import time
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from thresher.fetch.failures import FetchError
from thresher.fetch.level_client import LevelClient
from thresher.fetch.levels.base import Answer, Ask, LevelOff, OverCeiling, QuotaSpent, Throttled
from thresher.model.job import Job
from thresher.model.run import Run
from thresher.settings import settings
from thresher.source.source import Source
from thresher.store import runs
from thresher.store.database import Database, now
from thresher.store.queue import budgets
from thresher.store.queue.budgets import BudgetSpent, Reservation, Unsettled

_POLL_SECONDS = 0.05
_USUAL_THROTTLE_SECONDS = 5
_OFF_SECONDS = 3600
# A budget may be raised, and a day may end, while a run goes on.
_RECHECK_SECONDS = 10
_BUDGETS = {
    "provider": "The daily budget for {provider} ({cap:,} credits) is spent.",
    "source": "This source's budget for the day ({cap:,} credits, fetch.credits_per_day) is spent.",
    "run": "This run's budget ({cap:,} credits, fetch.credits_per_run) is spent.",
}
_QUOTA = "The account at {0} has no credits left. After a top-up: thresher budget {0} --resume"


class NoCredits(Exception):
    """A paid level cannot be called for lack of credits. The message is for the run's log."""


class Payments:
    """Makes a worker's calls to paid levels, within the budgets."""

    def __init__(self, source: Source, run: Run, owner: str, database: Database) -> None:
        """Take a `database` that is durable, as a power cut must not undo a reservation."""
        self._source, self._settings, self._run = source, source.spec.fetch, run
        self._owner, self._database = owner, database
        self._empty_until: dict[str, float] = {}
        self._throttled_since: dict[str, float] = {}

    def is_out_of_credits(self, provider: str) -> bool:
        """Return True if a provider was just found to have no credits left."""
        return time.monotonic() < self._empty_until.get(provider, 0)

    async def call(self, client: LevelClient, job: Job, ask: Ask) -> Answer:
        """Make a paid call. The answer, or the FetchError, says what it cost.

        Also raises NoCredits, Throttled or LevelOff.
        """
        try:
            answer = await self._pay(client, job, ask)
        except NoCredits:
            self._empty_until[client.name] = time.monotonic() + _RECHECK_SECONDS
            raise
        except Throttled as throttle:
            since = self._throttled_since.setdefault(client.name, time.monotonic())
            if time.monotonic() + (throttle.wait or 0) - since > self._settings.max_wait:
                raise LevelOff("it asks to wait for longer than fetch.max_wait.") from None
            raise
        self._throttled_since.pop(client.name, None)
        return answer

    async def _pay(self, client: LevelClient, job: Job, ask: Ask) -> Answer:
        reservation = await self._reserve(client, job)

        async def settle(credits: int | None, throttle_for: float = 0, off_for: float = 0) -> int:
            """Record what the call cost, and pause the provider for any seconds that are given."""

            def write(conn: Connection) -> None:
                if throttle_for:
                    until = now(conn) + throttle_for
                    budgets.update_provider(conn, client.name, throttled_until=until)
                if off_for:
                    budgets.update_provider(conn, client.name, off_until=now(conn) + off_for)
                budgets.settle(conn, reservation, credits)

            credits = None if credits is None else max(credits, 0)
            await self._database.transact(write)
            return reservation.credits if credits is None else credits

        try:
            answer = await client.answer(replace(ask, credits=reservation.credits))
        except FetchError as error:
            error.credits = await settle(error.credits)
            raise
        except Throttled as throttle:
            wait = throttle.wait or _USUAL_THROTTLE_SECONDS
            await settle(0, throttle_for=min(wait, _OFF_SECONDS))
            raise Throttled(wait) from None
        except QuotaSpent:
            await settle(0, off_for=_OFF_SECONDS)
            raise NoCredits(_QUOTA.format(client.name)) from None
        except OverCeiling:
            await settle(0)
            if reservation.credits < client.level.most_credits:
                raise NoCredits(
                    f"What is left of the budget buys no page at {client.name}."
                ) from None
            reason = f"{client.name}: the page costs over {reservation.credits:,} credits"
            raise FetchError(reason, may_pass=False) from None
        except LevelOff:
            await settle(0)
            raise
        return replace(answer, credits=await settle(answer.credits))

    async def _reserve(self, client: LevelClient, job: Job) -> Reservation:
        while True:
            found = await self._database.transact(partial(self._try_to_reserve, client, job))
            if isinstance(found, Reservation):
                return found
            if isinstance(found, BudgetSpent):
                spent = _BUDGETS[found.whose].format(provider=client.name, cap=found.cap)
                raise NoCredits(f"{spent} The run goes on at its other levels.")
            # Unsettled: calls in flight have reserved what is left. Each reserved the most that
            # it could cost, so there may be room again once they settle.
            await asyncio.sleep(_POLL_SECONDS)

    def _try_to_reserve(
        self, client: LevelClient, job: Job, conn: Connection
    ) -> Reservation | BudgetSpent | Unsettled:
        runs.renew_lease(conn, self._run)
        provider, at = budgets.lock_provider(conn, client.name), now(conn)
        if provider.off_until > at:
            raise NoCredits(_QUOTA.format(client.name))
        if provider.throttled_until > at:
            raise Throttled(provider.throttled_until - at)
        daily = provider.cap(client.level.daily_budget or 0, settings.daily_budget(client.name))
        fetch = self._settings
        caps = {"provider": daily, "source": fetch.credits_per_day, "run": fetch.credits_per_run}
        call = budgets.PaidCall(
            client.name, self._source.name, self._run.id, job.request.url, self._owner
        )
        return budgets.reserve(conn, call, max(client.level.most_credits, 1), caps, at)
