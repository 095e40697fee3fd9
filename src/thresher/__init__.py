"""Collect web data without losing the failures."""

from importlib import import_module
from typing import TYPE_CHECKING

# Each public name is listed for type checkers and again for Python. A test compares the two.
if TYPE_CHECKING:
    from thresher.api.archives import export_archive as export_archive
    from thresher.api.archives import import_archive as import_archive
    from thresher.api.archives import verify_archive as verify_archive
    from thresher.api.backups import backup as backup
    from thresher.api.backups import backups as backups
    from thresher.api.backups import prune_backups as prune_backups
    from thresher.api.backups import restore as restore
    from thresher.api.backups import verify_backups as verify_backups
    from thresher.api.clickhouse import clickhouse_status as clickhouse_status
    from thresher.api.clickhouse import remove_clickhouse as remove_clickhouse
    from thresher.api.clickhouse import sync_clickhouse as sync_clickhouse
    from thresher.api.dead_letters import dead_letters as dead_letters
    from thresher.api.dead_letters import dismiss as dismiss
    from thresher.api.dead_letters import retry as retry
    from thresher.api.decisions import discard as discard
    from thresher.api.decisions import publish as publish
    from thresher.api.decisions import quarantine as quarantine
    from thresher.api.decisions import rollback as rollback
    from thresher.api.doctor import doctor as doctor
    from thresher.api.drafts import Draft as Draft
    from thresher.api.drafts import new as new
    from thresher.api.history import changes as changes
    from thresher.api.history import pages as pages
    from thresher.api.history import trace as trace
    from thresher.api.history import trace_record as trace_record
    from thresher.api.matches import accept_matches as accept_matches
    from thresher.api.matches import matches as matches
    from thresher.api.matches import refuse_matches as refuse_matches
    from thresher.api.parsing import ParsedPage as ParsedPage
    from thresher.api.parsing import parse as parse
    from thresher.api.repairs import repair as repair
    from thresher.api.reports import gaps as gaps
    from thresher.api.reports import gc as gc
    from thresher.api.reports import quality as quality
    from thresher.api.reports import quality_history as quality_history
    from thresher.api.reports import snapshot as snapshot
    from thresher.api.reports import throughput as throughput
    from thresher.api.running import arun as arun
    from thresher.api.running import replay as replay
    from thresher.api.running import run as run
    from thresher.api.scheduling import add as add
    from thresher.api.scheduling import enqueue as enqueue
    from thresher.api.scheduling import pause as pause
    from thresher.api.scheduling import resume as resume
    from thresher.api.search import search as search
    from thresher.api.status import status as status
    from thresher.api.tables import export as export
    from thresher.api.tables import export_files as export_files
    from thresher.api.tables import records as records
    from thresher.api.workers import cancel as cancel
    from thresher.assist.repair.proposal import Repair as Repair
    from thresher.fetch.failures import FetchError as FetchError
    from thresher.fetch.levels.base import Answer as Answer
    from thresher.fetch.levels.base import Ask as Ask
    from thresher.fetch.levels.base import Level as Level
    from thresher.fetch.levels.base import LevelOff as LevelOff
    from thresher.fetch.levels.base import OverCeiling as OverCeiling
    from thresher.fetch.levels.base import QuotaSpent as QuotaSpent
    from thresher.fetch.levels.base import Surroundings as Surroundings
    from thresher.fetch.levels.base import Throttled as Throttled
    from thresher.model.errors import AlreadyRunning as AlreadyRunning
    from thresher.model.errors import SourceError as SourceError
    from thresher.model.errors import ThresherError as ThresherError
    from thresher.model.errors import UsageError as UsageError
    from thresher.model.extraction import DeadLetter as DeadLetter
    from thresher.model.summary import Summary as Summary
    from thresher.source.load import load as load
    from thresher.source.source import Source as Source
else:
    # Each is imported on first use, so that `--help` and `parse` need no database or HTTP client.
    _NAMES_BY_MODULE = {
        "api.archives": "export_archive import_archive verify_archive",
        "api.backups": "backup backups prune_backups restore verify_backups",
        "api.clickhouse": "clickhouse_status remove_clickhouse sync_clickhouse",
        "api.dead_letters": "dead_letters dismiss retry",
        "api.decisions": "discard publish quarantine rollback",
        "api.doctor": "doctor",
        "api.drafts": "Draft new",
        "api.history": "changes pages trace trace_record",
        "api.matches": "accept_matches matches refuse_matches",
        "api.parsing": "ParsedPage parse",
        "api.repairs": "repair",
        "api.reports": "gaps gc quality quality_history snapshot throughput",
        "api.running": "arun replay run",
        "api.scheduling": "add enqueue pause resume",
        "api.search": "search",
        "api.status": "status",
        "api.tables": "export export_files records",
        "api.workers": "cancel",
        "assist.repair.proposal": "Repair",
        "fetch.failures": "FetchError",
        "fetch.levels.base": (
            "Answer Ask Level LevelOff OverCeiling QuotaSpent Surroundings Throttled"
        ),
        "model.errors": "AlreadyRunning SourceError ThresherError UsageError",
        "model.extraction": "DeadLetter",
        "model.summary": "Summary",
        "source.load": "load",
        "source.source": "Source",
    }
    _MODULE_OF = {
        name: f"thresher.{module}"
        for module, names in _NAMES_BY_MODULE.items()
        for name in names.split()
    }
    __all__ = sorted(_MODULE_OF)

    # `thresher.publish` and `thresher.search` are public functions, and also subpackages. The first
    # import of a subpackage sets it as an attribute here, which would hide the function from
    # `__getattr__`. So import both now and delete the attributes: later imports do not set them.
    for _name in ("publish", "search"):
        import_module(f"thresher.{_name}")
        del globals()[_name]

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module 'thresher' has no attribute '{name}'")
        return getattr(import_module(_MODULE_OF[name]), name)

    def __dir__() -> list[str]:
        return __all__
