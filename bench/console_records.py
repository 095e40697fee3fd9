"""A million records in the console: python bench/console_records.py [sqlite] [postgresql]

The rows are written straight into the database. Exits 1 if an answer is wrong.
"""

import json
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import httpx
import psutil
from console import console
from figures import Failed, Figure, print_table, require
from serving import fresh_home
from sqlalchemy import text

import thresher
from thresher.home import Home
from thresher.model.run import Options
from thresher.model.summary import Summary
from thresher.store import runs, sources
from thresher.store.maintenance import restoration
from thresher.store.published import history

from support.postgres import Postgres

ROWS, SAMPLES = 1_000_000, 3
FIELDS = {"sku": "p", "name": "p", "price": {"css": "p", "type": "decimal"}, "note": "p"}
_SEED = f"""
WITH RECURSIVE numbers(n) AS
    (SELECT {ROWS} UNION ALL SELECT n + 1 FROM numbers WHERE n < {2 * ROWS - 1})
INSERT INTO thresher_versions (source_id, table_name, record_id, since, change, key,
    data, url, fetched_at, extraction_id, stale)
SELECT 1, 'shop', {{id}}, 1, 'created', '["S' || n || '"]',
    '{{{{"sku":"S' || n || '","name":"Kettle ' || n || '","price":' || (n * 997 % {ROWS})
    || '.50,"note":"Hammered from copper, with a whistle and a handle of ash."}}}}',
    'http://shop.example/p/' || n, 0, {{id}}, FALSE
FROM numbers
"""
_MIDDLE = "1." + b"1500000".hex()
# An address, and the key that its answer must start with.
CASES = {
    "records": "S1000000",
    f"records?after={_MIDDLE}": "S1500001",
    "records?value=kettle": "S1000000",
    "records?value=1999999": "S1999999",
    "records?field=price&test=is&value=997.5": "S1000001",
    "records?sort=name&descending=true": "S1999999",
    f"records?sort=name&after={_MIDDLE}": "S1500001",
    "records?sort=price": "S1000000",
    "changes": "S1000000",
    "fill": None,
}


def seed(folder: Path) -> None:
    spec = {
        "start": "http://shop.example/",
        "pages": {"all": {"record": {"key": "sku", "fields": FIELDS}}},
    }
    (file := folder / "shop.yaml").write_text(json.dumps(spec))
    (source,) = thresher.add(file)
    with Home.find().open() as database, database.write() as conn:
        run = runs.create(conn, sources.lock(conn, "shop"), source.revision, Options(), None)
        publication = history.begin(conn, run.source_id, run.id, source.tables.values())
        id = "CAST(n AS BLOB)" if database.is_sqlite else "CAST(CAST(n AS text) AS bytea)"
        conn.execute(text(_SEED.format(id=id).replace(":", r"\:")))
        history.make_visible(conn, run.source_id, publication)
        runs.end(conn, run.id, Summary("shop", run.id, "ok", True, tables={"shop": ROWS}))
        restoration.analyze(conn)


def measure(client: httpx.Client) -> Iterator[Figure]:
    for address, first in CASES.items():
        answers = [client.get(f"/api/sources/shop/{address}") for _ in range(SAMPLES)]
        found = answers[-1].json()
        is_right = found["items"][0]["key"] == first if first else found[0]["records"] == ROWS
        require(is_right, f"{address} gave {str(found)[:200]}")
        yield Figure(
            address, statistics.median(a.elapsed.total_seconds() for a in answers) * 1000, "ms"
        )
    (server,) = (one for one in psutil.Process().children() if "serve" in one.cmdline())
    before = most = server.memory_info().rss
    started, lines = time.perf_counter(), 0
    with client.stream("GET", "/api/sources/shop/download") as answer:
        for chunk in answer.iter_bytes():
            lines, most = lines + chunk.count(b"\n"), max(most, server.memory_info().rss)
    require(lines == ROWS + 1, f"the download has {lines:,} lines")
    yield Figure("download, as CSV", time.perf_counter() - started, "s")
    yield Figure("the server's memory before it", before / 1e6, "MB")
    yield Figure("and at most during it", most / 1e6, "MB")


def main(names: list[str]) -> None:
    if set(names) - {"sqlite", "postgresql"}:
        sys.exit(__doc__)
    for name in names:
        with ExitStack() as stack:
            postgres = stack.enter_context(Postgres()) if name == "postgresql" else None
            seed(stack.enter_context(fresh_home(postgres)))
            figures = list(measure(stack.enter_context(console())))
        print_table(f"{name}: the median of {SAMPLES} requests", figures)


if __name__ == "__main__":
    try:
        main(sys.argv[1:] or ["sqlite", "postgresql"])
    except Failed as error:
        sys.exit(str(error))
