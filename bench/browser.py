"""Rendered pages, a tenth of which time out: the whole run's memory, and what outlives it.

python bench/browser.py [PAGES]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

PAGES = int(sys.argv[1]) if sys.argv[1:] else 500
SOURCE = """
start: "ORIGIN/p/{number}"
inputs: {number: NUMBERS}
fetch: {levels: browser, rate: unlimited, concurrency: 4, timeout: 5s, retries: 0}
pages: {product: {wait_for: h1, record: {key: sku, fields: {sku: h1}}}}
"""
RENDERS = """<body><script>fetch('/api' + location.pathname).then(reply => reply.text()).then(sku =>
document.body.innerHTML = `<h1>${sku}</h1>` + '<p>A line of text.'.repeat(500))</script>"""
# One that is never answered, one that never renders, and one that hangs.
FAULTS = (None, "<body>Loading", "<body><script>while (true);</script>")
asked = set()


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        number = self.path.rpartition("/")[2]
        page = number if self.path.startswith("/api") else ""
        if self.path.startswith("/p/"):
            asked.add(number)
            page = FAULTS[int(number) // 10 % 3] if number.endswith("5") else RENDERS
        if page is None:
            self.rfile.read()
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(page.encode())

    def log_message(self, *arguments: object) -> None:
        pass


def megabytes(processes: list[psutil.Process]) -> float:
    """Proportional set size, so that the pages which Chromium's processes share count once."""
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 2**20


def is_running(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


server = ThreadingHTTPServer(("127.0.0.1", 0), Shop)
server.handle_error = lambda *arguments: None  # a tab that times out hangs up
threading.Thread(target=server.serve_forever, daemon=True).start()
with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
    source = SOURCE.replace("ORIGIN", f"http://127.0.0.1:{server.server_port}")
    Path(scratch, "shop.yaml").write_text(source.replace("NUMBERS", str(list(range(PAGES)))))
    command = [sys.executable, "-m", "thresher", "run", "shop.yaml", "--json"]
    began = time.monotonic()
    run = psutil.Popen(command, cwd=scratch, stdout=output, stderr=subprocess.DEVNULL)
    seen, fifths = set(), [[] for _ in range(5)]
    while run.poll() is None:
        with suppress(psutil.Error):
            seen.update(tree := [run, *run.children(recursive=True)])
            # Chromium's crash handlers leave the tree, but keep the run's folder as their own.
            seen.update(one for one in psutil.process_iter(["cwd"]) if one.info["cwd"] == scratch)
            if asked:
                fifths[(len(asked) - 1) * 5 // PAGES].append(megabytes(tree))
        time.sleep(0.5)
    seconds = time.monotonic() - began
    time.sleep(1)
    output.seek(0)
    summary = json.load(output)

print(f"{len(asked)} pages in {seconds:.0f} s: {summary['status']}, {summary['pages']}")
for number, samples in enumerate(fifths, 1):
    if samples:
        print(f"fifth {number}: {statistics.median(samples):.0f} MB, peak {max(samples):.0f} MB")
print(f"stray processes: {sum(map(is_running, seen))} of {len(seen)} seen")
