"""The fleet on PostgreSQL and MinIO: python bench/fleet.py [faults] [start] [cost]"""

import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import suppress
from itertools import pairwise

import psutil
import psycopg
from serving import fleet_servers, fresh_home, the_shop

import thresher
from thresher.api import scheduling

from support.fleet import Fleet
from support.project import wait_until
from support.site import Site

RATE = 8
# Under a name of its own a worker is another machine, so only its lease says that it died.
APART = ["unshare", "--uts", "sh", "-c", 'hostname "worker-$$" && exec "$@"', "sh"]


def sql(query):
    with psycopg.connect(os.environ["THRESHER_DATABASE_URL"], autocommit=True) as conn:
        return conn.execute(query).fetchall()


def add_shop(folder, seeds, rate, name="shop"):
    from thresher_shop import SOURCE

    text = SOURCE.format(seeds=json.dumps(seeds)).replace("unlimited", rate)
    (file := folder / f"{name}.yaml").write_text(text.replace("name: shop", f"name: {name}"))
    scheduling.add(file)
    file.unlink()


def start_workers(folder, count):
    can_part = shutil.which("unshare") and not subprocess.run([*APART, "true"]).returncode
    prefix = APART if can_part else ()
    fleet = Fleet(
        folder, lambda command, **options: subprocess.Popen([*prefix, *command], **options)
    )
    fleet.start(count=count, THRESHER_HOME=".thresher")
    return fleet


def requests_in(shop):
    by_host = defaultdict(list)
    for line in (shop / "access.log").read_text().splitlines():
        by_host[line.split()[0]].append(float(line.split()[1]))
    return by_host


def put_first(server):
    """A server that waits for a core logs a request late, and so too close to the next."""
    with suppress(PermissionError):
        for process in server.children():
            os.sched_setscheduler(process.pid, os.SCHED_FIFO, os.sched_param(1))


def exported(folder):
    thresher.export("shop", folder / "rows.jsonl")
    rows = map(json.loads, (folder / "rows.jsonl").read_text().splitlines())
    return sorted(rows, key=lambda row: row["sku"])


def hosts_of(worker):
    held = sql(f"SELECT name FROM thresher_hosts WHERE owner LIKE '% {worker.process.pid} %'")
    return [name.partition(":")[0] for (name,) in held]


def faults(postgres, minio):
    """One worker is killed and its disk lost, one is frozen, and each server is restarted."""
    with the_shop() as shop, fresh_home(postgres, minio) as folder:

        def after(requests):
            wait_until(lambda: sum(map(len, requests_in(shop).values())) >= requests, 300, 0.2)

        def seconds_to_pass_on(worker, number):
            hosts, at = hosts_of(worker), time.time()
            worker.signal(number)
            wait_until(lambda: all(requests_in(shop)[h][-1] > at + 1 for h in hosts), 60, 0.2)
            resumed = (next(t for t in requests_in(shop)[h] if t > at + 1) for h in hosts)
            return f"its {len(hosts)} hosts passed on within {max(resumed) - at:.1f} s"

        put_first(psutil.Process(int((shop / "nginx.pid").read_text())))
        add_shop(folder, (shop / "seeds.txt").read_text().split(), f"{RATE}/s")
        fleet = start_workers(folder, 4)
        try:
            killed, frozen = fleet.workers[:2]
            thresher.enqueue("shop")
            after(500)
            print("Killed:", seconds_to_pass_on(killed, signal.SIGKILL))
            shutil.rmtree(killed.home)
            print("Frozen:", seconds_to_pass_on(frozen, signal.SIGSTOP))
            frozen.signal(signal.SIGCONT)
            for server, requests in ((postgres, 3200), (minio, 4200)):
                after(requests)
                server.stop()
                time.sleep(20)
                server.start()
            summary = fleet.wait_for_the_end(seconds=300)
            for worker in fleet.workers[1:]:
                worker.stop()
            print(frozen.log)
        finally:
            fleet.close()
        rows, sent = exported(folder), requests_in(shop)
        expected = list(map(json.loads, (shop / "expected.jsonl").read_text().splitlines()))
        gap = min(b - a for times in sent.values() for a, b in pairwise(times))
        second = min(b - a for ts in sent.values() for a, b in zip(ts, ts[RATE:], strict=False))
        print(f"Run {summary.run} ended {summary.status}, with {summary.dead_letters} dead letters")
        print(f"{len(rows):,} records, exactly those expected: {rows == expected}")
        print(f"{sum(map(len, sent.values())):,} requests at {RATE}/s for each host")
        print(f"Shortest gap {gap * 1000:.0f} ms; shortest {RATE} gaps in a row {second:.3f} s")
        for host, times in sent.items():
            for a, b, c in zip(times, times[1:], times[2:], strict=False):
                if c - b < 1 / RATE - 0.002:
                    print(f"  {host} at {c:.3f}: {c - b:.3f} s, after {b - a:.3f} s")
        command = [sys.executable, "-m", "thresher"]
        subprocess.run([*command, "archive", "verify"], check=True)
        subprocess.run([*command, "backup", folder / "backup"], check=True)
        with fresh_home(postgres, minio) as other:
            subprocess.run([*command, "restore", folder / "backup"], check=True)
            print(f"A restored backup exports the same rows: {(same := exported(other) == rows)}")
        return rows == expected and same and second > 0.998


