"""Collect web data without losing the failures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from thresher.api.pages import ParsedPage, parse
    from thresher.model.errors import AlreadyRunning, SourceError, ThresherError, UsageError
    from thresher.model.extraction import DeadLetter
    from thresher.source.load import load
    from thresher.source.source import Source

__all__ = [
    "AlreadyRunning",
    "DeadLetter",
    "ParsedPage",
    "Source",
    "SourceError",
    "ThresherError",
    "UsageError",
    "load",
    "parse",
]

# Imported on first use, so that `thresher --help` and `parse` need no database or HTTP client.
_HOMES = {
    "api.pages": ("ParsedPage", "parse"),
    "model.errors": ("AlreadyRunning", "SourceError", "ThresherError", "UsageError"),
    "model.extraction": ("DeadLetter",),
    "source.load": ("load",),
    "source.source": ("Source",),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"thresher.{home}"), name)
    raise AttributeError(f"module 'thresher' has no attribute '{name}'")
