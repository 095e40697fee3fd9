"""The peak memory of a run's largest process, for a long sitemap and a large download."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from folder_server import serve

SITEMAP = """
sitemaps: ORIGIN/sitemap.xml
fetch: {rate: unlimited, concurrency: 8}
pages: {page: {record: {key: url, fields: {url: {page: url}, changed: {entry: lastmod}}}}}
"""
DOWNLOAD = """
start: ORIGIN/page.html
fetch: {rate: unlimited}
pages: {page: {record: {key: file, fields: {file: {css: a, type: file}}}}}
"""


def measure(name: str, source: str, folder: Path) -> None:
    (folder / f"{name}.yaml").write_text(source)
    command = [sys.executable, "-m", "thresher", "run", f"{name}.yaml", "--json"]
    process = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    )
    *_, usage = os.wait4(process.pid, 0)  # the greatest of the command and its workers
    summary = json.loads(process.communicate()[0])
    print(f"{name}: {usage.ru_maxrss / 1024:.0f} MB, {summary['status']}, {summary['tables']}")


with tempfile.TemporaryDirectory() as scratch, serve(Path(scratch)) as (origin, _):
    folder = Path(scratch)
    (folder / "page.html").write_text('<a href="large.bin">A file</a>')
    with (folder / "large.bin").open("wb") as file:
        file.truncate(2**30)
    entry = "<url><loc>{}/page.html?product={}</loc><lastmod>2026-01-01</lastmod></url>"
    entries = "".join(entry.format(origin, number) for number in range(50_000))
    (folder / "sitemap.xml").write_text(f"<urlset>{entries}</urlset>")
    measure("download", DOWNLOAD.replace("ORIGIN", origin), folder)
    measure("sitemap", SITEMAP.replace("ORIGIN", origin), folder)
