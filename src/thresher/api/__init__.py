"""The functions that Python programs, the commands and the console call: a module for each noun.

They find a source and a home by what the user named, and make every change. What they list comes
from `thresher.queries`. A module is imported on first use as `api.NAME`, so `--help` is quick.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from thresher.api import archives as archives
    from thresher.api import backups as backups
    from thresher.api import budget as budget
    from thresher.api import clickhouse as clickhouse
    from thresher.api import dead_letters as dead_letters
    from thresher.api import decisions as decisions
    from thresher.api import doctor as doctor
    from thresher.api import drafts as drafts
    from thresher.api import fixtures as fixtures
    from thresher.api import history as history
    from thresher.api import hosts as hosts
    from thresher.api import keys as keys
    from thresher.api import lookup as lookup
    from thresher.api import matches as matches
    from thresher.api import output_guard as output_guard
    from thresher.api import parsing as parsing
    from thresher.api import periodic_tasks as periodic_tasks
    from thresher.api import repairs as repairs
    from thresher.api import reports as reports
    from thresher.api import revisions as revisions
    from thresher.api import running as running
    from thresher.api import scheduling as scheduling
    from thresher.api import search as search
    from thresher.api import source_files as source_files
    from thresher.api import status as status
    from thresher.api import tables as tables
    from thresher.api import webhooks as webhooks
    from thresher.api import workers as workers
else:

    def __getattr__(name: str) -> object:
        if not find_spec(f"{__name__}.{name}"):
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return import_module(f"{__name__}.{name}")
