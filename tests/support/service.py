"""`thresher serve` as a process of its own."""

import signal

import httpx
import psutil

from support.chromium import running
from support.project import wait_until


class Service:
    def __init__(self, project, *arguments, cold=False):
        self._log = project.folder / "serve.log"
        with self._log.open("w") as log:
            self.process = project.start(*arguments, "--port", 0, cold=cold, stderr=log)
        wait_until(lambda: "the console is at" in self.log or self.process.poll(), 300)
        assert self.process.poll() is None, self.log
        self.url = self.log.partition("the console is at ")[2].split()[0]

    @property
    def log(self):
        return self._log.read_text()

    def link(self):
        return next(line for line in self.process.stdout if "#token=" in line).strip()

    def ask(self, method, path, key=None, **options):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        options |= {"trust_env": False, "verify": False, "timeout": 60}
        return httpx.request(method, self.url + path, headers=headers, **options)

    def stop(self, how=signal.SIGTERM):
        """Returns the rest of its output."""
        children = psutil.Process(self.process.pid).children(recursive=True)
        self.process.send_signal(how)
        out, _ = self.process.communicate(timeout=60)
        assert self.process.returncode == 0 and "Traceback" not in self.log, self.log
        wait_until(lambda: not running(children))
        return out
