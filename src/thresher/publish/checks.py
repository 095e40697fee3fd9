"""The checks that hold a run which looks so unlike the last good one that a person must decide."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec

from thresher.extract.jsondata import as_text
from thresher.model.run import Options
from thresher.model.summary import Hold
from thresher.model.suspects import Accepted
from thresher.publish.field_names import is_a_time_of_change, is_about_a_sale
from thresher.publish.table_stats import TableStats
from thresher.source.fields import Field
from thresher.source.source import Source

# A source that was accepted with many rejected rows is held again only for this much more.
_FURTHER_REJECTED = 0.05
# A field varied if its commonest value had no more than this share of the same records...
_VARIED = 0.8
# ...or of the whole table, where the records are new: a day's articles may share an author.
_NEARLY_UNIQUE = 0.1
_ROUNDING = 1e-9
_MOST_ACCEPTED = 200


class Baseline(msgspec.Struct, frozen=True):
    """What the checks remember of the last good run, beyond its published records."""

    rejected: dict[str, float] = {}
    fill: dict[str, dict[str, float]] = {}
    accepted: list[Accepted] = []

    @staticmethod
    def decode(stored: str | None) -> "Baseline":
        """Read the baseline that is stored with a publication, or return an empty one."""
        return msgspec.json.decode(stored or "{}", type=Baseline)


class Rejections(NamedTuple):
    """How many of a table's rows a run rejected, and why."""

    rejected: int
    rows: int
    share_before: float  # on the same pages
    field: str | None = None  # with the commonest reason
    reason: str = ""
    samples: tuple[str, ...] = ()


class SizeHistory(NamedTuple):
    """A table's size over the last few runs."""

    greatest: int
    left: int  # if this run is published
    runs: int  # since it was at its greatest, this one included


