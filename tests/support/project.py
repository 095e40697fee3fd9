"""A user's folder: sources to write, and the command line to run them with."""

import json
import subprocess
import time
from contextlib import chdir, suppress
from decimal import Decimal

import psutil
import sqlalchemy

import thresher
from thresher.home import Home

from support import command
from support.forked import THRESHER, Forked

SHOP_PAGES = {
    "product": {
        "match": "/p/",
        "record": {
            "key": "sku",
            "fields": {"sku": ".sku", "price": {"css": ".price", "type": "decimal"}},
        },
    },
    "listing": {"follow": "a"},
}


def wait_until(condition, seconds=60, pause=0.01):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)


def is_over(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def json_lines(text):
    return [json.loads(line, parse_float=Decimal) for line in text.splitlines()]


def counts(group):
    """The counts of a summary that are not zero."""
    return {name: count for name, count in vars(group).items() if count}


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / ".thresher"
        self._started = []

    def source(self, site, name="shop", fetch=None, **keys):
        """A fast source for `site.stock()`, with these keys in place of its own."""
        fast = {"rate": "unlimited", "concurrency": 4, "backoff": "10ms"}
        spec = {"start": f"{site.url}/", "fetch": fast | (fetch or {}), "pages": SHOP_PAGES}
        path = self.folder / f"{name}.yaml"
        spec |= keys
        if spec["start"] is None:
            del spec["start"]
        path.write_text(json.dumps(spec, indent=1))
        return path

    def prices(self, name="shop"):
        return {row["sku"]: str(row["price"]) for row in thresher.records(name)}

    def dead(self, name="shop"):
        return list(thresher.dead_letters(name))

    def sql(self, statement):
        with Home.find().open() as database, database.write() as conn:
            result = conn.execute(sqlalchemy.text(statement))
            return [tuple(row) for row in result] if result.returns_rows else None

    def start(self, *arguments, cold=False, **options):
        """Start a command as a process. A `cold` one is a new interpreter, as in a shell."""
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        launch, words = subprocess.Popen if cold else Forked, [*THRESHER, *map(str, arguments)]
        self._started.append(launch(words, cwd=self.folder, **pipes | options))
        return self._started[-1]

    def cli(self, *arguments, code=0):
        """Run a command in this process. `start` is for tests of signals, pipes and races."""
        with chdir(self.folder):
            done = command.call(*arguments)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def json(self, *arguments, code=0):
        return json_lines(self.cli(*arguments, "--json", code=code).stdout)

    def close(self):
        for process in self._started:
            if process.poll() is None:
                for child in psutil.Process(process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
                process.kill()
                process.communicate()