def start(postgres, minio):
    """From the return of `enqueue` to the first request that the site sees."""
    site, delays = Site(), []
    site["*"] = "<p>page</p>"
    with fresh_home(postgres, minio) as folder:
        names = [f"source-{number}" for number in range(21)]
        for name in names:
            spec = {
                "start": f"{site.url}/{name}",
                "fetch": {"rate": "unlimited"},
                "pages": {"p": {}},
            }
            (folder / f"{name}.yaml").write_text(json.dumps(spec))
            scheduling.add(folder / f"{name}.yaml")
        fleet = start_workers(folder, 1)
        try:
            time.sleep(15)  # a new worker first does the chores that have never been done
            for name in names:
                site.seen.clear()
                thresher.enqueue(name)
                asked_at = time.monotonic()
                wait_until(lambda: site.seen)
                delays.append((site.seen[0].at - asked_at) * 1000)
                fleet.wait_for_the_end(name)
                time.sleep(0.7)
        finally:
            fleet.close()
    first, *rest = delays
    print(f"A new worker's first run starts after {first:.0f} ms")
    print(
        f"The next {len(rest)}: median {statistics.median(rest):.0f} ms, at most {max(rest):.0f} ms"
    )
    return max(delays) < 200


def usage(postgres):
    server = psutil.Process(postgres.process.pid)
    [counts] = sql(
        "SELECT pg_current_wal_lsn() - '0/0', pg_database_size(current_database()),"
        " pg_snapshot_xmax(pg_current_snapshot())::text::bigint, count(*) FROM thresher_captures"
    )
    cpu = sum(sum(one.cpu_times()[:4]) for one in (server, *server.children()))
    return [cpu, *map(float, counts)]


def print_cost(title, before, after):
    cpu, wal, size, writes, pages = (b - a for a, b in zip(before, after, strict=True))
    print(
        f"{title}, for each of {pages:,.0f} pages: {cpu / pages * 1000:.2f} ms of CPU, "
        f"{writes / pages:.2f} commits, {wal / pages / 1000:.1f} KB of WAL, "
        f"{size / pages / 1000:.1f} KB stored"
    )


def cost(postgres, minio):
    """What PostgreSQL spends on a page: in one fast run, and in many that are paced."""
    with the_shop() as shop, fresh_home(postgres, minio) as folder:
        add_shop(folder, (shop / "seeds.txt").read_text().split(), "unlimited")
        fleet = start_workers(folder, 1)
        try:
            time.sleep(15)
            for title in ("A first run, flat out", "A second, all 304s"):
                before = usage(postgres)
                fleet.run()
                print_cost(title, before, usage(postgres))
        finally:
            fleet.close()
    with the_shop(hosts=50) as shop, fresh_home(postgres, minio) as folder:
        for number, seed in enumerate(seeds := (shop / "seeds.txt").read_text().split()):
            add_shop(folder, [seed], "1/s", f"shop-{number}")
        fleet = start_workers(folder, 1)
        try:
            for number in range(len(seeds)):
                thresher.enqueue(f"shop-{number}")
            time.sleep(20)
            before = usage(postgres)
            time.sleep(30)
            print_cost(f"{len(seeds)} runs at 1/s, over 30 s", before, usage(postgres))
            [(count,)] = sql("SELECT count(*) FROM pg_stat_activity WHERE application_name ~ 'thr'")
            print(f"Their worker holds {count} connections")
        finally:
            fleet.close()
    return True


if __name__ == "__main__":
    parts = {part.__name__: part for part in (faults, start, cost)}
    with fleet_servers() as running:
        passed = [parts[name](*running) for name in sys.argv[1:] or parts]
    sys.exit(not all(passed))