class Checker:
    """Applies a source's `checks`. With `at_any_size`, a few records are enough to judge by."""

    def __init__(
        self,
        source: Source,
        options: Options,
        baseline: Baseline,
        *,
        knows_the_site: bool,
        at_any_size: bool,
    ) -> None:
        self._source, self._limits, self._baseline = source, source.spec.checks, baseline
        self._at_any_size = at_any_size
        self._fewest = 1 if at_any_size else max(self._limits.min_records, 1)
        # Until a complete run is published, the table is no measure of what is still to come.
        self._knows_the_site = knows_the_site
        is_full = options.covers_the_site and not options.only_due
        self._may_surge = source.spec.mode == "snapshot" and not is_full

    def holds(
        self,
        rejections: Mapping[str, Rejections],
        tables: Mapping[str, TableStats],
        sizes: Mapping[str, SizeHistory],
    ) -> list[Hold]:
        """Return a hold for each check that fails. The arguments are by table."""
        found: list[Hold] = []
        for table, rejected in rejections.items():
            corrected = tables[table].corrected if table in tables else 0
            found += self._rejected(
                table, rejected._replace(rejected=rejected.rejected - corrected)
            )
        found += self._created(tables)
        for table, stats in tables.items():
            found += list(self._removed(table, stats)) or self._shrunk(table, stats, sizes)
            for name, rule in self._source.fields_in(table).items():
                if not rule.near_duplicate_of:
                    found += self._fill(table, name, stats)
                    found += self._collapse(table, name, rule, stats)
                    found += self._changed(table, name, stats) if rule.track else ()
        return found

    def _least(self, limit: str) -> int:
        return 1 if self._at_any_size else self._limits.min_records_for(limit)

    def _rejected(self, table: str, found: Rejections) -> Iterator[Hold]:
        limit = self._limits.max_rejected
        before = max(self._baseline.rejected.get(table, 0), found.share_before)
        if limit is None or found.rows < self._least("max_rejected"):
            return
        share = found.rejected / found.rows
        if share > (limit if before <= limit else before + _FURTHER_REJECTED) + _ROUNDING:
            message = (
                f"{found.rejected:,} of {found.rows:,} rows for {table} are rejected ({share:.0%}, "
                f"from {before:.0%}; max_rejected is {limit:.0%}), most often for {found.reason}"
            )
            figures = (before, share, limit, list(found.samples))
            yield Hold("rejected", message, table, found.field, *figures)

    def _removed(self, table: str, stats: TableStats) -> Iterator[Hold]:
        # Where the key is misread, each row stays in doubt and also comes anew under a wrong key.
        replaced = min(stats.still_shown, stats.created)
        lost = stats.removed + replaced - min(stats.corrected, stats.created)
        fate = "removed or come under another key" if replaced else "removed"
        limit, share = self._limits.max_removed, lost / max(stats.published, 1)
        is_enough = stats.published >= self._limits.min_records_for("max_removed")
        if limit is not None and is_enough and share > limit + _ROUNDING:
            message = (
                f"{lost:,} of {stats.published:,} records in {table} would be {fate} "
                f"({share:.0%}; max_removed is {limit:.0%})"
            )
            urls = stats.example_urls["removed", None]
            yield Hold("removed", message, table, None, 0, share, limit, urls)

    def _shrunk(
        self, table: str, stats: TableStats, sizes: Mapping[str, SizeHistory]
    ) -> Iterator[Hold]:
        """Apply `max_removed` to a table's size over several runs.

        Removals are not summed, as new records may make up for them day after day.
        """
        limit, size = self._limits.max_removed, sizes.get(table)
        if limit is None or size is None or not stats.removed:
            return
        share = 1 - size.left / max(size.greatest, 1)
        if (
            size.greatest >= self._limits.min_records_for("max_removed")
            and share > limit + _ROUNDING
        ):
            message = (
                f"{table} would shrink from {size.greatest:,} to {size.left:,} records over "
                f"{size.runs:,} runs ({share:.0%}; max_removed is {limit:.0%}), "
                f"with {stats.removed:,} removed by this one"
            )
            urls = stats.example_urls["removed", None]
            yield Hold("removed", message, table, None, 0, share, limit, urls)

    def _created(self, tables: Mapping[str, TableStats]) -> Iterator[Hold]:
        limit, created = self._limits.max_created, sum(stats.created for stats in tables.values())
        if self._may_surge and limit is not None and created >= max(limit, 1):
            table, stats = max(tables.items(), key=lambda pair: pair[1].created)
            message = (
                f"{created:,} records would be created by a run that is not full "
                f"(max_created is {limit:,})"
            )
            urls = stats.example_urls["created", None]
            yield Hold("created", message, table, None, 0, created, limit, urls)

    def _fill(self, table: str, name: str, stats: TableStats) -> Iterator[Hold]:
        limit = self._limits.max_fill_drop
        if limit is None or min(stats.read, stats.published) < self._least("max_fill_drop"):
            return
        if is_about_a_sale(name, self._source.fields_in(table)[name]):
            return
        # A record is set against itself, so that a sample of the site is judged fairly.
        usual = stats.filled_when_published[name] / stats.published
        usual = min(usual, self._baseline.fill.get(table, {}).get(name, usual))
        new = stats.read - stats.paired
        expected = usual * new if self._knows_the_site else stats.filled_when_new[name]
        before = (stats.filled_before[name] + expected) / stats.read
        after = stats.filled[name] / stats.read
        if before - after > limit + _ROUNDING:
            message = (
                f"the fill of {table}.{name} drops from {before:.0%} to {after:.0%} of "
                f"{stats.read:,} records (max_fill_drop is {limit * 100:g} points)"
            )
            urls = stats.example_urls["fill", name]
            yield Hold("fill", message, table, name, before, after, limit, urls)

    def _changed(self, table: str, name: str, stats: TableStats) -> Iterator[Hold]:
        limit, count = self._limits.max_changed, stats.changed[name]
        if limit is None or stats.paired < self._fewest:
            return
        if (share := count / stats.paired) > limit + _ROUNDING:
            message = (
                f"{table}.{name} has another value in {count:,} of {stats.paired:,} records "
                f"({share:.0%}; max_changed is {limit:.0%})"
            )
            urls = stats.example_urls["changed", name]
            yield Hold("changed", message, table, name, 0, share, limit, urls)

    def _collapse(self, table: str, name: str, rule: Field, stats: TableStats) -> Iterator[Hold]:
        value, count = stats.only_value.get(name), stats.filled[name]
        least = max(self._fewest, 2)
        is_watched = self._limits.collapse and rule.track and rule.value is None
        if not is_watched or value is None or count < least or is_a_time_of_change(name, rule):
            return
        before, most = stats.values_before[name], _VARIED
        if before.values.total() < least:
            before, most = stats.values_when_published[name], _NEARLY_UNIQUE
            may_be_alike = (
                rule.type in ("date", "datetime") or rule.input or not self._knows_the_site
            )
            if may_be_alike or before.values.total() < least:
                return
        is_a_tier = rule.type == "decimal" and value and before.is_one_of_few(value)
        if before.commonest_share <= most and not is_a_tier:
            message = (
                f"{table}.{name} collapses from {len(before.values):,} values to one in "
                f'{count:,} records: "{as_text(value)[:80]}"'
            )
            figures = (len(before.values), 1, None, stats.example_urls["collapse", name])
            yield Hold("collapse", message, table, name, *figures)


def baseline_after(
    before: Baseline,
    source: Source,
    tables: Mapping[str, TableStats],
    rejected: dict[str, float],
    accepted: list[Accepted],
) -> Baseline:
    """Return the baseline for later runs. A table too small to check keeps its earlier fill."""
    fill = {
        table: {name: stats.filled[name] / stats.read for name in source.fields_in(table)}
        for table, stats in tables.items()
        if stats.read >= max(source.spec.checks.min_records, 1)
    }
    agreed = [*before.accepted, *accepted][-_MOST_ACCEPTED:]
    return Baseline(before.rejected | rejected, before.fill | fill, agreed)
