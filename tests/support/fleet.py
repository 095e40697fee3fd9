"""Workers as a fleet has them: each in a folder and a home of its own, with no source's files."""

import os
import signal
from contextlib import suppress

import thresher
from thresher.api.status import past_runs

from support.forked import THRESHER, Forked
from support.project import wait_until


class Worker:
    def __init__(self, folder, arguments, environment, launch):
        folder.mkdir(exist_ok=True)
        self.folder, self._log = folder, folder / "log"
        self.home = folder / ".thresher"
        command = [*THRESHER, "worker", "--metrics", "off", *arguments]
        with self._log.open("w") as log:
            self.process = launch(
                command,
                cwd=folder,
                env=os.environ | environment,
                stderr=log,
                start_new_session=True,
            )

    @property
    def log(self):
        return self._log.read_text()

    def wait_for(self, words):
        wait_until(lambda: words in self.log or self.process.poll() is not None)
        assert words in self.log, self.log

    def signal(self, number):
        """Signal it and its worker processes."""
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0, self.log
        assert "Traceback" not in self.log, self.log


class Fleet:
    def __init__(self, folder, launch=Forked):
        """`launch` starts a worker's process, and takes the arguments of `subprocess.Popen`."""
        self._folder, self._launch, self.workers = folder, launch, []

    def start(self, *arguments, count=1, folder=None, **environment):
        """Returns the last of them, once all are ready."""
        for _ in range(count):
            own = folder or self._folder / f"worker-{len(self.workers)}"
            self._share_the_archive(own, os.environ | environment)
            self.workers.append(Worker(own, arguments, environment, self._launch))
        for worker in self.workers[-count:]:
            worker.wait_for("worker started")
        return self.workers[-1]

    def _share_the_archive(self, folder, settings):
        """Without a bucket, machines need one folder, as on a network disk."""
        own, shared = (path / ".thresher/archive" for path in (folder, self._folder))
        if not ({"THRESHER_S3_BUCKET", "THRESHER_HOME"} & settings.keys() or own.exists()):
            shared.mkdir(parents=True, exist_ok=True)
            if own != shared:
                own.parent.mkdir(parents=True, exist_ok=True)
                own.symlink_to(shared)

    def run(self, name="shop"):
        before = last_run(name)
        thresher.enqueue(name)
        return self.wait_for_the_end(name, after=before.run if before else 0)

    def wait_for_the_end(self, name="shop", after=0, seconds=120):
        def has_ended():
            run = last_run(name)
            return run and run.run > after and run.status not in ("running", "aborted")

        try:
            wait_until(has_ended, seconds, pause=0.1)
        except AssertionError:
            raise AssertionError("\n".join(worker.log for worker in self.workers)) from None
        return last_run(name)

    def close(self):
        for worker in self.workers:
            if worker.process.poll() is None:
                worker.kill()


def last_run(name):
    return next(iter(past_runs(name, 1)), None)
