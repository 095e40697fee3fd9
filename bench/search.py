"""Search over HTTP, with 100,000 pages in the index.

    python bench/search.py [--pages N] [--home FOLDER]

The pages are made up: their words follow Zipf's law and their lengths a log-normal one. They go in
through the index's own writer, with no crawl and no archive. A `--home` is seeded only once.
"""

import argparse
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import accumulate, islice, product
from pathlib import Path

import httpx
from figures import Failed, Figure, print_table, require

from thresher.api import keys
from thresher.home import Home
from thresher.model.ids import digest
from thresher.search import sync
from thresher.search.index import IndexFile
from thresher.search.writer import IndexWriter
from thresher.store import schema, sources
from thresher.store.accounts import saved
from thresher.store.database import Database, batches, insert_new

TARGET_MS, REQUESTS = 200, 60
OWNER, SAVED, SOURCES = "key:bench", 2_000, 10
_SYLLABLES = [first + second for first in "bdfgklmnprtvz" for second in "aou"]
WORDS = [
    "".join(parts)
    for length in (1, 2, 3, 4)
    for parts in islice(product(_SYLLABLES, repeat=length), 140_000)
]  # by falling frequency
DOMAINS = [f"site{number}.example" for number in range(300)]


def zipf(chance: random.Random, among: list[str], count: int) -> list[str]:
    weights = list(accumulate(1 / rank for rank in range(1, len(among) + 1)))
    return chance.choices(among, cum_weights=weights, k=count)


def seed(home: Home, count: int) -> None:
    chance = random.Random(8)
    pool = zipf(chance, WORDS, 3_000_000)
    with home.open() as database, IndexFile(home.folder).writing() as index:
        with database.read() as conn:
            is_new = sources.find(conn, "source0") is None
        if is_new:
            _seed_database(database, zipf(chance, DOMAINS, count))
        sync.sync_pages(database, index)
        writer = IndexWriter(index)
        while writer.next_due():
            with index:
                for page in islice(iter(writer.next_due, None), 100):
                    chance.seed(page["url"])
                    length = min(int(chance.lognormvariate(6.1, 0.8)), 20_000) + 20
                    text = " ".join(chance.choices(pool, k=length))
                    writer.store_text(page, " ".join(chance.choices(pool, k=7)), text)


def _seed_database(database: Database, domains: list[str]) -> None:
    with database.write() as conn:
        crawlers = [sources.lock(conn, f"source{number}") for number in range(SOURCES)]
        for some in batches(list(enumerate(domains))):
            pages, captures = [], []
            for number, domain in some:
                url = f"https://www.{domain}/{number}"
                row = {"id": (id := digest(url)), "url": url}
                row["source_id"] = crawlers[number % SOURCES]
                if number < SAVED:
                    entry = saved.enqueue(conn, OWNER, id, url)
                    saved.change(conn, entry, state="saved", final_page=id)
                    row["source_id"] = entry.source_id
                read = {"page_kind": "page", "outcome": "fetched", "capture_id": id}
                pages.append(row | read | {"depth": 0, "streak": 0, "seen_run": 0})
                fetched = {"status": 200, "fetched_at": 1.7e9 + number, "segment": "none"}
                captures.append(row | fetched | {"run_id": 0, "body_digest": id})
            insert_new(conn, schema.pages, pages)
            insert_new(conn, schema.captures, captures)


@contextmanager
def served(home: Home) -> Iterator[httpx.Client]:
    with home.open() as database:
        for used in keys.list_keys(database):  # the last time that this home was measured
            keys.revoke(database, used)
        key = keys.create(database, "bench")[1]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("THRESHER_")}
    server = subprocess.Popen(
        [sys.executable, "-m", "thresher", "serve", "--port", str(port), "--no-scheduler"],
        env=environment | {"THRESHER_HOME": str(home.folder)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60)
    client.headers["Authorization"] = f"Bearer {key}"
    try:
        while server.poll() is None:
            with suppress(httpx.ConnectError):
                client.get("/healthz")
                break
            time.sleep(0.1)
        require(server.poll() is None, "the server did not start")
        yield client
    finally:
        client.close()
        server.terminate()
        server.wait()


def measure(client: httpx.Client, count: int) -> list[Figure]:
    chance = random.Random(9)
    stats = client.get("/api/stats").json()
    require(stats["pages"] == count, f"{stats['pages']:,} pages are indexed, and not {count:,}")

    def word(first: int, last: int) -> str:
        return chance.choice(WORDS[first:last])

    def timed(name: str, path: str, query: Callable[[], str] | None = None) -> Figure:
        seconds, totals = [], []
        for _ in range(REQUESTS):
            parameters = {"q": query()} if query else {}
            began = time.perf_counter()
            answer = client.get(path, params=parameters)
            seconds.append(time.perf_counter() - began)
            require(answer.status_code == 200, f"{answer.url} answered {answer.status_code}")
            if path == "/api/search":
                totals.append((found := answer.json())["total"])
                require(len(found["results"]) == min(totals[-1], 20), f"{answer.url} lacks results")
        require(not totals or any(totals), f"{name}: nothing was found")
        name += f" ({statistics.median(totals):,.0f} found)" if totals else ""
        return Figure(name, statistics.quantiles(seconds, n=20)[-1] * 1000, "ms", under=TARGET_MS)

    queries: dict[str, Callable[[], str]] = {
        "a rare word": lambda: word(20_000, 100_000),
        "a common word": lambda: word(200, 1_000),
        "a word on a tenth to a half of the pages": lambda: word(60, 400),
        "one of the 10 commonest words": lambda: word(0, 10),
        "three words": lambda: f"{word(0, 20)} {word(20, 500)} {word(500, 5_000)}",
        "three of the 10 commonest words": lambda: " ".join(chance.sample(WORDS[:10], 3)),
        "a phrase": lambda: f'"{word(0, 20)} {word(100, 2_000)}"',
        "a phrase of two of the 10 commonest": lambda: f'"{word(0, 10)} {word(0, 10)}"',
        "a word in a domain": lambda: f"{word(0, 300)} domain:{chance.choice(DOMAINS[:5])}",
        "a domain alone": lambda: f"domain:{chance.choice(DOMAINS[:5])}",
        "a domain alone that has every page": lambda: "domain:example",
    }
    return [
        *(timed(name, "/api/search", query) for name, query in queries.items()),
        timed("the page of results, for a common word", "/search", queries["a common word"]),
        timed("counts", "/api/stats"),
        timed(f"History, of {SAVED:,} saved pages", "/api/history"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=100_000)
    parser.add_argument("--home", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = Home.embedded(options.home or Path(scratch))
        seed(home, options.pages)
        with served(home) as client:
            figures = measure(client, options.pages)
        size = Figure("the index's file", IndexFile(home.folder).path.stat().st_size / 1e6, "MB")
    print_table(f"Search, {options.pages:,} pages, p95 of {REQUESTS} requests", [*figures, size])


if __name__ == "__main__":
    try:
        main()
    except Failed as failure:
        sys.exit(f"FAILED: {failure}")
