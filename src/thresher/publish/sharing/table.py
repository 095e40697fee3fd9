"""Read a shared table, whose provenance also says which source gave each field."""

from collections.abc import Iterator

from thresher.model import jsontext
from thresher.model.ids import shown_key
from thresher.model.table import Column, Row, Table
from thresher.publish.clean_table import CleanTable


class SharedCleanTable(CleanTable):
    @property
    def shape(self) -> Table:
        extra = (Column("_sources", "json"),) if self.provenance else ()
        return Table(self.table.name, (*super().shape.columns, *extra))

    def rows(self) -> Iterator[Row]:
        for row in super().rows():
            if self.provenance:
                said = jsontext.loads(row["_conflicts"])
                others = {name: rest for name, (_, *rest) in said.items() if rest}
                row["_conflicts"] = jsontext.dumps(others) if others else None
                row["_sources"] = {name: giver for name, (giver, *_) in said.items()}
            yield row

    def conflicts(self) -> Iterator[Row]:
        for version in self.versions():
            row = jsontext.loads(version.data)
            about = {"table": self.table.name, "key": shown_key(version.key)}
            for name, (giver, *others) in jsontext.loads(version.provenance or "{}").items():
                if others:
                    yield about | {"field": name, "value": row[name], **giver, "others": others}
