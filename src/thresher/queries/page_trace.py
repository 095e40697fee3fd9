"""The trace of a URL: all that one source knows of it. Jobs and captures may have been pruned."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, select

from thresher.archive.captures import Archive
from thresher.model import jsontext, urls
from thresher.model.ids import shown_key
from thresher.model.request import Request
from thresher.model.table import Row
from thresher.publish import page_diff
from thresher.publish.changes import of_publications
from thresher.queries import captures, dead_letters, hosts, jobs, page_visits, pages
from thresher.queries.gaps import GapFinder
from thresher.queries.page_visits import Referrer, UrlPattern, Visit
from thresher.queries.record_trace import describe_version
from thresher.source.source import Source
from thresher.store import runs
from thresher.store.database import now
from thresher.store.published import changes, doubts, extractions
from thresher.store.schema import publications, versions
from thresher.store.sources import StoredSource

# A trace stays readable, though its page has a million rows or is in every menu.
_MOST_ROWS = 100
_MOST_OTHERS = 20


@dataclass(frozen=True)
class PageTracer:
    """Traces URLs in one source."""

    conn: Connection
    archive: Archive
    source: StoredSource
    definition: Source | None

    def trace(self, url: str) -> Iterator[Row]:
        """Yield a trace for each request to the URL, or one if it was only linked to or skipped."""
        conn, definition = self.conn, self.definition
        pattern = UrlPattern(url, definition.spec.drop_params if definition else ())
        requests = page_visits.requests_at(conn, self.source.id, pattern)
        linking = sorted(set(page_visits.referrers(conn, self.source, pattern)))
        skips = page_visits.skips_of(conn, self.source.id, pattern)
        skipped: list[Row] = [{"run": run, "reason": reason} for run, reason in skips]
        if not requests and (skipped or linking):
            requests = {b"": Request(url)}
            if not skipped and (reason := page_visits.skip_reason(definition, url)):
                skipped = [{"run": None, "reason": reason}]
        for page, request in sorted(requests.items(), key=lambda item: jsontext.dumps(item[1])):
            is_linked = request.is_plain  # a link cannot carry a body
            yield self._trace_request(page, request, linking * is_linked, skipped * is_linked)

    def _trace_request(
        self, page: bytes, request: Request, linking: list[Referrer], skipped: list[Row]
    ) -> Row:
        conn, source = self.conn, self.source
        known = pages.find_row(conn, source.id, page)
        visits = page_visits.visits(conn, source.id, page)
        referrers = list(
            dict.fromkeys([*page_visits.referrers_followed(reversed(visits)), *linking])
        )
        published = extractions.published_for_page(conn, source.id, source.publication, page)
        own = [visit for visit in visits if not visit.job.meta.look]
        held = [visit.extraction_id for visit in own if visit.held]
        kept = doubts.of_publication(conn, source.publication)
        gaps = GapFinder(conn, source).about_page(page, published)
        read = [*published, known.extraction_id if known else None, *held]
        ids = [id for id in dict.fromkeys(read) if id][:_MOST_OTHERS]
        stored = [found for id in ids if (found := extractions.find(conn, id))]
        records = self._records(request, published)
        blocks = hosts.blocks(conn, covering=urls.host_of(request.url))
        page_changes = deque(pages.list_changes(conn, source.id, page=page), _MOST_OTHERS)
        unvisited = pages.NEVER_VISITED | {
            "url": request.url,
            "kind": visits[-1].job.page_kind if visits else None,
            "outcome": "pending" if own else "skipped" if skipped else "not_followed",
        }
        is_left = known and known.seen_run < runs.last_complete(conn, source.id)
        return {
            "source": source.name,
            **(pages.describe(self.definition, known, now(conn)) if known else unvisited),
            **({"due": False, "due_at": None} if is_left else {}),
            "out_of_reach": bool(is_left),
            "method": request.method,
            "body": jsontext.loads(request.json) if request.json else request.form,
            "linked_from": [{"how": how, "url": url} for how, url in referrers[:_MOST_OTHERS]],
            "more_links": len(referrers[_MOST_OTHERS:]),
            "skipped": skipped,
            "robots": page_visits.robots_verdict(conn, self.definition, request.url),
            "host_blocked": asdict(blocks[0]) if blocks else None,
            "runs": list(map(self._visit, visits)),
            "capture": captures.describe(conn, self.archive, known.capture_id if known else None),
            "extractions": [
                self._extraction(found, published, held) | {"in_doubt": found.reading.id in kept}
                for found in stored
            ],
            "gaps": list(map(asdict, gaps[:_MOST_OTHERS])),
            "dead_letters": list(
                map(asdict, dead_letters.of_page(conn, source.id, page, _MOST_ROWS))
            ),
            "records": list(self._versions(records)),
            "changes": self._changes(records),
            "page_changes": list(
                page_diff.describe_changes(conn, self.archive, page_changes, self.definition)
            ),
        }

    def _visit(self, visit: Visit) -> Row:
        attempts = jobs.attempts_of(self.conn, visit.job.id)
        return {
            "run": visit.run_id,
            "held": visit.held,
            "look": bool(visit.job.meta.look),
            "kind": visit.job.page_kind,
            "outcome": "pending" if visit.outcome in (None, "unarchived") else visit.outcome,
            "attempts": list(map(asdict, attempts)),
        }

    def _extraction(
        self,
        found: extractions.StoredExtraction,
        published: Sequence[bytes],
        held: Sequence[bytes | None],
    ) -> Row:
        reading = found.reading
        present = self.definition.extractor_versions if self.definition else None
        state = "held" if reading.id in held else "unpublished"
        return {
            "kind": found.page_kind,
            "run": found.run_id,
            "state": "published" if reading.id in published else state,
            "version": reading.version.hex(),
            "stale": None if present is None else present.get(found.page_kind) != reading.version,
            "capture": captures.describe(self.conn, self.archive, found.capture_id),
            "verdict": reading.verdict,
            "redirects_to": reading.links[0].url if reading.verdict == "redirect" else None,
            "links": len(reading.links),
            "rows": reading.rows,
            "parts": [
                {
                    "table": part.table.lstrip("_"),
                    "key": shown_key(part.key) if part.key else None,
                    "valid": part.data is not None,
                    "row": page_diff.row_in(part.data) if part.data else None,
                }
                for part in extractions.parts_of(self.conn, reading.id, _MOST_ROWS)
            ],
        }

    def _records(self, request: Request, published: Sequence[bytes]) -> list[tuple[str, bytes]]:
        found = [
            (part.table, part.record_id)
            for id in published[:_MOST_ROWS]
            for part in extractions.parts_of(self.conn, id, _MOST_ROWS)
            if part.record_id
        ]
        if request.is_plain:  # or else its URL is that of other pages too
            ever_given = (
                select(versions.c.table_name, versions.c.record_id)
                .join_from(versions, publications, publications.c.id == versions.c.since)
                .where(versions.c.source_id == self.source.id, versions.c.url == request.url)
                .where(publications.c.published_at.is_not(None))
            )
            found += map(tuple, self.conn.execute(ever_given.distinct().limit(_MOST_ROWS)))
        return sorted(list(dict.fromkeys(found))[:_MOST_ROWS])

    def _versions(self, records: Sequence[tuple[str, bytes]]) -> Iterator[Row]:
        conn, source = self.conn, self.source
        for table, id in records:
            if last := changes.last_version(conn, source.id, source.publication, table, id):
                yield describe_version(conn, source.id, table, *last)

    def _changes(self, records: Sequence[tuple[str, bytes]]) -> list[Row]:
        found: list[Row] = []
        for table in dict(records):
            among = changes.RecordSelection([table], [id for name, id in records if name == table])
            changed = changes.publications_changing(self.conn, self.source.id, among)
            found += of_publications(self.conn, changed[-_MOST_OTHERS:], among)
        return sorted(found, key=lambda change: change["at"])[-_MOST_OTHERS:]
