"""The entry point of repair: propose a run's changes, their diff, and whether to run again."""

from collections.abc import Sequence
from functools import reduce
from pathlib import Path

from thresher.archive.captures import Archive
from thresher.assist.repair.editing import NotEditable, diff, edited
from thresher.assist.repair.evidence import Evidence
from thresher.assist.repair.mending import mend
from thresher.assist.repair.overriding import own_changes, refuse_a_base
from thresher.assist.repair.proposal import Repair
from thresher.model.errors import SourceError, UsageError
from thresher.model.ids import digest
from thresher.model.summary import SuspectReport
from thresher.source.load import load_stored
from thresher.source.source import Source
from thresher.store.database import Database
from thresher.store.sources import StoredSource

_NO_EVIDENCE = (
    "No page of the run has a published capture to be set against. A repair needs a run that was "
    "published, and the same addresses in the archive before and after."
)


def propose(
    database: Database,
    archive: Archive,
    source: Source,
    stored: StoredSource,
    run: int,
    suspects: Sequence[SuspectReport],
    deadline: float,
) -> Repair:
    """Work out a repair from a run's pages and those published before it. Raises OutOfTime."""
    evidence = Evidence(database, archive, source, (stored.id, run), suspects, deadline)
    found = mend(source, evidence.by_kind(), deadline, suspects)
    repair = Repair(source.name, run, found.changes, found.unmended, notes=found.notes)
    repair.revision = source.revision.hex()
    repair.notes += [] if evidence.pages else [_NO_EVIDENCE]
    if not repair.changes:
        return repair
    try:
        with database.read() as conn:
            refuse_a_base(conn, source.path or stored.path)
        text = reduce(edited, own_changes(source, repair.changes), source.text)
        mended = _loaded(source, text)
    except NotEditable as error:
        repair.notes.append(f"It cannot be written: {error}")
        return repair
    except SourceError as error:
        faults = " ".join(
            str(one) if source.bases else f"Line {one.line}: {one.message}"
            for one in error.problems
        )
        repair.notes.append(f"It cannot be written until what is unmended is removed. {faults}")
        return repair
    repair.diff = diff(source.text, text, Path(source.path or stored.path or source.name).name)
    if source.bases:
        repair.notes.append(
            "This changes one source. If others broke alike, edit their base instead."
        )
    repair.digest = digest(str(repair.run), source.revision, text).hex()
    moves_links = any(change.subject in ("link", "join") for change in repair.changes)
    repair.needs_run = evidence.leads_further(mended) if mended else moves_links
    return repair


def _loaded(source: Source, text: str) -> Source | None:
    """None where it loads only from its file, for a variable that is set beside that."""
    try:
        load_stored(source.name, source.text, source.files)
    except UsageError:
        return None
    return load_stored(source.name, text, source.files)
