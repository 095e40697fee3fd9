"""Check a sample of the records that have not changed, whose figures may mean something else."""

from thresher.model.suspects import Evidence
from thresher.model.table import Table
from thresher.publish.comparison import ways
from thresher.publish.comparison.compared import Compared
from thresher.publish.comparison.pages import Pages
from thresher.publish.comparison.usual import plain
from thresher.publish.comparison.weighing import Entry
from thresher.publish.sample import Sample

_TRIED, _FIRST_TRIED = 20, 3  # the rest are read only if one of the first is suspect


def suspects(table: Table, sample: Sample, pages: Pages) -> tuple[list[Compared], int]:
    """Return the suspects, if they are half of the records that were tried, and how many were."""
    records = [Compared(new, (), old) for old, new in sample.reread[:_TRIED]]
    for column in table.columns:
        for number, record in enumerate(records if column.type in ("integer", "decimal") else ()):
            if number == _FIRST_TRIED and not any(column.name in one.entries for one in records):
                break
            _judge(record, table.name, column.name, pages)
    found = [record for record in records if record.entries]
    return found if 2 * len(found) >= len(records) else [], len(records)


def _judge(record: Compared, table: str, name: str, pages: Pages) -> None:
    old, new = (
        pages.holder(id, table, name)
        for id in (record.old_extraction(name), record.extraction(name))
    )
    then = old and pages.trace(old, table, record.row, name, as_now=True)
    if not (new and then and then.field.track and then.value and then.currency):
        return
    now = pages.trace(new, table, record.row, name)
    if (
        now
        and then.value == now.value
        and (found := ways.of_the_same_figure(then, now, record.row))
    ):
        evidence = [Evidence(table, name, found.sign, found.then, found.now)]
        record.entries[name] = Entry(name, new.id, new.rows, plain(then.value), evidence=evidence)
