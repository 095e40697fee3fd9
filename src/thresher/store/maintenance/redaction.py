"""Take out of the database the credentials that release 0.1 stored with a source's requests."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus

from msgspec.structs import replace
from sqlalchemy import ColumnElement, Connection, Table, Text, or_, select, update

from thresher.model.errors import UsageError
from thresher.model.secrets import Secrets, escape_for_url, parameter_pattern
from thresher.source.credentials import find_credentials
from thresher.source.merged_file import MergedFile
from thresher.source.variables import Variables
from thresher.source.yamlfile import YamlFile
from thresher.store import rows
from thresher.store.schema import extractions, jobs, metadata, pages, revisions, runs, sources

_DISTINCTIVE = 12  # characters


def _revisions(
    conn: Connection, *which: ColumnElement[bool]
) -> Iterator[tuple[bytes, str, MergedFile]]:
    """Yield the id, the text and the file of each of these revisions that can be read."""
    for id, text in conn.execute(select(revisions.c.id, revisions.c.text).where(*which)).all():
        with suppress(UsageError):
            file = YamlFile(text, "")
            # Release 0.1 had no `extends`, and such a file cannot be judged without its base.
            if not (isinstance(file.data, dict) and "extends" in file.data):
                yield id, text, MergedFile(file, {})


def credentials_left(conn: Connection, source_id: int) -> list[str]:
    """Return the variables for the credentials that any of a source's revisions still has."""
    files = (file for _, _, file in _revisions(conn, revisions.c.source_id == source_id))
    return sorted({name for file in files for name in find_credentials(file.data).values})


def redact_earlier_revisions(conn: Connection, source_id: int) -> list[str]:
    """Mask the credentials of a source's earlier revisions, wherever its rows have them.

    Return the names of the variables that now stand in their place.
    """
    current = select(sources.c.revision).where(sources.c.id == source_id).scalar_subquery()
    earlier = _revisions(conn, revisions.c.source_id == source_id, revisions.c.id != current)
    names: set[str] = set()
    for id, text, file in earlier:
        variables = Variables(file, {})
        if (redacted := variables.texts_to_store[""]) == text:
            continue
        found = variables.written
        if conn.dialect.name == "sqlite":
            conn.exec_driver_sql("PRAGMA secure_delete = ON")
        conn.execute(update(revisions).where(revisions.c.id == id).values(text=redacted))
        for name, value in found.values.items():
            mask = _Mask(name, value, is_doubtful=name in found.doubtful)
            for table, belongs in _rows_of(source_id):
                _mask_rows(conn, table, belongs, mask)
            _mask_links(conn, source_id, mask)
        if found.values:  # an archived page may repeat one, so each is fetched whole once more
            conn.execute(update(pages).where(pages.c.source_id == source_id).values(sent=b""))
        names |= found.values.keys()
    return sorted(names)


class _Mask:
    """Masks a credential in text. If it could be data by chance, then only as its parameter."""

    def __init__(self, name: str, value: str, *, is_doubtful: bool) -> None:
        self.piece = max(re.findall("[A-Za-z0-9]*", value), key=len)  # which no escaping changes
        is_distinctive = len(value) >= _DISTINCTIVE and not (is_doubtful or value.isalpha())
        self._everywhere = Secrets({name: value} if is_distinctive else {})
        spellings = {value, escape_for_url(value), quote(value, safe=""), quote_plus(value)}
        any_spelling = "|".join(map(re.escape, spellings))
        self._in_a_url = re.compile(rf"({parameter_pattern(name)})(?:{any_spelling})(?![\w%+.~-])")
        self._value, self._variable = value, f"${{{name}}}"

    def __call__(self, text: str, column: str = "") -> str:
        if column == "request":
            quoted = rf'(?<="){re.escape(self._value)}(?=\\?")'  # a body is JSON within JSON
            text = re.sub(quoted, self._variable, text)
        return self._in_a_url.sub(rf"\g<1>{self._variable}", self._everywhere.mask(text))


def _rows_of(source_id: int) -> Iterator[tuple[Table, ColumnElement[bool]]]:
    """Yield each table that has rows of a source, with the condition that picks them."""
    own_runs = select(runs.c.id).where(runs.c.source_id == source_id)
    owners = {
        "source_id": select(sources.c.id).where(sources.c.id == source_id),
        "run_id": own_runs,
        "job_id": select(jobs.c.id).where(jobs.c.run_id.in_(own_runs)),
        "extraction_id": select(extractions.c.id).where(extractions.c.run_id.in_(own_runs)),
    }
    for table in metadata.tables.values():
        link = next((name for name in owners if name in table.c), None)
        if link and table is not revisions:
            yield table, table.c[link].in_(owners[link])


def _mask_rows(conn: Connection, table: Table, belongs: ColumnElement[bool], mask: _Mask) -> None:
    keys = list(table.primary_key)
    texts = [
        column for column in table.c if isinstance(column.type, Text) and not column.primary_key
    ]
    if not texts:
        return
    may_hold = or_(*(column.contains(mask.piece) for column in texts))
    for row in conn.execute(select(*keys, *texts).where(belongs, may_hold)).mappings().all():
        masked = {column.name: row[column] and mask(row[column], column.name) for column in texts}
        if any(row[name] != text for name, text in masked.items()):
            conn.execute(update(table).where(*(key == row[key] for key in keys)).values(masked))


def _mask_links(conn: Connection, source_id: int, mask: _Mask) -> None:
    own_runs = select(runs.c.id).where(runs.c.source_id == source_id)
    has_links = select(extractions.c.id).where(
        extractions.c.run_id.in_(own_runs), extractions.c.links.is_not(None)
    )
    for id in conn.scalars(has_links).all():
        this = extractions.c.id == id
        packed = conn.execute(select(extractions.c.links).where(this)).scalar_one()
        links = rows.unpack_links(packed)
        masked = tuple(
            replace(link, target=mask(link.target), context=mask(link.context))
            if isinstance(link.target, str)  # as in every release that stored credentials
            else link
            for link in links
        )
        if masked != links:
            conn.execute(update(extractions).where(this).values(links=rows.pack_links(masked)))
