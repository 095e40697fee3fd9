"""The process that fills the index. A page that hangs or crashes it costs only this process."""

import os
import signal
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from thresher.archive.captures import MissingCapture
from thresher.home import Home
from thresher.model import jsontext
from thresher.model.capture import Response
from thresher.model.errors import Terminated
from thresher.publish.changes import stored_definition
from thresher.search import findable, main_text, sync
from thresher.search.index import IndexDamaged, IndexFile
from thresher.search.writer import IndexWriter
from thresher.source.source import Source
from thresher.store import sources
from thresher.store.database import Database
from thresher.store.pages import staging

READ_SECONDS = 30.0  # of CPU time, so that a busy machine is no page's fault
_TRIES = 2  # the page may not be why the process died
_LARGEST_BODY = 50_000_000
_UPLOAD_SECONDS = 900  # until then a page may be in the spool of another machine
_ROUND_SECONDS, _POLL_SECONDS = 2, 0.2
_REST_FACTOR = 4  # a source that is running always has changes, and a large one is slow to compare


def run_indexer(home: Home, linger: float = 0, read_seconds: float = READ_SECONDS) -> None:
    """Bring the index up to date, unless another process is doing so.

    With `linger` it runs at a low priority, and goes on until it has had no work for that long.
    """
    file = IndexFile(home.folder)
    with home.open() as database, file.write_lock() as is_mine:
        if not is_mine:
            return
        if linger:
            os.nice(5)
        indexer, idle_since = _Indexer(home, database, read_seconds), time.monotonic()
        while True:
            # Opened anew each round, as the file may be deleted at any time.
            with suppress(IndexDamaged), file.writing() as index:
                if indexer.run_round(index, follows=bool(linger)):
                    idle_since = time.monotonic()
                    continue
            if time.monotonic() - idle_since >= linger:
                return
            time.sleep(_POLL_SECONDS)


class _Indexer:
    def __init__(self, home: Home, database: Database, read_seconds: float) -> None:
        self._home, self._database, self._read_seconds = home, database, read_seconds
        self._archive = home.archive
        self._sync_at = 0.0
        self._definitions: dict[str, Source | None] = {}

    def run_round(self, index: sqlite3.Connection, *, follows: bool) -> bool:
        """Index due pages for a few seconds. Return True if there were any.

        Unless it `follows` the outbox, it syncs with the database only in its first round.
        """
        began, writer = time.monotonic(), IndexWriter(index)
        if not self._sync_at or (follows and began >= self._sync_at):
            sync.sync_pages(self._database, index)
            self._sync_at = began + (time.monotonic() - began) * (1 + _REST_FACTOR)
            self._archive = self._home.archive  # it remembers the sizes of segments, which grow
            self._definitions.clear()
        until, has_worked = time.monotonic() + _ROUND_SECONDS, False
        while time.monotonic() < until and (page := writer.next_due()):
            with index:
                self._index_page(index, page)
            has_worked = True
        return has_worked

    def _index_page(self, index: sqlite3.Connection, page: sqlite3.Row) -> None:
        writer = IndexWriter(index)
        if page["tries"] >= _TRIES:
            why = f"reading its text crashed, or took over {self._read_seconds:g} s"
            return writer.skip(page, why)
        try:
            response = self._load(page)
        except main_text.NoText as why:
            return writer.skip(page, str(why))
        except MissingCapture as error:
            is_on_its_way = self._home.s3 and time.time() - page["fetched_at"] < _UPLOAD_SECONDS
            return writer.postpone(page, None if is_on_its_way else jsontext.storable(str(error)))
        if response is None:  # it has changed since, so the next sync adds it again
            return writer.drop([page["id"]])
        main_text.warm_up()
        source = self._definition(page["source"])
        try:
            with self._time_limit(index, page):
                title, text = main_text.extract_text(response, source)
        except main_text.NoText as why:
            return writer.skip(page, str(why), is_a_fault=False)
        except Exception as error:  # on bad input, parsers raise errors of every kind
            return writer.skip(page, jsontext.storable(str(error) or repr(error))[:300])
        return writer.store_text(page, title, text)

    def _definition(self, name: str) -> Source | None:
        """Return a source's stored definition, for its `fetch.encoding`."""
        if name not in self._definitions:
            with self._database.read() as conn:
                stored = sources.find(conn, name)
                self._definitions[name] = stored_definition(
                    conn, name, stored.revision if stored else None
                )
        return self._definitions[name]

    def _load(self, page: sqlite3.Row) -> Response | None:
        with self._database.read() as conn:
            origins = findable.origins(conn, [page["source"]])
            found = findable.pages_among(conn, origins[0], [page["page"]]) if origins else []
            capture = staging.capture(conn, found[0].capture) if found else None
        if capture is None or capture.body_digest != page["digest"]:
            return None
        if capture.body and capture.body.length > _LARGEST_BODY:
            raise main_text.NoText(f"it is over {_LARGEST_BODY:,} bytes")
        return self._archive.load(capture)

    @contextmanager
    def _time_limit(self, index: sqlite3.Connection, page: sqlite3.Row) -> Iterator[None]:
        """Count a try, and kill this process if the block runs too long, even within C code."""
        writer = IndexWriter(index)
        with index:
            writer.set_tries(page, page["tries"] + 1)
        signal.setitimer(signal.ITIMER_PROF, self._read_seconds)
        try:
            yield
        except Terminated:
            with index:
                writer.set_tries(page, page["tries"])
            raise
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
