"""A user's program, written against release 0.1. It is never edited once that is released.

program.py fill PORT        collects three days of a shop, and leaves work unfinished
program.py read PORT        prints all that was stored, as JSON
program.py carry-on PORT    finishes that work, and goes on
"""

import asyncio
import contextlib
import csv
import hashlib
import json
import subprocess
import sys
import threading
import urllib.request
from datetime import date
from decimal import Decimal
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

import thresher

STEP, PORT = sys.argv[1], int(sys.argv[2])
SITE = f"http://127.0.0.1:{PORT}"
COMMAND = [sys.executable, "-m", "thresher"]
MANUAL = b"\x00\x01 a manual"

SOURCES = {
    "shop": """
start: SITE/shop
locale: de-DE
schedule: 6h
checks: {min_records: 3}
pages:
  product:
    match: /p/
    record:
      key: sku
      shared: {table: goods, match: [name]}
      fields:
        sku: .sku
        name: h1
        price: {css: .price, type: decimal, min: 0}
        since: {css: time, type: date}
        tags: {css: .tag, many: true}
        brand: {css: .brand, required: false}
        manual: {css: a, type: file, required: false}
  listing: {follow: a}
""",
    "outlet": """
start:
  url: SITE/outlet
  headers: {Authorization: "Bearer ${OUTLET_TOKEN}"}
pages:
  list:
    parser: outlet_parser:parse
    record:
      key: id
      shared: {table: goods, match: [name]}
      fields: {id: {type: integer}, name: {}}
""",
    "towns": """
start: SITE/town/{town}
inputs: {town: [a, b, c]}
pages:
  town:
    record: {key: name, fields: {name: h1}}
""",
}
PARSER = "def parse(page):\n    yield from page.json()\n"
NAMES = ["Süßes Mehl", "Deluxe Kettle", "=Rye", "Oat Flakes", "Sea Salt", "Linen Cloth"]

pages, statuses, messages = {}, [], []
stalled, released = threading.Event(), threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = pages.get(self.path, b"")
        if body is None:
            stalled.set()
            released.wait()
            return
        tag = f'"{hashlib.sha256(body).hexdigest()[:16]}"'
        statuses.append(404 if not body else 304 if self.headers["If-None-Match"] == tag else 200)
        self.send_response(statuses[-1])
        kind = {b"<": "text/html; charset=utf-8", b"[": "application/json"}
        self.send_header("Content-Type", kind.get(body[:1], "application/octet-stream"))
        self.send_header("ETag", tag)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(b"" if statuses[-1] == 304 else body)

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_taken = STEP == "carry-on" and self.headers["webhook-signature"]
        messages.extend([message] if is_taken else [])
        self.send_response(200 if is_taken else 503)
        self.end_headers()

    def log_message(self, *_):
        pass


class Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True


def stock(prices, brand="brand"):
    pages["/shop"] = "".join(f'<a href="/p/{n}">{n}</a>' for n in prices).encode()
    for n, price in prices.items():
        pages[f"/p/{n}"] = (
            f'<html><title>{NAMES[n]}</title><h1>{NAMES[n]}</h1><p class="sku">S{n}</p>'
            f'<p class="price">{price} €</p><time>0{n + 1}.03.2026</time>'
            f'<i class="tag">t{n}</i><i class="tag">all</i><p class="{brand}">Maker {n}</p>'
            + ('<a href="/manual.bin">manual</a>' if n == 0 else "")
        ).encode()
    pages["/manual.bin"] = MANUAL
    pages["/outlet"] = b'[{"id": 9007199254740993, "name": "Delux Kettle"}]'
    pages.update({f"/town/{town}": f"<h1>{town}</h1>".encode() for town in "abc"})


FIRST = {0: "1.299,00", 1: "2,50", 2: "3,00", 3: "4,00", 4: "5,00"}
SECOND = {0: "1.299,00", 1: "2,75", 2: "3,00", 3: "auf Anfrage", 5: "6,00"}


def cli(*words, code=0):
    done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, check=False)
    assert done.returncode == code, (words, done.stdout, done.stderr)
    return done.stdout


def listed(*words):
    return [json.loads(line) for line in cli(*words, "--json").splitlines()]


def prices(**options):
    return {row["sku"]: row["price"] for row in thresher.records("shop", **options)}


