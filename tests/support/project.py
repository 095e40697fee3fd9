"""A user's folder: sources to write, and the command line to run them with."""

import json
import subprocess
import sys
import time
from decimal import Decimal

import psutil
import sqlalchemy

import thresher
from thresher.run.home import Home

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
        path.write_text(json.dumps(spec | keys, indent=1))
        return path

    def prices(self, name="shop"):
        return {row["sku"]: str(row["price"]) for row in thresher.records(name)}

    def dead(self, name="shop"):
        return list(thresher.dead_letters(name))

    def sql(self, statement):
        with Home.find().open() as database, database.write() as conn:
            result = conn.execute(sqlalchemy.text(statement))
            return [tuple(row) for row in result] if result.returns_rows else None

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "thresher", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self._started.append(subprocess.Popen(command, cwd=self.folder, **pipes | options))
        return self._started[-1]

    def cli(self, *arguments, code=0):
        process = self.start(*arguments)
        out, err = process.communicate(timeout=120)
        assert "Traceback" not in err, err
        assert process.returncode == code, out + err
        return subprocess.CompletedProcess(arguments, code, out, err)

    def json(self, *arguments, code=0):
        return json_lines(self.cli(*arguments, "--json", code=code).stdout)

    def close(self):
        for process in self._started:
            if process.poll() is None:
                for child in psutil.Process(process.pid).children():
                    child.kill()
                process.kill()
                process.communicate()
