"""End a run whose work is done: count it, judge it, and publish it or not."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Connection

from thresher.model import events
from thresher.model.context import INDEXES
from thresher.model.run import Run
from thresher.model.summary import Summary
from thresher.publish import publication
from thresher.publish.publication import Draft, OnChange
from thresher.run.beginning import summary_so_far
from thresher.run.planner import PAST_HOPS, SHORT_COUNT
from thresher.run.session import LOGIN_FAILED
from thresher.source.source import Source
from thresher.store import history, journal, leases, letters, loose_ends, runs, sources, tally
from thresher.store.database import Database
from thresher.store.sources import StoredSource

_REASONS_SHOWN = 10


@dataclass(frozen=True)
class Preview:
    """Ways to see what a run would publish, before it does."""

    on_change: OnChange | None = None
    on_draft: Callable[[Database, StoredSource], None] | None = None


def end(database: Database, source: Source, run: Run, preview: Preview) -> Summary:
    with database.read() as conn:
        summary = summary_so_far(conn, source.name, run)
        valid_rows = _count(conn, source, run, summary)
        complete = _is_complete(conn, source, run, summary)
        refusal = _refusal(conn, source, run, summary, valid_rows)
    draft = None
    if refusal:
        summary.notes.append(f"{refusal}, so nothing is published and the last table stands.")
    else:
        draft = publication.write_draft(
            database,
            source,
            run,
            complete=complete,
            has_gaps=summary.pages.failed > 0,
            on_change=preview.on_change,
        )
        _count_draft(draft, summary)
        if preview.on_draft:
            preview.on_draft(
                database, StoredSource(run.source_id, source.name, None, None, draft.id)
            )
    with database.write() as conn:
        summary.seconds = round(runs.hold(conn, run) - run.started_at, 3)
        if run.options.rehearsal:
            _judge(summary, bool(refusal))
            erase_rehearsal(conn, run)
            return summary
        if draft:
            summary.notes += publication.make_visible(conn, source, run, draft)
            summary.published = True
        if draft and complete and source.spec.mode == "snapshot":
            letters.close_unreachable(conn, run)
        letters.close_outdated(conn, run, list(source.extractor_versions))
        summary.dead_letters = letters.count_open(conn, run.source_id, run.id)
        _judge(summary, bool(refusal))
        crawled_all = summary.published and complete and run.options.kind == "full"
        runs.end(conn, run.id, summary, complete=crawled_all)
        journal.announce(conn, run.source_id, run.id, events.RUN_ENDED, summary)
    return summary


def erase_rehearsal(conn: Connection, run: Run) -> None:
    history.undo_unfinished(conn, run.source_id)
    runs.erase(conn, run.id)
    sources.forget_if_never_run(conn, run.source_id)


def _record_kinds(source: Source) -> list[str]:
    return [name for name, kind in source.spec.pages.items() if kind.record]


def _count(conn: Connection, source: Source, run: Run, summary: Summary) -> int:
    rows = tally.rows(conn, run.id)
    reasons = tally.reasons(conn, run.id)
    summary.records.rejected = rows.rejected
    summary.dead_letters = reasons.total()
    summary.reasons = dict(sorted(reasons.items(), key=lambda r: (-r[1], r[0]))[:_REASONS_SHOWN])
    summary.skipped = tally.skipped(conn, run.id)
    summary.gave_up = leases.given_up(conn, run.id)
    summary.pages_without_rows = tally.pages_without_rows(conn, run.id, _record_kinds(source), "ok")
    return rows.valid


def _is_complete(conn: Connection, source: Source, run: Run, summary: Summary) -> bool:
    """Whether a page without a job is surely out of reach. If not, a note says why."""
    limits, pending = source.spec.limits, summary.pages.pending
    leading = [
        name
        for name, kind in source.spec.pages.items()
        if kind.follow or kind.parser or kind.paginate or any(r.join for r in kind.record)
    ]
    causes = []
    if PAST_HOPS in summary.skipped:
        causes.append(
            f"The limit of {limits.hops:,} links in a row stopped it. If the links never end, "
            "`deny` them or set `depth`; otherwise raise `limits.hops`."
        )
    if SHORT_COUNT in summary.skipped:
        causes.append(
            "Paging ended before the rows that the site says it has. See where: thresher urls"
        )
    if pending and run.options.kind == "replay":
        causes.append(f"{pending:,} linked pages are not in the archive. A run fetches them.")
    elif pending and run.options.limit and not summary.gave_up:
        causes.append(f"It stopped at --limit {run.options.limit}, and removes nothing.")
    elif pending and not summary.gave_up:
        causes.append(f"The limit of {limits.pages:,} pages stopped it. Raise `limits.pages`.")
    summary.notes += causes
    if causes or pending or not run.options.covers_the_site:
        return False
    url = loose_ends.new_failure(conn, run, [*leading, *INDEXES])
    if url and source.spec.mode == "snapshot":
        summary.notes.append(
            f"{url} is new and has never been read, so what is out of reach may be behind it. "
            "That is kept until the page is mended or its dead letter dismissed."
        )
    return url is None


def _refusal(
    conn: Connection, source: Source, run: Run, summary: Summary, valid: int
) -> str | None:
    if run.options.kind in ("url", "retry"):
        return None
    if not summary.pages.read:
        return "No page could be read"
    expects_rows = source.records and source.spec.mode == "snapshot" and run.options.covers_the_site
    if (
        expects_rows
        and not valid
        and not tally.pages_without_rows(conn, run.id, list(source.spec.pages), "empty")
    ):
        return "No page gave a valid record"
    return None


def _count_draft(draft: Draft, summary: Summary) -> None:
    for name in ("created", "updated", "unchanged", "duplicate", "removed"):
        setattr(summary.records, name, draft.counts[name])
    summary.kept, summary.conflicts = draft.counts["kept"], draft.counts["conflicts"]
    summary.tables = draft.tables


def _judge(summary: Summary, refused: bool) -> None:
    unfinished = (
        summary.pages.pending or summary.gave_up or {PAST_HOPS, SHORT_COUNT} & set(summary.skipped)
    )
    is_shut_out = any(reason.startswith(LOGIN_FAILED) for reason in summary.gave_up.values())
    if refused and (is_shut_out or not summary.gave_up):
        summary.status = "failed"
    else:
        summary.status = "partial" if summary.dead_letters or unfinished else "ok"
