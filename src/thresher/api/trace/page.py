"""One URL's story, in each source that knows it."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import Connection

from thresher.api import lookup, pages
from thresher.api.dead_letters import letter_as_row
from thresher.api.lookup import Folder, SourceName
from thresher.api.trace import shown, ways_in
from thresher.archive.captures import Archive
from thresher.home import Home
from thresher.model import jsontext, urls
from thresher.model.errors import ThresherError, UsageError
from thresher.model.ids import shown_key
from thresher.model.request import Request
from thresher.model.table import Row
from thresher.publish import page_diff
from thresher.publish.changes import of_publications
from thresher.queries import times
from thresher.queries.gaps import Doubting
from thresher.source.source import Source
from thresher.source.starts import checked_url
from thresher.store import runs, sources
from thresher.store.database import now
from thresher.store.pages import dead_letters
from thresher.store.published import changes, doubts, readings
from thresher.store.queue import frontier
from thresher.store.reporting import trace as store
from thresher.store.reporting import visited
from thresher.store.reporting.trace import Spelling, Visit
from thresher.store.sources import StoredSource

# A story stays readable, though its page has a million rows or is in every menu.
_MOST_ROWS = 100
_MOST_OTHERS = 20


def trace(url: str, source: SourceName | None = None, *, home: Folder = None) -> Row:
    """`{url, pages}`, with a story for each source that knows the URL and each request to it."""
    try:
        url = asked = urls.without_credentials(checked_url(jsontext.storable(url)))
    except ValueError as error:
        raise UsageError(str(error)) from None
    place, chosen = Home.find(home), []
    if source is not None:
        with lookup.stored(source, home) as (_, found):
            chosen = [found]
    stories: list[Row] = []
    if place.exists:
        with place.open() as database, database.read() as conn:
            for one in chosen or sources.every_one(conn):
                definition = pages.present_definition(conn, one, home)
                # Stored URLs have `${NAME}` in place of a secret, and so must all that is shown.
                mask = definition.secrets.mask if definition else str
                stories += _Teller(conn, place.archive, one, definition).stories(mask(asked))
                url = mask(url)
    if not stories:
        who = f"{chosen[0].name} has not" if chosen else f"no source in {place.folder} has"
        name = chosen[0].name if chosen else "SOURCE"
        raise ThresherError(f"{who} met {url}. See the URLs that were met: thresher urls {name}")
    return {"url": url, "pages": stories}


@dataclass(frozen=True)
class _Teller:
    conn: Connection
    archive: Archive
    source: StoredSource
    definition: Source | None

    def stories(self, url: str) -> Iterator[Row]:
        conn, definition = self.conn, self.definition
        spelling = Spelling(url, definition.spec.drop_params if definition else ())
        requests = store.requests_at(conn, self.source.id, spelling)
        linkers = sorted(set(ways_in.offered(conn, self.source, spelling)))
        skips = store.skips_of(conn, self.source.id, spelling)
        skipped: list[Row] = [{"run": run, "reason": reason} for run, reason in skips]
        if not requests and (skipped or linkers):
            requests = {b"": Request(url)}
            if not skipped and (reason := ways_in.refusal(definition, url)):
                skipped = [{"run": None, "reason": reason}]
        for page, request in sorted(requests.items(), key=lambda one: jsontext.dumps(one[1])):
            is_linked = request.is_plain  # a link cannot carry a body
            yield self._story(page, request, linkers * is_linked, skipped * is_linked)

    def _story(
        self, page: bytes, request: Request, linkers: list[ways_in.Way], skipped: list[Row]
    ) -> Row:
        conn, source = self.conn, self.source
        known = visited.one(conn, source.id, page)
        visits = store.visits(conn, source.id, page)
        ways = list(dict.fromkeys([*ways_in.taken(reversed(visits)), *linkers]))
        published = readings.published_of(conn, source.id, source.publication, page)
        own = [one for one in visits if not one.job.meta.look]
        held = [one.extraction_id for one in own if one.held]
        kept = doubts.of_publication(conn, source.publication)
        gaps = Doubting(conn, source).about_page(page, published)
        read = [*published, known.extraction_id if known else None, *held]
        ids = [id for id in dict.fromkeys(read) if id][:_MOST_OTHERS]
        extractions = [one for id in ids if (one := readings.by_id(conn, id))]
        records = self._records(request, published)
        letter_ids = store.letter_ids(conn, source.id, page, _MOST_ROWS)
        moves = deque(visited.changes(conn, source.id, page=page), _MOST_OTHERS)
        unvisited = pages.NEVER_VISITED | {
            "url": request.url,
            "kind": visits[-1].job.page_kind if visits else None,
            "outcome": "pending" if own else "skipped" if skipped else "not_followed",
        }
        is_left = known and known.seen_run < runs.last_complete(conn, source.id)
        return {
            "source": source.name,
            **(pages.row_of(self.definition, known, now(conn)) if known else unvisited),
            **({"due": False, "due_at": None} if is_left else {}),
            "out_of_reach": bool(is_left),
            "method": request.method,
            "body": jsontext.loads(request.json) if request.json else request.form,
            "linked_from": [{"how": how, "url": url} for how, url in ways[:_MOST_OTHERS]],
            "more_links": len(ways[_MOST_OTHERS:]),
            "skipped": skipped,
            "robots": ways_in.robots(conn, self.definition, request.url),
            "host_blocked": ways_in.block(conn, request.url),
            "runs": [self._visit(one) for one in visits],
            "capture": shown.capture(conn, self.archive, known.capture_id if known else None),
            "extractions": [
                self._extraction(one, published, held) | {"in_doubt": one.reading.id in kept}
                for one in extractions
            ],
            "gaps": list(map(asdict, gaps[:_MOST_OTHERS])),
            "dead_letters": [letter_as_row(one) for one in dead_letters.by_id(conn, letter_ids)],
            "records": list(self._versions(records)),
            "changes": self._changes(records),
            "page_changes": list(
                page_diff.describe_changes(conn, self.archive, moves, self.definition)
            ),
        }

    def _visit(self, visit: Visit) -> Row:
        attempts = frontier.attempts_of(self.conn, visit.job.id)
        return {
            "run": visit.run_id,
            "held": visit.held,
            "look": bool(visit.job.meta.look),
            "kind": visit.job.page_kind,
            "outcome": "pending" if visit.outcome in (None, "unarchived") else visit.outcome,
            "attempts": [one | {"at": times.utc(one["at"])} for one in attempts],
        }

    def _extraction(
        self, one: readings.Stored, published: Sequence[bytes], held: Sequence[bytes | None]
    ) -> Row:
        reading = one.reading
        present = self.definition.extractor_versions if self.definition else None
        state = "held" if reading.id in held else "unpublished"
        return {
            "kind": one.page_kind,
            "run": one.run_id,
            "state": "published" if reading.id in published else state,
            "version": reading.version.hex(),
            "stale": None if present is None else present.get(one.page_kind) != reading.version,
            "capture": shown.capture(self.conn, self.archive, one.capture_id),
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
                for part in readings.parts_of(self.conn, reading.id, _MOST_ROWS)
            ],
        }

    def _records(self, request: Request, published: Sequence[bytes]) -> list[tuple[str, bytes]]:
        found = [
            (part.table, part.record_id)
            for id in published[:_MOST_ROWS]
            for part in readings.parts_of(self.conn, id, _MOST_ROWS)
            if part.record_id
        ]
        if request.is_plain:  # or else its URL is that of other pages too
            found += store.records_from(self.conn, self.source.id, request.url, _MOST_ROWS)
        return sorted(list(dict.fromkeys(found))[:_MOST_ROWS])

    def _versions(self, records: Sequence[tuple[str, bytes]]) -> Iterator[Row]:
        conn, source = self.conn, self.source
        for table, id in records:
            if last := changes.last_version(conn, source.id, source.publication, table, id):
                yield shown.record(conn, source.id, table, *last)

    def _changes(self, records: Sequence[tuple[str, bytes]]) -> list[Row]:
        found: list[Row] = []
        for table in dict(records):
            among = changes.Records([table], [id for name, id in records if name == table])
            publications = changes.that_changed(self.conn, self.source.id, among)
            found += of_publications(self.conn, publications[-_MOST_OTHERS:], among)
        return sorted(found, key=lambda change: change["at"])[-_MOST_OTHERS:]
