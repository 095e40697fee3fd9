"""Keep the new rows of child tables out of a draft for as long as their new parent is withheld."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import Connection

from thresher.publish.merge import MergeStep
from thresher.source.source import Source
from thresher.store.published import extractions
from thresher.store.published.history import Version

_Row = tuple[str, bytes | None]  # its table and its id


class OrphanRows:
    """The rows whose only parent is withheld. They stay on its page, and are published with it."""

    def __init__(self, source: Source) -> None:
        self._ids: dict[str, set[bytes | None]] = defaultdict(set)
        self._tables_below: dict[str, set[str]] = defaultdict(set)
        # In append mode a row may have left its page by then, and only the parent has a letter.
        for record in source.records if source.spec.mode == "snapshot" else ():
            _, *below = map(source.table_of, record.with_children())
            self._tables_below[source.table_of(record)].update(below)

    def add(self, conn: Connection, table: str, parents: Sequence[Version]) -> None:
        """Note the rows below these records of a table, which are new and withheld."""
        below, withheld = self._tables_below[table], {parent.record_id for parent in parents}
        for page in {parent.extraction_id for parent in parents} if below else ():
            is_withheld = False
            orphans, others = set[_Row](), set[_Row]()
            for part in extractions.parts_of(conn, page):  # each parent is before its children
                if part.table == table:
                    is_withheld = part.record_id in withheld
                elif part.table in below:
                    (orphans if is_withheld else others).add((part.table, part.record_id))
            for child_table, id in orphans - others:
                self._ids[child_table].add(id)

    def left_out(
        self, table: str, steps: Iterable[MergeStep], counts: Counter[str]
    ) -> Iterator[MergeStep]:
        """Yield the steps but those that would create an orphan, which come off the counts."""
        orphans = self._ids[table]
        for step in steps:
            if step.begun and step.begun.record_id in orphans and not (step.ended or step.parts):
                counts.subtract([step.outcome, "rows"])
            else:
                yield step
