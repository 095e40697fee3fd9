"""Collect web data without losing the failures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from thresher.api.archives import export_archive, import_archive, verify_archive
    from thresher.api.backups import backup, backups, prune_backups, restore, verify_backups
    from thresher.api.changes import changes
    from thresher.api.clickhouse import clickhouse_status, remove_clickhouse, sync_clickhouse
    from thresher.api.dead import dead_letters, dismiss, retry
    from thresher.api.decisions import discard, publish, quarantine, rollback
    from thresher.api.doctor import doctor
    from thresher.api.drafts import Draft, new
    from thresher.api.due import pages
    from thresher.api.matches import accept_matches, matches, refuse_matches
    from thresher.api.parsing import ParsedPage, parse
    from thresher.api.repairing import repair
    from thresher.api.reports import gaps, gc, quality, quality_history, snapshot, throughput
    from thresher.api.running import arun, replay, run
    from thresher.api.scheduling import add, enqueue, pause, resume
    from thresher.api.searching import search
    from thresher.api.status import status
    from thresher.api.tables import export, export_files, records
    from thresher.api.trace import trace, trace_record
    from thresher.api.working import cancel
    from thresher.assist.repair.proposal import Repair
    from thresher.fetch.failures import FetchError
    from thresher.fetch.levels.base import (
        Answer,
        Ask,
        Level,
        LevelOff,
        OverCeiling,
        QuotaSpent,
        Surroundings,
        Throttled,
    )
    from thresher.model.errors import AlreadyRunning, SourceError, ThresherError, UsageError
    from thresher.model.extraction import DeadLetter
    from thresher.model.summary import Summary
    from thresher.source.load import load
    from thresher.source.source import Source

__all__ = [
    "AlreadyRunning",
    "Answer",
    "Ask",
    "DeadLetter",
    "Draft",
    "FetchError",
    "Level",
    "LevelOff",
    "OverCeiling",
    "ParsedPage",
    "QuotaSpent",
    "Repair",
    "Source",
    "SourceError",
    "Summary",
    "Surroundings",
    "ThresherError",
    "Throttled",
    "UsageError",
    "accept_matches",
    "add",
    "arun",
    "backup",
    "backups",
    "cancel",
    "changes",
    "clickhouse_status",
    "dead_letters",
    "discard",
    "dismiss",
    "doctor",
    "enqueue",
    "export",
    "export_archive",
    "export_files",
    "gaps",
    "gc",
    "import_archive",
    "load",
    "matches",
    "new",
    "pages",
    "parse",
    "pause",
    "prune_backups",
    "publish",
    "quality",
    "quality_history",
    "quarantine",
    "records",
    "refuse_matches",
    "remove_clickhouse",
    "repair",
    "replay",
    "restore",
    "resume",
    "retry",
    "rollback",
    "run",
    "search",
    "snapshot",
    "status",
    "sync_clickhouse",
    "throughput",
    "trace",
    "trace_record",
    "verify_archive",
    "verify_backups",
]

# Imported on first use, so that `thresher --help` and `parse` need no database or HTTP client.
_HOMES = {
    "api.archives": ("export_archive", "import_archive", "verify_archive"),
    "api.backups": ("backup", "backups", "prune_backups", "restore", "verify_backups"),
    "api.clickhouse": ("clickhouse_status", "remove_clickhouse", "sync_clickhouse"),
    "api.doctor": ("doctor",),
    "api.drafts": ("Draft", "new"),
    "api.working": ("cancel",),
    "api.dead": ("dead_letters", "dismiss", "retry"),
    "api.changes": ("changes",),
    "api.decisions": ("discard", "publish", "quarantine", "rollback"),
    "api.due": ("pages",),
    "api.trace": ("trace", "trace_record"),
    "api.reports": ("gaps", "gc", "quality", "quality_history", "snapshot", "throughput"),
    "api.repairing": ("repair",),
    "assist.repair.proposal": ("Repair",),
    "api.scheduling": ("add", "enqueue", "pause", "resume"),
    "api.matches": ("accept_matches", "matches", "refuse_matches"),
    "api.searching": ("search",),
    "api.status": ("status",),
    "api.parsing": ("ParsedPage", "parse"),
    "api.running": ("arun", "replay", "run"),
    "api.tables": ("export", "export_files", "records"),
    "fetch.failures": ("FetchError",),
    "fetch.levels.base": (
        "Answer",
        "Ask",
        "Level",
        "LevelOff",
        "OverCeiling",
        "QuotaSpent",
        "Surroundings",
        "Throttled",
    ),
    "model.errors": ("AlreadyRunning", "SourceError", "ThresherError", "UsageError"),
    "model.extraction": ("DeadLetter",),
    "model.summary": ("Summary",),
    "source.load": ("load",),
    "source.source": ("Source",),
}

# These are functions. Python would bind the packages of those names here on first import.
for _name in ("run", "publish", "search"):
    import_module(f"thresher.{_name}")
    del globals()[_name]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"thresher.{home}"), name)
    raise AttributeError(f"module 'thresher' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
