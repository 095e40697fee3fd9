"""From a URL to all that became of it, and from a record back to its captures."""

from typing import Any

from thresher.api import lookup
from thresher.api.lookup import Folder, SourceName
from thresher.home import Home
from thresher.model import jsontext, urls
from thresher.model.errors import ThresherError, UsageError
from thresher.model.table import Row
from thresher.queries import record_trace
from thresher.queries.page_trace import PageTracer
from thresher.source.starts import checked_url
from thresher.store import sources


def trace(url: str, source: SourceName | None = None, *, home: Folder = None) -> Row:
    """Return `{url, pages}`, with a page for each source that knows the URL and each request."""
    try:
        url = asked = urls.without_credentials(checked_url(jsontext.storable(url)))
    except ValueError as error:
        raise UsageError(str(error)) from None
    place = Home.find(home)
    chosen = [] if source is None else [lookup.find_stored(source, home)]
    pages: list[Row] = []
    if place.exists:
        with place.open() as database, database.read() as conn:
            for stored in chosen or sources.all_defined(conn):
                definition = lookup.present_definition(conn, stored, home)
                # Stored URLs have `${NAME}` in place of a secret, and so must all that is shown.
                mask = definition.secrets.mask if definition else str
                pages += PageTracer(conn, place.archive, stored, definition).trace(mask(asked))
                url = mask(url)
    if not pages:
        who = f"{chosen[0].name} has not" if chosen else f"no source in {place.folder} has"
        name = chosen[0].name if chosen else "SOURCE"
        raise ThresherError(f"{who} met {url}. See the URLs that were met: thresher urls {name}")
    return {"url": url, "pages": pages}


def trace_record(
    source: SourceName, key: Any, table: str | None = None, *, home: Folder = None
) -> Row:
    """Return the record as it stands, or last stood, with the pages that gave each field."""
    with lookup.reading(source, home) as (conn, stored):
        return record_trace.trace_record(conn, Home.find(home).archive, stored, key, table)
