"""A supervisor's care of its run's segments, none of which may be unfinished when it publishes."""

from sqlalchemy import Connection

from thresher.archive import compaction
from thresher.archive.captures import Archive
from thresher.crawl.uploader import Uploader
from thresher.model.errors import BucketAway, DatabaseAway
from thresher.model.run import Run
from thresher.runtime.calls import Repeater
from thresher.runtime.status import Outage
from thresher.settings import settings
from thresher.store import runs
from thresher.store.database import Database
from thresher.store.pages import segments

_ROUND_SECONDS = 0.3
_STOP_SECONDS = 2  # a round that outlasts the run would open its database again


class Uploads:
    """Closes finished segments in a folder, or uploads them to a bucket from a thread."""

    def __init__(self, database: Database, archive: Archive, run: Run, outage: Outage) -> None:
        self._database, self._run, self._outage = database, run, outage
        self._uploader = Uploader(database, archive, run.source_id)
        self._patience = settings.outage_wait
        self._periodic: Repeater | None = None
        self._fault: Exception | None = None
        if archive.bucket:
            compaction.sweep_temporaries(archive, run.source_id)
            self._periodic = Repeater(self._uploader.work, _ROUND_SECONDS, self._hear)
            self._periodic.start()

    def renew(self, conn: Connection, at: float) -> None:
        self._uploader.renew(conn, at)

    def tend(self) -> None:
        if self._periodic:
            self._periodic.wake()
        else:
            self._uploader.work()

    def is_done(self) -> bool:
        """Asked once no worker is left."""
        self.tend()
        with self._database.read() as conn:
            waiting = segments.unfinished(conn, self._run.source_id)
        # If the answer to its commit was lost, a segment's worker was never started.
        if any(segment.state == segments.OPEN for segment in waiting):
            with self._database.write() as conn:
                runs.hold(conn, self._run)
                segments.seal_all(conn, self._run.source_id)
        return not waiting or self._run.options.dry_run

    def give_up_if_stuck(self, *, can_fetch: bool) -> None:
        if self._fault:
            raise self._fault
        spool, error = self._uploader.spool, self._outage.error
        if self._outage.seconds > self._patience and (not can_fetch or (spool and spool.is_full)):
            raise BucketAway(f"{error} Then run the same command: nothing is lost.")

    def close(self) -> None:
        if self._periodic:
            self._periodic.stop(_STOP_SECONDS)

    def _hear(self, error: Exception | None) -> None:
        if error is None:
            self._outage.answered()
        elif isinstance(error, BucketAway):
            self._outage.failed(error)
        elif not isinstance(error, DatabaseAway):  # the supervisor meets that itself
            self._fault = error
