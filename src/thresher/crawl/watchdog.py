"""The watchdog: it ends a worker that hangs on a page, and tells its parent which page it was."""

import mmap
import os
import signal

_NO_JOB = bytes(8)


class Watchdog:
    """The id of the job that is being extracted, in a file that a worker and its parent share."""

    def __init__(self, file: int) -> None:
        if not os.fstat(file).st_size:  # the supervisor comes first, so a worker writes nothing
            os.ftruncate(file, len(_NO_JOB))
        self._shared = mmap.mmap(file, len(_NO_JOB))

    def extracting(self, job_id: int, seconds: float) -> "Watchdog":
        """Mark a job as being extracted for a `with` block, and start its time limit.

        SIGALRM has no handler, so it ends the process even inside code that never returns.
        """
        self._shared[:] = job_id.to_bytes(8)
        signal.setitimer(signal.ITIMER_REAL, seconds)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        if raised is None:  # otherwise the process is ending, and this page is why
            signal.setitimer(signal.ITIMER_REAL, 0)
            self._shared[:] = _NO_JOB

    @property
    def job_id(self) -> int | None:
        """The job that is being extracted, or that was when the worker died."""
        return int.from_bytes(self._shared[:]) or None
