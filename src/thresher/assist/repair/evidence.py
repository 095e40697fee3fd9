"""Load a bounded sample of a run's archived pages, each with the capture published before."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from thresher.archive.captures import Archive, MissingCapture
from thresher.assist.repair import queries
from thresher.assist.repair.samples import Pair, check_the_time, is_followed
from thresher.extract.document import Document
from thresher.extract.extractor import Extractor
from thresher.model.context import Context
from thresher.model.errors import UsageError
from thresher.model.request import Request
from thresher.model.summary import SuspectReport
from thresher.source.load import load_stored
from thresher.source.source import Source
from thresher.store import sources
from thresher.store.database import Database

MOST_PAGES, MOST_BYTES = 200, 24_000_000  # of each kind. A parsed page takes ten times its size
_MOST_UNREACHED = 10
_MOST_LINKS = 1_000


class Evidence:
    def __init__(
        self,
        database: Database,
        archive: Archive,
        source: Source,
        ids: tuple[int, int],
        suspects: Sequence[SuspectReport],
        deadline: float,
    ) -> None:
        """`ids` are the source's and the run's."""
        self._database, self._archive, self._source = database, archive, source
        self._ids, self._deadline = ids, deadline
        examples = (example for report in suspects for example in report.examples)
        self._suspect_pages = {
            bytes.fromhex(one.old_capture): bytes.fromhex(one.new_capture)
            for one in examples
            if one.old_capture and one.new_capture
        }
        self._revision = lru_cache(maxsize=8)(self._load)
        self.pages = 0  # that were found in both forms

    def by_kind(self) -> Iterator[tuple[str, list[Pair]]]:
        """One kind is read at a time."""
        for kind in self._source.spec.pages:
            pairs = list(self._pairs(kind, _MOST_UNREACHED))
            self.pages += sum(pair.new is not None for pair in pairs)
            yield kind, pairs

    def leads_further(self, mended: Source) -> bool:
        """Whether the mended source links to pages that the run did not come to."""
        extractor = Extractor(mended)
        for kind in sorted(mended.leading_kinds):
            if mended.spec.pages[kind].parser or kind in mended.heavy_kinds:
                continue
            pages = [pair.new for pair in self._pairs(kind, 0) if pair.new]
            links = (link for one in pages for link in extractor.extract(one.response, kind).links)
            wanted = {one.url for one in links if is_followed(mended, one.url, one.kind)}
            ids = [Request(url).identity(mended.spec.drop_params) for url in sorted(wanted)]
            with self._database.read() as conn:
                if not queries.has_come_to(conn, self._ids[1], ids[:_MOST_LINKS]):
                    return True
        return False

    def _pairs(self, kind: str, most_unreached: int) -> Iterator[Pair]:
        with self._database.read() as conn:
            found = queries.pairings(conn, *self._ids, kind, MOST_PAGES)
            # A page whose values are withheld is published, and is no longer the last good one.
            suspect = queries.pairings_of(conn, self._ids[0], kind, self._suspect_pages)
            by_url = {pairing.old.url: pairing for pairing in suspect}
            found = [by_url.pop(pairing.old.url, pairing) for pairing in found]
            found = [*by_url.values(), *found]
            if found and most_unreached and kind in self._source.discovered_kinds:
                found += queries.unreached(conn, *self._ids, kind, most_unreached)
        size = 0
        for old, new, told, revision in found:
            check_the_time(self._deadline)
            then, context = self._revision(revision), Context.decode(told)
            rules = then.spec.pages.get(kind)
            with suppress(MissingCapture):
                before = Document(self._archive.load(old), context, then)
                now = Document(self._archive.load(new), context, self._source) if new else None
                size += sum(len(one.response.body) for one in (before, now) if one)
                yield from [Pair(before, rules, now)] if rules else []
            if size > MOST_BYTES:
                return

    def _load(self, revision: bytes | None) -> Source:
        """The source as it read a published page, since it may have been edited since."""
        if revision and revision != self._source.revision:
            with suppress(UsageError), self._database.read() as conn:
                return load_stored(self._source.name, *sources.revision(conn, revision))
        return self._source
