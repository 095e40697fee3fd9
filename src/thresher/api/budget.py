"""What has been spent at paid levels, and the caps on it."""

from contextlib import suppress
from datetime import UTC, datetime

from thresher.api.lookup import Folder
from thresher.fetch.levels.base import LevelOff
from thresher.fetch.source_levels import level_class
from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.model.table import Row
from thresher.settings import settings
from thresher.source.levels import level_names
from thresher.source.suggestions import choices
from thresher.store.database import now
from thresher.store.queue import budgets
from thresher.store.queue.budgets import DAY, DailySpending, ProviderState


def budget(provider: str | None = None, days: int = 1, home: Folder = None) -> list[Row]:
    """List the spending of each provider today, and on each earlier day on which it was paid."""
    defaults, place = _default_budgets(provider), Home.find(home)
    at, known, shares = datetime.now(UTC).timestamp(), {}, []
    if place.exists:
        with place.open() as database, database.read() as conn:
            at, known = now(conn), budgets.provider_states(conn)
            shares = budgets.daily_spending(conn, int(at // DAY) - days + 1)
    today = int(at // DAY)
    paid = {(share.day, share.provider) for share in shares if provider in (None, share.provider)}
    rows = []
    for day, name in sorted(paid | {(today, name) for name in defaults}):
        row = _spending(day, name, shares)
        if day == today:
            state = known.get(name, ProviderState(name))
            cap = state.cap(defaults.get(name, 0), settings.daily_budget(name))
            off_until = (
                datetime.fromtimestamp(state.off_until, UTC) if state.off_until > at else None
            )
            row |= {"limit": cap, "left": max(cap - row["spent"], 0), "off_until": off_until}
        rows.append(row)
    return rows


def set_budget(provider: str, credits: int | None, home: Folder = None) -> None:
    """Store a provider's daily cap, or with None lift it. It binds every process's next call."""
    _change(provider, home, daily_budget=credits)


def resume_provider(provider: str, home: Folder = None) -> None:
    """Let a provider be used again after its quota ran out, or it asked for a wait."""
    _change(provider, home, off_until=0, throttled_until=0)


def _change(provider: str, home: Folder, **values: object) -> None:
    _default_budgets(provider)
    with Home.find(home).open() as database, database.write() as conn:
        budgets.update_provider(conn, provider, **values)


def _default_budgets(only: str | None) -> dict[str, int]:
    found = {}
    for name in level_names()[1:]:
        with suppress(LevelOff):
            if (credits := level_class(name).daily_budget) is not None:
                found[name] = credits
    if only is not None and only not in found:
        raise UsageError(f'there is no paid level "{only}". {choices(only, found)}')
    return {name: credits for name, credits in found.items() if only in (None, name)}


def _spending(day: int, provider: str, shares: list[DailySpending]) -> Row:
    own = [share for share in shares if (share.day, share.provider) == (day, provider)]
    return {
        "provider": provider,
        "day": datetime.fromtimestamp(day * DAY, UTC).date(),
        "spent": sum(share.credits for share in own),
        "limit": None,
        "left": None,
        "off_until": None,
        "sources": [
            {"source": s.source, "spent": s.credits, "calls": s.calls, "unsettled": s.unsettled}
            for s in own
        ],
    }
