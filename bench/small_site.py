"""small_server.py in a process of its own, and a checked crawl of its small pages."""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

import small_server
from figures import require, require_records
from running import Usage, thresher, write_source
from serving import fresh_home
from small_server import Settings, address, page_record

PAGES = {
    "list": {"match": "/list/", "follow": "a"},
    "page": {
        "match": "/p/",
        "record": {"key": "id", "fields": {"id": {"css": "b", "type": "integer"}, "title": "h1"}},
    },
}
FLAT_OUT = {"rate": "unlimited", "concurrency": 8}


class Arrival(NamedTuple):
    host: int
    at: float
    kind: str
    status: int


@dataclass
class SmallSite:
    port: int
    arrivals: list[Arrival] = field(default_factory=list)
    """Filled in when the server stops."""

    def url(self, host: int, path: str) -> str:
        return f"http://{address(host)}:{self.port}/{path}"

    def lists(self, sizes: list[int], kind: str = "list", hosts: int | None = None) -> list[str]:
        """A list of pages of each size, on one host after another. No two share a page."""
        urls, first = [], 0
        for number, size in enumerate(sizes):
            urls.append(self.url(number % (hosts or len(sizes)), f"{kind}/{first}-{first + size}"))
            first += size
        return urls

    @property
    def pages(self) -> list[Arrival]:
        return [one for one in self.arrivals if (one.kind, one.status) == ("p", 200)]


@contextmanager
def small_site(settings: Settings) -> Iterator[SmallSite]:
    command, pipe = [sys.executable, small_server.__file__], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as server:
        print(json.dumps(settings), file=server.stdin, flush=True)
        require(port := server.stdout.readline(), "the server did not start")
        site = SmallSite(int(port))
        try:
            yield site
        finally:
            server.stdin.close()
            log = server.stdout.read()
        site.arrivals += map(Arrival._make, json.loads(log))


class PageRecords:
    """The expected records, made when asked for: there may be millions."""

    def __init__(self, count: int) -> None:
        self.ids = range(count)

    def get(self, number: int) -> dict | None:
        return page_record(number) if number in self.ids else None


def crawl(known: int, limit: int | None = None, **spec: object) -> Usage:
    """`spec` leads to `known` pages, of which `limit` or all are fetched."""
    with fresh_home() as folder:
        source = write_source(folder, "small", pages=PAGES, **spec)
        usage = thresher("run", source, "--json", *(("--limit", limit) if limit else ()))
        thresher("export", source, "-o", folder / "rows.jsonl")
        require_records(folder / "rows.jsonl", "id", PageRecords(known), limit or known)
    return usage


def steady_rate(pages: list[Arrival]) -> float:
    """Pages a second, without the first and the last tenth of them."""
    middle = pages[len(pages) // 10 : len(pages) * 9 // 10 + 1]
    return (len(middle) - 1) / (middle[-1].at - middle[0].at)
