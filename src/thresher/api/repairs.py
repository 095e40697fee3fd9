"""Propose new selectors for a source whose site was redesigned, and apply them."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path

import msgspec
from sqlalchemy import Connection

from thresher.api import lookup
from thresher.api.lookup import Folder, SourceName
from thresher.assist.repair import queries
from thresher.assist.repair.editing import edited, edited_file
from thresher.assist.repair.overriding import own_changes, refuse_a_base
from thresher.assist.repair.proposal import Change, Repair
from thresher.assist.repair.proposing import propose
from thresher.home import Home
from thresher.model.errors import ThresherError, UsageError
from thresher.publish.export import destination
from thresher.queries.runs import SourceRun
from thresher.queries.runs import find as find_run
from thresher.runtime import definitions
from thresher.source.load import load_known, load_stored
from thresher.source.source import Source
from thresher.store import runs, sources
from thresher.store.database import Database
from thresher.store.runs import StoredRun
from thresher.store.sources import StoredSource

SECONDS = 120
_RUNS_SEARCHED = 50


def repair(source: SourceName, *, write: bool = False, home: Folder = None) -> Repair:
    """Work out what the source's broken run needs. `write` also edits the source.

    Where the evidence is weak, `unmended` says why, and nothing is proposed for that part.
    """
    loaded = lookup.definition(source, home)
    with lookup.stored(loaded, home) as (database, stored):
        with database.read() as conn:
            run = _broken_run(conn, stored)
        found = _proposal(database, Home.find(home), loaded, stored, run, SECONDS, keep=False)
        if write and found.diff:
            _apply(database, loaded, stored, found)
    return found


def proposal_for(home: Home, run_id: int, seconds: float = SECONDS) -> Repair | None:
    """Return the repair for a run that is still to be mended, and None for any other run.

    It is worked out once, for the source as the database has it, and kept with the run.
    """
    if not home.exists:
        return None
    with home.open() as database:
        with database.read() as conn:
            stored, run = _find(conn, run_id)
            if not awaits_a_repair(conn, stored, run):
                return None
            if kept := stored_proposal(run, stored.revision) or accepted(stored, run):
                return kept
            source = definitions.current(conn, stored, from_file=False)
        return _proposal(database, home, source, stored, run, seconds, keep=True)


def accept(run: int, digest: str, *, home: Folder = None) -> Repair:
    """Apply the proposal kept with the run, if it still has this digest. It replays nothing.

    The source's file is edited if it is on this machine, and the stored revision in any case.
    """
    with Home.find(home).open() as database:
        with database.read() as conn:
            stored, broken = _find(conn, run)
            found = stored_proposal(broken, stored.revision)
            is_shown = found and found.digest and found.digest == digest
            if not (found and is_shown and awaits_a_repair(conn, stored, broken)):
                raise UsageError(
                    f"that is not the present proposal for run {run}. Look at it again."
                )
            copy = sources.revision(conn, stored.revision or b"")
            source = definitions.current(conn, stored)
        if source.stored_copy != copy:
            raise UsageError(
                f"{stored.name} has been edited since. Run: thresher repair {stored.name}"
            )
        _apply(database, source, stored, found)
        with database.write() as conn:
            queries.keep_proposal(conn, run, found.to_dict())
    return found


def accepted(source: StoredSource, run: StoredRun) -> Repair | None:
    """Return the run's repair if it was written, unless the source has been put back since."""
    kept = run.summary.repair if run.summary else None
    stands = kept and kept.get("written") and kept.get("revision") != _hex(source)
    return msgspec.convert(kept, Repair) if stands else None


def _find(conn: Connection, run_id: int) -> SourceRun:
    if (found := find_run(conn, run_id)) is None:
        raise UsageError(f"there is no run {run_id}. List them: thresher runs SOURCE")
    return found


def awaits_a_repair(conn: Connection, source: StoredSource, run: StoredRun) -> bool:
    """Return True if the run shows a redesign, and no later run has made it obsolete."""
    if not (run.summary and run.summary.may_need_repair):
        return False
    if run.summary.published:  # its gaps outlast a later run of a few pages
        recent = runs.newest_first(conn, source.id, _RUNS_SEARCHED)
        later = (other for other in recent if other.id > run.id and other.options.covers_the_site)
        is_recent = any(other.id == run.id for other in recent)
        return is_recent and not any(other.summary and other.summary.published for other in later)
    return run.summary.held or not runs.has_published_since(conn, source.id, run.id)


def _broken_run(conn: Connection, source: StoredSource) -> StoredRun:
    """Return the newest run to repair from, preferring one that covers the site."""
    found = runs.newest_first(conn, source.id, _RUNS_SEARCHED) + runs.held(conn, source.id)[::-1]
    broken = [run for run in found if awaits_a_repair(conn, source, run)]
    if not broken:
        raise ThresherError(
            f"{source.name} has no run that a check holds, that failed for lack of valid "
            "records, that lost rows or links, or that has suspect values, so "
            "there is nothing to repair from. "
            "If the site has changed, run it first."
        )
    return next((run for run in broken if run.options.covers_the_site), broken[0])


def _hex(source: StoredSource) -> str:
    return (source.revision or b"").hex()


def stored_proposal(run: StoredRun, revision: bytes | None) -> Repair | None:
    """Return the proposal stored with the run, if it was made for this revision of the source."""
    kept = run.summary.repair if run.summary else None
    is_current = kept and revision and kept.get("revision") == revision.hex()
    return replace(msgspec.convert(kept, Repair), written=False) if is_current else None


def _proposal(
    database: Database,
    home: Home,
    source: Source,
    stored: StoredSource,
    run: StoredRun,
    seconds: float,
    *,
    keep: bool,
) -> Repair:
    if kept := stored_proposal(run, source.revision):
        return kept
    suspects, deadline = run.summary.suspects if run.summary else [], time.monotonic() + seconds
    found = propose(database, home.archive, source, stored, run.id, suspects, deadline)
    if keep:
        found.revision = _hex(stored)
        with database.write() as conn:
            queries.keep_proposal(conn, run.id, found.to_dict())
    return found


def _apply(database: Database, source: Source, stored: StoredSource, found: Repair) -> None:
    """Write a repair to the source's file, and store the revision if that file is the one in use.

    A copy, or a file with edits that were never added, is not what workers are to run.
    """
    with database.write() as conn:
        if sources.by_id(conn, sources.lock(conn, stored.name)).revision != stored.revision:
            raise ThresherError(f"{stored.name} was edited meanwhile. Try again.")
        is_in_use = source.path is None or str(source.path) == stored.path
        is_in_use &= not definitions.would_replace(conn, source)
        refuse_a_base(conn, source.path)
        turns = own_changes(source, found.changes)
        if source.path:
            _rewrite(source.path, source, turns)
            mended = load_known(source.path, source.files)
        else:
            mended = load_stored(source.name, reduce(edited, turns, source.text), source.files)
        if is_in_use:
            sources.save_revision(conn, stored.id, mended)
            definitions.register(conn, mended)
    found.written = True
    if stored.added and not is_in_use:
        found.notes.append(f"Workers run another definition until: thresher add {source.path}")


def _rewrite(path: Path, source: Source, turns: Sequence[Sequence[Change]]) -> None:
    with destination.naming_errors(path):
        now = load_known(path, source.files)
        if (now.text, now.bases) != (source.text, source.bases):
            raise ThresherError(f"{path} was edited meanwhile. Try again.")
        destination.check_writable(path)
        data = edited_file(path.read_bytes(), *turns)
        with destination.opened(path) as file:
            file.write(data)
