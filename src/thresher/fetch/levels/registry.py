"""Finds a level's class and settings by its name, also for levels that other packages add."""

from importlib.metadata import EntryPoint, entry_points

from thresher.fetch.levels.base import Level, LevelOff
from thresher.source.levels import BUILT_IN, ENTRY_POINTS


def level_class(name: str) -> type[Level]:
    """Import the class of a level. Raises LevelOff."""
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