def fill():
    fetch = "fetch: {rate: unlimited, concurrency: 1, backoff: 10ms}\n"
    for name, text in SOURCES.items():
        Path(f"{name}.yaml").write_text(text.replace("SITE", SITE) + fetch)
    Path("outlet_parser.py").write_text(PARSER)
    Path(".env").write_text("OUTLET_TOKEN=not-a-real-token\n")
    page = (
        '<h1>A</h1><p class="sku">S</p><p class="price">1,5</p><time>1.2.2026</time><i class=tag>t'
    )
    parsed = thresher.parse(thresher.load("shop.yaml"), page, url=f"{SITE}/p/1")
    assert [(row["price"], row["since"]) for row in parsed.records] == [
        (Decimal("1.5"), date(2026, 2, 1))
    ]

    stock(FIRST)
    cli("run", "shop.yaml", "-o", "shop.csv")
    with Path("shop.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["sku"] for row in csv.DictReader(file)] == ["S0", "S1", "S2", "S3", "S4"]
    cli("freeze", "shop.yaml")
    assert asyncio.run(thresher.arun("outlet.yaml")).succeeded

    stock(SECOND)
    summary = thresher.run("shop.yaml")
    counts = summary.records
    assert (counts.created, counts.updated, counts.removed, counts.rejected) == (1, 1, 1, 1)
    assert summary["pages"]["not_modified"] == 3 and summary.to_dict()["published"]

    cli("webhooks", "add", "app", "--url", f"{SITE}/hook", "--secret", "not-a-real-secret")
    stock(SECOND | {3: "4,00"}, brand="maker")
    assert not thresher.run("shop.yaml").published
    Path("key.txt").write_text(cli("keys", "create", "reader", "--read-only").strip())
    cli("block", "blocked.example", "--reason", "asked us to stop")

    pages["/town/c"] = None
    with subprocess.Popen([*COMMAND, "run", "towns.yaml"], stderr=subprocess.DEVNULL) as run:
        assert stalled.wait(120)
        run.terminate()
    released.set()
    thresher.add("shop.yaml")
    thresher.pause("shop")
    thresher.snapshot("shop")
    thresher.export_archive("shop", "shop.warc.gz")
    thresher.backup("backups")


def read():
    changes = list(thresher.changes("shop"))
    stored = {
        "records": {
            name: list(thresher.records(name, provenance=True))
            for name in ("shop", "outlet", "goods")
        },
        "first records": list(thresher.records("shop", as_of=changes[0]["at"])),
        "held records": cli("export", "shop", "--staged", "--format", "jsonl").splitlines(),
        "files": list(thresher.records("shop", "files")),
        "changes": changes,
        "dead letters": list(thresher.dead_letters("shop", closed=True)),
        "matches": list(thresher.matches()),
        "snapshots": list(thresher.quality_history("shop")),
        "runs": listed("runs", "shop"),
        "urls": listed("urls", "shop"),
        "events": listed("events", "--source", "shop"),
        "blocks": [(one["host"], one["reason"]) for one in listed("hosts")],
        "schedules": [(one["source"], one["paused"]) for one in listed("schedules")],
        "found": [one["url"] for one in thresher.search("Flakes")],
        "damage": thresher.verify_archive()["problems"],
    }
    print(json.dumps(stored, indent=1, default=str, ensure_ascii=False))


@contextlib.contextmanager
def console():
    with Server(("127.0.0.1", 0), Handler) as probe:
        port = probe.server_address[1]
    command = [*COMMAND, "serve", "--no-scheduler", "--port", str(port)]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.addheaders = [("Authorization", f"Bearer {Path('key.txt').read_text()}")]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout.readline()  # the login link
            yield lambda path: json.load(opener.open(f"http://127.0.0.1:{port}{path}"))
        finally:
            server.terminate()


def carry_on():
    stock(SECOND | {3: "4,00"}, brand="maker")
    cli("test", "shop.yaml")
    assert thresher.export_files("shop", "files") == 1
    assert Path("files/manual.bin").read_bytes() == MANUAL
    with console() as get:
        assert get("/api/sources/shop")["paused"]

    cli("webhooks", "deliver")
    assert [one["source"] for one in messages if one["type"] == "run.held"] == ["shop"]

    statuses.clear()
    cli("run", "towns.yaml", "--resume")
    assert statuses.count(200) + statuses.count(304) == 1  # only the town that was left
    assert [row["name"] for row in thresher.records("towns")] == ["a", "b", "c"]

    assert thresher.repair("shop", write=True).written
    statuses.clear()
    replayed = thresher.replay("shop")
    assert replayed.published and not statuses
    assert [row["brand"] for row in thresher.records("shop")][-1] == "Maker 5"
    assert not list(thresher.dead_letters("shop"))

    stock(SECOND | {3: "4,00", 5: "7,00"}, brand="maker")
    latest = thresher.run("shop")
    assert (latest.records.updated, statuses.count(200)) == (1, 1)
    assert prices()["S5"] == 7
    thresher.rollback(latest.run)
    assert prices()["S5"] == 6

    before = len(list(thresher.records("goods")))
    thresher.accept_matches(*[one["id"] for one in thresher.matches()])
    assert len(list(thresher.records("goods"))) == before - 1
    Path("outlet.yaml").unlink()
    assert thresher.replay("outlet").records.unchanged == 1

    thresher.gc(keep_jobs="0s", keep_archive="0s")
    assert thresher.verify_archive()["problems"] == []
    assert prices(as_of=next(thresher.changes("shop"))["at"])["S1"] == Decimal("2.50")
    assert thresher.import_archive("shop.yaml", "shop.warc.gz")["imported"] > 0


if __name__ == "__main__":
    with Server(("127.0.0.1", PORT), Handler) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        {"fill": fill, "read": read, "carry-on": carry_on}[STEP]()
