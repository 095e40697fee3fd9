"""The built-in table `pages`. It is read from the archive on export, so it costs a run nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from thresher.archive.captures import Archive, MissingCapture
from thresher.extract import main_content, structured_data
from thresher.extract.document import BadPage, Document
from thresher.model.errors import BucketAway, Unreadable, UsageError, import_extra
from thresher.model.table import Column, Row, Table
from thresher.source.source import Source
from thresher.store import runs
from thresher.store.database import Database
from thresher.store.pages import staging
from thresher.store.schema import pages
from thresher.store.sources import StoredSource

PAGES = Table(
    "pages",
    (
        Column("url", "url"),
        Column("status", "integer"),
        Column("title"),
        Column("text"),
        Column("markdown"),
        Column("opengraph", "json"),
        Column("jsonld", "json"),
        Column("microdata", "json"),
        Column("fetched_at", "datetime"),
        Column("error"),
    ),
)
_READERS: tuple[Callable[[Document], dict[str, Any]], ...] = (
    structured_data.metadata,
    lambda document: {"text": main_content.main_text(document)},
    lambda document: {"markdown": main_content.main_text(document, markdown=True)},
)


@dataclass(frozen=True)
class PagesTable:
    """A source's pages with their main text and metadata, read like a clean table."""

    database: Database
    source: StoredSource
    archive: Archive
    definition: Source | None = None  # for its `fetch.encoding`
    shape = PAGES

    def rows(self) -> Iterator[Row]:
        """Yield the pages of the last complete run, and all that were met since."""
        import_extra("trafilatura", "articles", "The table `pages`")
        with self.database.read() as conn:
            recent = pages.c.seen_run >= runs.last_complete(conn, self.source.id)
            for page in staging.known_pages(conn, self.source.id, recent):
                if not page.page_kind.startswith("_") and page.outcome != "disallowed":
                    yield PAGES.typed_row(self._row(page))

    def _row(self, page: staging.KnownPage) -> Row:
        row: Row = {"url": page.request.url, "error": page.error}
        if page.capture is None:
            return row
        row["status"] = page.capture.status
        row["fetched_at"] = datetime.fromtimestamp(page.capture.fetched_at, UTC)
        try:
            document = Document(self.archive.load(page.capture), source=self.definition)
            for read in _READERS if page.capture.status < 300 else ():
                row |= read(document)
            if fault := document.decoding_fault(f"{row.get('title')} {row.get('text')}"):
                row |= dict.fromkeys(("title", "text", "markdown")) | {"error": f"its text {fault}"}
        except (MissingCapture, BadPage, Unreadable) as error:
            row["error"] = str(error)
        except (UsageError, BucketAway):  # a missing extra, or an outage: no fault of the page
            raise
        except Exception as error:  # one odd page must not cost the whole export
            row["error"] = f"extraction failed: {type(error).__name__}"
        return row
