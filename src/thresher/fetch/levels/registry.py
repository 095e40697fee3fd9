"""A level's class, by its name: one of thresher's, or one that another package adds."""

import os
import re
from importlib.metadata import EntryPoint, entry_points

from thresher.fetch.levels.base import Level, LevelOff
from thresher.model.errors import UsageError
from thresher.source.levels import BUILT_IN, ENTRY_POINTS


def level_class(name: str) -> type[Level]:
    """Raises LevelOff."""
    if name in BUILT_IN:
        entry = EntryPoint(name, f"thresher.fetch.levels.{name}:{name.title()}Level", ENTRY_POINTS)
    else:
        entry = entry_points(group=ENTRY_POINTS)[name]
    try:
        found = entry.load()
    except Exception as error:
        raise LevelOff(f"cannot load {entry.value}: {error}. Install its package again.") from None
    if not (isinstance(found, type) and issubclass(found, Level)):
        raise LevelOff(f"{entry.value} is not a subclass of thresher.Level.")
    return found


def variable(level: str, setting: str) -> str:
    return f"THRESHER_{re.sub(r'[^A-Z0-9]', '_', level.upper())}_{setting}"


def daily_budget_in_environment(level: str) -> int | None:
    written = os.environ.get(name := variable(level, "DAILY_BUDGET"), "").strip()
    if written and not re.fullmatch(r"[0-9]{1,12}", written):
        raise UsageError(f"{name} is a whole number of credits, such as 400. With 0 none is spent.")
    return int(written) if written else None
