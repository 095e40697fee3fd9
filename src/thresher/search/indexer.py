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
from thresher.search import main_text, sync
from thresher.search.index import Damaged, IndexFile
from thresher.search.writer import Writer
from thresher.source.source import Source
from thresher.store import sources
from thresher.store.database import Database
from thresher.store.pages import staging
from thresher.store.reporting import findable

READ_SECONDS = 30.0  # of CPU time, so that a busy machine is no page's fault
_TRIES = 2  # the page may not be why the process died
_LARGEST_BODY = 50_000_000
_UPLOAD_SECONDS = 900  # until then a page may be in the spool of another machine
_ROUND_SECONDS, _POLL_SECONDS = 2, 0.2
_REST_FACTOR = 4  # a source that is running always has news, and a large one is slow to compare


def work(home: Home, linger: float = 0, read_seconds: float = READ_SECONDS) -> None:
    """Catch up, unless another process is doing so.

    With `linger` it gives way to other processes, and goes on until that long without work.
    """
    file = IndexFile(home.folder)
    with home.open() as database, file.turn() as is_mine:
        if not is_mine:
            return
        if linger:
            os.nice(5)
        indexer, idle_since = _Indexer(home, database, read_seconds), time.monotonic()
        while True:
            # Opened anew each round, as the file may be deleted at any time.
            with suppress(Damaged), file.writing() as index:
                if indexer.round(index, follows=bool(linger)):
                    idle_since = time.monotonic()
                    continue
            if time.monotonic() - idle_since >= linger:
                return
            time.sleep(_POLL_SECONDS)


class _Indexer:
    def __init__(self, home: Home, database: Database, read_seconds: float) -> None:
        self._home, self._database, self._read_seconds = home, database, read_seconds
        self._archive = home.archive
        self._follow_at = 0.0
        self._definitions: dict[str, Source | None] = {}

    def round(self, index: sqlite3.Connection, *, follows: bool) -> bool:
        """Whether any page was due. Unless it `follows`, it looks for news only once."""
        began, writer = time.monotonic(), Writer(index)
        if not self._follow_at or (follows and began >= self._follow_at):
            sync.follow(self._database, index)
            self._follow_at = began + (time.monotonic() - began) * (1 + _REST_FACTOR)
            self._archive = self._home.archive  # it remembers the sizes of segments, which grow
            self._definitions.clear()
        until, has_worked = time.monotonic() + _ROUND_SECONDS, False
        while time.monotonic() < until and (page := writer.next_due()):
            with index:
                self._index(index, page)
            has_worked = True
        return has_worked

    def _index(self, index: sqlite3.Connection, page: sqlite3.Row) -> None:
        writer = Writer(index)
        if page["tries"] >= _TRIES:
            why = f"reading its text crashed, or took over {self._read_seconds:g} s"
            return writer.pass_over(page, why)
        try:
            response = self._load(page)
        except main_text.Textless as why:
            return writer.pass_over(page, str(why))
        except MissingCapture as error:
            is_on_its_way = self._home.s3 and time.time() - page["fetched_at"] < _UPLOAD_SECONDS
            return writer.put_off(page, None if is_on_its_way else jsontext.storable(str(error)))
        if response is None:  # it has changed since, which is news of its source
            return writer.drop([page["id"]])
        main_text.warm_up()
        source = self._definition(page["source"])
        try:
            with self._at_its_own_risk(index, page):
                title, text = main_text.read(response, source)
        except main_text.Textless as why:
            return writer.pass_over(page, str(why), is_a_fault=False)
        except Exception as error:  # on bad input, parsers raise errors of every kind
            return writer.pass_over(page, jsontext.storable(str(error) or repr(error))[:300])
        return writer.put(page, title, text)

    def _definition(self, name: str) -> Source | None:
        """For its `fetch.encoding`."""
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
            found = findable.among(conn, origins[0], [page["page"]]) if origins else []
            capture = staging.capture(conn, found[0].capture) if found else None
        if capture is None or capture.body_digest != page["digest"]:
            return None
        if capture.body and capture.body.length > _LARGEST_BODY:
            raise main_text.Textless(f"it is over {_LARGEST_BODY:,} bytes")
        return self._archive.load(capture)

    @contextmanager
    def _at_its_own_risk(self, index: sqlite3.Connection, page: sqlite3.Row) -> Iterator[None]:
        """The try is counted first, and the timer's signal ends the process even within C code."""
        writer = Writer(index)
        with index:
            writer.count_tries(page, page["tries"] + 1)
        signal.setitimer(signal.ITIMER_PROF, self._read_seconds)
        try:
            yield
        except Terminated:
            with index:
                writer.count_tries(page, page["tries"])
            raise
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
