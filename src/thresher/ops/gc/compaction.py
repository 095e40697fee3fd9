"""Free the disk that a source's dropped captures took.

A new segment is registered as unused, and synced or uploaded; one transaction then points the rows
at it; the old one is marked unused, and deleted. Whenever that is cut short, every row names whole
bytes and every other file is an unused segment, which the next gc deletes.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, groupby, islice, pairwise
from operator import attrgetter

from thresher.archive import compaction
from thresher.archive.captures import Archive, MissingCapture
from thresher.crawl.uploader import Uploader
from thresher.model.capture import ArchiveRange
from thresher.model.errors import ThresherError
from thresher.store.database import Database
from thresher.store.maintenance import archive_index
from thresher.store.maintenance.archive_index import CaptureReference
from thresher.store.maintenance.gc_roots import GcRoots
from thresher.store.maintenance.pruning import Transaction
from thresher.store.pages import segments

# A large segment is not copied for the sake of a few records.
_WORTH_COPYING = 0.9
_LEAST_RECORD_BYTES = 400
# A new segment has no more, which bounds both memory and the transaction.
_MOST_RECORDS = 2_000


@dataclass
class Compactor:
    """Rewrites one source's sparse segments, and deletes those that nothing names."""

    database: Database
    archive: Archive
    roots: GcRoots
    write: Transaction | None  # holds only while the source is idle. None only counts
    freed: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def compact(self) -> None:
        """Compact every segment that is worth it. Raises AlreadyRunning."""
        if self.write:
            self._close_abandoned(self.write)
        with self.database.read() as conn:
            sizes = segments.sizes(conn, self.roots.source_id, "closed")
        kept = self._kept_bytes(sizes)
        for name in sizes.keys() - kept.keys():
            self._retire(name, sizes[name])
        sparse = {name for name in kept if kept[name] < sizes[name] * _WORTH_COPYING}
        for name, references in self._by_segment(sparse):
            size = self._copy(self.write, name, references) if self.write else kept[name]
            self._retire(name, sizes[name] - size)

    def _close_abandoned(self, write: Transaction) -> None:
        """Close dead runs' segments. Those in another machine's spool wait for the next run."""
        source_id = self.roots.source_id
        with write() as conn:  # while it is idle, or this might seal a new run's segments
            segments.seal_all(conn, source_id)
            if not segments.unfinished(conn, source_id):
                return
        Uploader(self.database, self.archive, source_id).work(may_give_up=False)

    def _kept_bytes(self, sizes: dict[str, int]) -> dict[str, int]:
        """Return the bytes still needed of each named segment, reading only the doubtful ones."""
        kept = {
            name: _least_kept_bytes(_locations(references), sizes[name])
            for name, references in self._by_segment(sizes)
        }
        unsure = {name for name in kept if kept[name] < sizes[name] * _WORTH_COPYING}
        for name, references in self._by_segment(unsure):
            try:
                kept[name] = compaction.compacted_size(self.archive, name, _locations(references))
            except MissingCapture as error:
                kept[name] = sizes[name]
                self.notes.append(f"A segment is left as it is: {error}.")
        return kept

    def _by_segment(
        self, names: Container[str]
    ) -> Iterator[tuple[str, Iterator[CaptureReference]]]:
        if not names:
            return
        with self.database.read() as conn:
            found = archive_index.references(
                conn, self.roots.source_id, None if self.write else self.roots
            )
            groups = groupby(found, attrgetter("location.segment"))
            yield from ((name, group) for name, group in groups if name in names)

    def _copy(self, write: Transaction, old: str, references: Iterator[CaptureReference]) -> int:
        total = 0
        by_location = (list(group) for _, group in groupby(references, attrgetter("location")))
        with compaction.open_segment(self.archive, old) as file:
            while batch := list(chain.from_iterable(islice(by_location, _MOST_RECORDS))):
                name = compaction.successor_name(old)
                with write() as conn:
                    segments.register(conn, self.roots.source_id, name, segments.UNUSED)
                moved, size = compaction.copy(self.archive, file, list(_locations(batch)), name)
                with write() as conn:
                    if not segments.close_unused(conn, name, size):
                        raise ThresherError("another gc is at work on this database. Let it end.")
                    archive_index.move(
                        conn, [ref._replace(location=moved[ref.location]) for ref in batch]
                    )
                total += size
        return total

    def _retire(self, name: str, freed: int) -> None:
        if self.write:
            with self.write() as conn:
                segments.mark_unused(conn, name)
            # At once, so that a nearly full disk need hold only one copy at a time.
            delete_unused(self.database, self.archive, self.roots.source_id)
        self.freed.update(segments=1, bytes=freed)


def delete_unused(database: Database, archive: Archive, source_id: int) -> None:
    """Delete a source's segments that are marked unused, from the archive and the database."""
    with database.read() as conn:
        names = segments.sizes(conn, source_id, segments.UNUSED)
    for name in names:
        with database.write() as conn:
            if segments.forget(conn, name):
                compaction.delete(archive, name)


def _least_kept_bytes(kept: Iterable[ArchiveRange], size: int) -> int:
    """Estimate from below what these records take, so that a full segment need not be fetched."""
    total = 0
    for location, following in pairwise(chain(kept, [ArchiveRange("", size, 0)])):
        gap = following.offset - location.offset - location.length
        # A longer one may hold a dropped response and its request, after this one's request.
        is_one_request = 0 < gap < 3 * _LEAST_RECORD_BYTES
        total += location.length + (gap if is_one_request else _LEAST_RECORD_BYTES)
    return total


def _locations(references: Iterable[CaptureReference]) -> Iterator[ArchiveRange]:
    return (location for location, _ in groupby(references, attrgetter("location")))
