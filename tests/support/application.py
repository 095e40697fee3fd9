"""A real web application on loopback, filled with made-up items."""

import inspect
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from support import servers
from support.items import ITEMS
from support.proxy import Proxy

PASSWORD = "only-for-tests"  # of every account, and `${PASSWORD}` in a source
UNPRIVILEGED = "nobody" if os.geteuid() == 0 else None  # for servers that refuse to run as root


@dataclass(frozen=True)
class Source:
    """What the tests must know about one of an application's YAML files."""

    name: str  # the file's stem
    listing: str  # a pattern that is in the path of each page of its list, and in no other


class Application:
    """Runs inside a `with` block, at `url`.

    A subclass sets the attributes below and has these methods:

    - `start()` serves an application with no items on `port`;
    - `save(*items)` creates or updates items, and `remove(id)` takes one off its lists;
    - `reset()` goes back to `ITEMS`;
    - `rows(source)` reads from the database the rows that a source should give, in the order of
      its list. Their key is `id`.
    """

    needs = ()  # of support.software
    sources = ()

    def __enter__(self):
        with ExitStack() as self._stack:
            self.assets = Path(inspect.getfile(type(self))).parent
            temporary = tempfile.TemporaryDirectory(prefix=f"thresher-{self.assets.name}-")
            self.folder = Path(self._stack.enter_context(temporary))
            if UNPRIVILEGED:
                shutil.chown(self.folder, UNPRIVILEGED)
            self.port = servers.free_port()
            self.proxy = self._stack.enter_context(closing(Proxy(self.port)))
            self.url = self.proxy.url
            self.environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder)}
            self.start()
            self.seed()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def seed(self):
        self.save(*ITEMS)

    def table(self, source):
        """The rows that a source should give, by key."""
        return {row["id"]: row for row in self.rows(source)}

    def source(self, name, edits=None):
        """The path of a copy of that source, aimed at this application, with each text replaced."""
        text = (self.assets / f"{name}.yaml").read_text(encoding="utf-8")
        for old, new in (edits or {}).items():
            if old not in text:
                raise ValueError(f"{name}.yaml does not have {old!r}")
            text = text.replace(old, new)
        path = self.folder / f"{name}.yaml"
        path.write_text(text.replace("https://site.example", self.url), encoding="utf-8")
        (self.folder / ".env").write_text(f"PASSWORD={PASSWORD}")
        return path

    def call(self, *command, input=None, user=None):
        """Runs a command to its end, and returns its output."""
        done = subprocess.run(
            command, input=input, capture_output=True, encoding="utf-8", **self._context(user)
        )
        if done.returncode:
            raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    def serve(self, *command, port=None, user=None):
        """Starts a server and waits until it listens. It is killed at the end of the block."""
        port = port or self.port
        log = self.folder / f"{port}.log"
        with log.open("wb") as file:
            process = subprocess.Popen(command, stdout=file, stderr=file, **self._context(user))
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        deadline = time.monotonic() + 120
        while not _listens(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text()}")
            time.sleep(0.05)

    def _context(self, user):
        return {"cwd": self.folder, "env": self.environment, "user": user}


class SqliteApplication(Application):
    """One whose data is in `data.sqlite`, in its folder."""

    def sql(self, statement, parameters=((),)):
        """Runs a statement once for each set of parameters. Returns the rows as dicts."""
        with self._connect() as database, database:
            database.row_factory = sqlite3.Row
            runs = [database.execute(statement, parameter).fetchall() for parameter in parameters]
        return [dict(row) for rows in runs for row in rows]

    def seed(self):
        super().seed()
        self.snapshot()

    def snapshot(self):
        """Keeps the database as it is now, for `reset`."""
        with self._connect() as database, self._connect("seeded") as seeded:
            database.backup(seeded)

    def reset(self):
        with self._connect() as database, self._connect("seeded") as seeded:
            seeded.backup(database)

    def _connect(self, name="data"):
        return closing(sqlite3.connect(self.folder / f"{name}.sqlite", timeout=60))


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
