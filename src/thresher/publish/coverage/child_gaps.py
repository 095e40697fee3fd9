"""Find the lost rows of child tables whose parent gives no evidence that they have gone.

That is so if the parent is a dead letter, if its JSON has lost the key that listed them, or if the
page still shows them in other markup, or an error in their place.
"""

import re
from collections import defaultdict
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from thresher.extract.document import Document
from thresher.extract.page_search import PageSearch, RowPattern
from thresher.extract.tracing.tracer import READ_ERRORS, RowLocator
from thresher.model import jsontext, marks
from thresher.model.coverage import Cause, Gap
from thresher.model.ids import key_of, shown_key
from thresher.publish.coverage.losses import Losses, OldPage
from thresher.publish.coverage.run_view import RunView
from thresher.source.records import Record
from thresher.store.pages import marked_rows, visits
from thresher.store.published import extractions

_ROWS_SOUGHT = 20  # in one page
_NOT_LOADED = re.compile(
    r"(n.t|not|unable to|failed to) (be )?load|error (loading|occurred)|try again|went wrong", re.I
)


class _Child(NamedTuple):
    """A child record, with the kind of page that it is on, its table and its parent's."""

    kind: str
    record: Record
    table: str
    parent: str


def gaps(view: RunView, losses: Losses) -> dict[Gap, list[OldPage]]:
    """Return each gap in a child table, with the old pages that it keeps."""
    source, found = view.source, defaultdict[Gap, list[OldPage]](list)
    children = [
        _Child(name, record, source.table_of(record), source.table_of(parent))
        for name, kind in source.spec.pages.items()
        for parent in kind.all_records
        for record in parent.children
    ]
    owners = (owner for owner in losses.owners() if not owner.gap) if children else ()
    losing = list(dict.fromkeys(old for owner in owners for old in losses.losing_pages(owner)))
    for child in children:
        own = [old for old in losing if any(table == child.table for table, _ in old.records)]
        silent = _silent_parents(view, child) if own else {}
        for old in own:
            parents = filter(silent.__contains__, _parents_of_lost_rows(view, child, old))
            if cause_and_job := silent.get(next(parents, b"")):
                cause, job = cause_and_job
                found[view.visit_by_id(job).as_gap(cause, child.table)].append(old)
            elif gap := _still_shown(view, losses, child, old):
                found[gap].append(old)
        if not own and (gap := _never_listed(view, child)):
            found.setdefault(gap, [])
    return found


def _silent_parents(view: RunView, child: _Child) -> dict[bytes, tuple[Cause, int]]:
    """Return the run's parents that cannot vouch for their rows, each with why and its job."""
    tables = {child.parent: Cause.IN_PART, marks.unlisted(child.table): Cause.UNLISTED}
    return {
        record: (cause, job)
        for table, cause in tables.items()
        for record, job in marked_rows.with_jobs(view.conn, view.run.id, table)
    }


def _parents_of_lost_rows(view: RunView, child: _Child, old: OldPage) -> list[bytes]:
    """Return the parent of each lost row, or where that is not known, all that may be."""
    # A parent's part comes before those of its children, unless they are on joined pages.
    if child.record.join or child.table == child.parent:
        pages = old.parents if child.record.join else [old]
        ids = (visits.record_ids(view.conn, page.published.id, child.parent) for page in pages)
        return [id for own in ids for id in own if id]
    found, parent = [], None
    for part in extractions.parts_of(view.conn, old.published.id):
        if part.table == child.parent:
            parent = part.record_id
        elif parent and part.table == child.table and (part.table, part.record_id) in old.records:
            found.append(parent)
    return found


def _never_listed(view: RunView, child: _Child) -> Gap | None:
    """Return a gap if no parent in the whole run has the key of this list, as after a typo."""
    each, mark = child.record.each, marks.unlisted(child.table)
    may_be_marked = (each and each.json_) or view.source.spec.pages[child.kind].parser
    if not (may_be_marked and view.run.options.covers_the_site):
        return None
    counts = marked_rows.count(view.conn, view.run.id, [child.parent, child.table, mark])
    if counts[child.table] or not 0 < counts[child.parent] <= counts[mark]:
        return None
    job = min(job for _, job in marked_rows.with_jobs(view.conn, view.run.id, mark))
    return view.visit_by_id(job).as_gap(Cause.UNLISTED, child.table)


def _still_shown(view: RunView, losses: Losses, child: _Child, old: OldPage) -> Gap | None:
    """Return a gap if a lost row is in markup that is new to its page, where `each` misses it.

    Other parents have rows with the same values, so a row in the usual markup shows nothing.
    """
    page = next((page for page in (old, *old.parents) if page.kind == child.kind), None)
    if not (page and page.is_reached) or losses.is_edited(page.published):
        return None
    visit = view.final(page.owner)
    now, then = view.document(visit.extraction_id), view.document(page.published.id)
    if not (now and then and visit.verdict == "ok" and now.format == then.format != "binary"):
        return None
    if error := _new_error(now, then):
        return visit.as_gap(Cause.ERRORS, error)
    rows = RowLocator(view.source, child.kind, child.record)
    names = [name for name in rows.tracers if not child.record.fields[name].from_]
    with suppress(*READ_ERRORS):
        found = {
            key_of([rows.tracers[name].value(scope) for name in names])
            for scope in rows.scopes(now)
        }
        new, before = PageSearch(now), PageSearch(then)
        parts = visits.parts_of(view.conn, old.published.id, child.table)
        lost = (part for part in parts if (child.table, part.record_id) in old.records)
        for part in islice(lost, _ROWS_SOUGHT):
            stored = jsontext.loads(part.data)
            row = {name: stored.get(name) for name in names}
            if key_of([*row.values()]) in found:
                continue
            places = new.places_of_row(RowPattern.of(row, names, (), before))
            if any(place not in before.places for place in places):
                return visit.as_gap(Cause.STILL_SHOWN, f"{child.table}: {shown_key(part.key)}")
    return None


def _new_error(now: Document, then: Document) -> str | None:
    """Return a line in which a web page has begun to say that a part of it did not load."""
    if now.format != "html":
        return None
    new, old = (set(page.markup.lines(page.markup.root)) for page in (now, then))
    return min((line[:200] for line in new - old if _NOT_LOADED.search(line)), default=None)
