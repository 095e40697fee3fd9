"""The console's lists over a million jobs: python bench/console.py [sqlite] [postgresql]

Each answer of the API is first checked against plain SQL. Exits 1 if one is wrong.
"""

import math
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import httpx
import made_up_jobs
from figures import Failed, Figure, print_table, require
from serving import fresh_home
from sqlalchemy import text

from thresher.api import keys
from thresher.home import Home

from support import servers
from support.postgres import Postgres
from support.project import wait_until

SAMPLES, TARGET_MS = 20, 200
GIANT, GIANT_RUN, INPUTS, INPUTS_RUN = 60_001, 301, 520_001, 602  # first jobs, and runs

# An address, and for a list of jobs or flows what its rows must meet.
_RUNS = "SELECT r.id FROM thresher_runs r JOIN thresher_sources s ON s.id = source_id"
_OF = f"run_id IN ({_RUNS} WHERE name = '{{}}')".format
_FIRST = "flow_id IS NULL AND "
_WITH_DEAD = "id IN (SELECT flow_id FROM thresher_jobs WHERE state = 'dead' AND flow_id > 0)"
_IS_OVER = f"NOT {_OF('live')}"
CASES = {
    "jobs": "TRUE",
    "jobs?after=30000": "id < 30000",
    "jobs?period=7d": "TRUE",
    **{
        f"jobs?state={state}": f"state = '{state}'"
        for state in ("pending", "running", "success", "failed", "dead")
    },
    "jobs?state=dead&after=100000": "state = 'dead' AND id < 100000",
    "jobs?kind=download": "kind = 'download'",
    "jobs?kind=scrape": "FALSE",
    "jobs?outcome=gone": "outcome = 'gone'",
    "jobs?outcome=disallowed": "FALSE",
    "jobs?source=giant": _OF("giant"),
    "jobs?source=shop-7": _OF("shop-7"),
    "jobs?source=nobody": "FALSE",
    "jobs?run=5": "run_id = 5",
    f"jobs?run={GIANT_RUN}&state=dead": f"run_id = {GIANT_RUN} AND state = 'dead'",
    f"jobs?flow={GIANT}": f"run_id = {GIANT_RUN}",
    f"jobs?flow={INPUTS}": f"id = {INPUTS} OR flow_id = {INPUTS}",
    "jobs?host=giant.example": "host LIKE 'giant.%'",
    "jobs?host=site-7.example": "host LIKE 'site-7.%'",
    "jobs?host=nowhere.example": "FALSE",
    "jobs?url=product": "TRUE",
    "jobs?url=product-77777.": "id = 77777",
    "jobs?url=nothing": "FALSE",
    "jobs/123456": None,
    "flows": _FIRST + "TRUE",
    "flows?after=100000": _FIRST + "id < 100000",
    "flows?outcome=ok": f"{_FIRST} state <> 'dead' AND NOT {_WITH_DEAD} AND {_IS_OVER}",
    "flows?outcome=running": _FIRST + _OF("live"),
    "flows?outcome=partial": f"{_FIRST} state <> 'dead' AND {_WITH_DEAD} AND {_IS_OVER}",
    "flows?outcome=stopped": "FALSE",
    "flows?source=giant": _FIRST + _OF("giant"),
    f"flows?run={INPUTS_RUN}&url=nothing": "FALSE",
    f"flows/{GIANT}": None,
    f"flows/{GIANT}?at={GIANT + 5}&after=300000": None,
    f"flows/{INPUTS}": None,
    "schedules": None,
    "hosts": None,
    "hosts?state=deferred": None,
    "hosts?name=site-19&after=site-195": None,
    "workers": None,
}


@contextmanager
def console() -> Iterator[httpx.Client]:
    """With no scheduler, as the sources are made up."""
    with Home.find().open() as database:
        key = keys.create(database, f"bench-{time.time_ns()}", read_only=True)[1]
    port = servers.free_port()
    command = [sys.executable, "-m", "thresher", "serve", "--port", str(port), "--no-scheduler"]
    options = {"headers": {"Authorization": f"Bearer {key}"}, "trust_env": False, "timeout": 60}

    def is_up() -> bool:
        require(server.poll() is None, "the console did not start")
        with suppress(httpx.TransportError):
            return client.get("/healthz").is_success
        return False

    with (
        subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", **options) as client,
    ):
        try:
            wait_until(is_up, pause=0.1)
            yield client
        finally:
            server.terminate()


def check(client: httpx.Client, address: str, condition: str) -> int:
    """How many requests it takes to fill a page, or to reach the oldest job."""
    query = f"SELECT id FROM thresher_jobs WHERE {condition} ORDER BY id DESC LIMIT 50"
    with Home.find().open() as database, database.read() as conn:
        expected = list(conn.scalars(text(query)))
    url, ids, requests = httpx.URL(f"/api/admin/{address}"), [], 0
    while url and len(ids) < 50:
        answer, requests = client.get(url).json(), requests + 1
        ids += [one["id"] for one in answer["items"]]
        url = answer["next"] and url.copy_set_param("after", answer["next"])
    require(ids[:50] == expected, f"{address} gave {ids[:3]}…, and not {expected[:3]}…")
    return requests


def p95(client: httpx.Client, path: str) -> float:
    times = []
    for _ in range(SAMPLES):
        started = time.perf_counter()
        response = client.get(path)
        times.append((time.perf_counter() - started) * 1000)
        require(response.status_code == 200, f"{path} gave {response.status_code}")
    return sorted(times)[math.ceil(0.95 * SAMPLES) - 1]


def measure(cases: dict[str, str | None]) -> Iterator[Figure]:
    with console() as client:
        for address, condition in cases.items():
            requests = check(client, address, condition) if condition else 1
            note = f" (the first of {requests} steps)" if requests > 1 else ""
            for path in (f"/api/admin/{address}", f"/{address}"):
                yield Figure(path + note, p95(client, path), "ms", under=TARGET_MS)
        for path in ("/api/admin/jobs/counts", "/api/admin/jobs/throughput"):
            yield Figure(path, p95(client, path), "ms", under=TARGET_MS)


def main(names: list[str]) -> None:
    if set(names) - {"sqlite", "postgresql"}:
        sys.exit(__doc__)
    for name in names:
        with ExitStack() as stack:
            postgres = stack.enter_context(Postgres()) if name == "postgresql" else None
            made_up_jobs.seed(stack.enter_context(fresh_home(postgres)))
            figures = list(measure(CASES))
        slowest = Figure("The slowest", max(one.value for one in figures), "ms", under=TARGET_MS)
        print_table(f"{name}: p95 of {SAMPLES} requests", [*figures, slowest])


if __name__ == "__main__":
    try:
        main(sys.argv[1:] or ["sqlite", "postgresql"])
    except Failed as error:
        sys.exit(str(error))
