"""Checks on what a source says it shares."""

from collections.abc import Iterator

from thresher.source.sharing import Share
from thresher.source.source import Source
from thresher.source.suggest import choices
from thresher.source.yamlfile import Location


def sharing_errors(source: Source) -> Iterator[tuple[Location, str]]:
    shares: dict[str, Share] = {}
    feeding: dict[str, str] = {}
    for kind_name, kind in source.spec.pages.items():
        for record in kind.record:
            if (share := record.shared) is None:
                continue
            at, table = ("pages", kind_name, "record", "shared"), source.table_of(record)
            if share.table == source.name or share.table.startswith("_"):
                cause = 'a shared table cannot have the name of a source, or start with "_"'
                yield at, f"{cause}. Rename it."
            if shares.setdefault(table, share) != share:
                yield at, "another record fills this table, and shares it differently. Keep one."
            if feeding.setdefault(share.table, table) != table:
                cause = f'the table "{feeding[share.table]}" already feeds "{share.table}"'
                yield at, f"{cause}. Give both records one `table`."
            columns = {column.name: column for column in source.tables[table].columns}
            for name in share.match:
                if name not in columns:
                    yield at, f'match: there is no field "{name}". {choices(name, columns)}'
                elif columns[name].many or columns[name].type == "json":
                    yield at, f'match: "{name}" holds several values. Name a field that holds one.'
