"""The Prometheus metrics: those of the fleet, of a service's loop, and of its machine."""

import shutil
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import fields
from itertools import accumulate, islice, product
from pathlib import Path

from prometheus_client import ProcessCollector
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from sqlalchemy import Connection

from thresher.fetch.levels.base import LevelOff
from thresher.fetch.source_levels import level_class
from thresher.model.summary import RecordCounts
from thresher.ops.monitoring import memory, queries
from thresher.ops.monitoring.queries import BySource, Figures
from thresher.runtime.status import ServiceStatus
from thresher.settings import settings
from thresher.source.levels import level_names
from thresher.store.database import now
from thresher.store.outbox import counters
from thresher.store.queue import budgets
from thresher.store.queue.proxy_health import ProxyHealth, list_proxies
from thresher.store.runtime import nodes, tasks

Values = float | Mapping[tuple[str, ...], float]  # one figure, or one for each set of labels

_MOST_CONSUMERS = 100
_MOST_PROXIES = 1000
_STATUSES = ("ok", "partial", "failed", "aborted")
_RESULTS = tuple(field.name for field in fields(RecordCounts))


def gauge(name: str, help: str, values: Values, *labels: str) -> Metric:
    """Make the gauge `thresher_NAME`."""
    return _filled(GaugeMetricFamily(f"thresher_{name}", help, labels=labels), values)


def counter(name: str, help: str, values: Values, *labels: str) -> Metric:
    """Make the counter `thresher_NAME_total`."""
    return _filled(CounterMetricFamily(f"thresher_{name}", help, labels=labels), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Values) -> Metric:
    for labels, value in sorted(values.items()) if isinstance(values, Mapping) else [((), values)]:
        family.add_metric(labels, value)
    return family


def fleet_metrics(conn: Connection, most_sources: int) -> list[Metric]:
    """Return the metrics that come from the database, and so are the same from every process."""
    at, by_source = now(conn), BySource(conn, most_sources)
    health = by_source.health()
    names = {source for source, _ in health}
    return [
        gauge("sources", "Sources, by health or as paused.", health, "source", "health"),
        *_totals(by_source.totals(), names),
        counter("events", "Events put in the outbox.", queries.events_by_type(conn), "type"),
        *_work(by_source, names, at),
        *_scheduling(conn, at),
        *_budgets(conn, at),
        *_proxies(conn),
        *_backlogs(conn, at),
    ]


def _from_zero(found: Figures, *labels: Iterable[str]) -> dict[tuple[str, ...], int]:
    """Add a zero for each missing series. Prometheus sees no increase in one that begins at 1."""
    return dict.fromkeys(product(*labels), 0) | found


def _totals(totals: dict[str, Figures], names: set[str]) -> Iterator[Metric]:
    fetches, jobs = totals[counters.FETCHES], totals[counters.JOBS]
    yield counter("fetches", "Attempts at a page or file.", fetches, "source", "level", "outcome")
    yield _durations(totals[counters.DURATIONS], totals[counters.MICROSECONDS])
    yield counter("credits", "Credits that runs paid.", totals[counters.CREDITS], "source", "level")
    yield counter("jobs", "Jobs that ended.", jobs, "source", "kind", "result")
    records = _from_zero(totals[counters.RECORDS], names, _RESULTS)
    yield counter(
        "records", "Records that runs published or rejected.", records, "source", "result"
    )
    runs = _from_zero(totals[counters.RUNS], names, _STATUSES)
    yield counter("runs", "Runs that ended.", runs, "source", "status")


def _durations(counts: Figures, microseconds: Figures) -> Metric:
    family = HistogramMetricFamily(
        "thresher_fetch_duration_seconds", "The time of each attempt.", labels=("source", "level")
    )
    for labels in sorted({key[:2] for key in counts}):
        within = accumulate(counts[*labels, bound] for bound in counters.BOUNDS)
        buckets = list(zip(counters.BOUNDS, within, strict=True))
        family.add_metric(labels, buckets, microseconds[labels] / 1e6)
    return family


def _work(by_source: BySource, names: set[str], at: float) -> Iterator[Metric]:
    waiting, running = by_source.jobs(at)
    for name, help, found in (
        ("queue_depth", "Jobs that wait, in the runs under way.", waiting),
        ("running_jobs", "Jobs being worked on, as last committed.", running),
        ("queued_runs", "Runs that are asked for and have not begun.", by_source.queued_runs()),
        ("running_runs", "Runs that a live process has.", by_source.running_runs(at)),
        ("held_runs", "Runs that wait for publish or discard.", by_source.held_runs()),
    ):
        yield gauge(name, help, _from_zero(found, names), "source")


def _scheduling(conn: Connection, at: float) -> Iterator[Metric]:
    known = nodes.recent(conn, "worker")
    states: Figures = Counter(("alive" if node.is_alive(at) else "dead",) for node in known)
    help = "Workers that are alive, or died in the last hour."
    yield gauge("workers", help, _from_zero(states, ("alive", "dead")), "state")
    yield gauge("schedulers", "Schedulers that are alive.", len(nodes.alive(conn, "scheduler")))
    late = _since(queries.earliest_firing(conn), at)
    yield gauge("schedule_overdue_seconds", "How long a due schedule has gone unseen.", late)
    asked_at = min((task.asked_at for task in tasks.ready(conn, at)), default=None)
    help = "The wait of the oldest queued run that could start."
    yield gauge("queue_wait_seconds", help, _since(asked_at, at))


def _budgets(conn: Connection, at: float) -> Iterator[Metric]:
    limits: Figures = Counter()
    for name, provider in budgets.provider_states(conn).items():
        with suppress(LevelOff):
            if name in level_names():  # its package may be installed on other machines only
                by_default = level_class(name).daily_budget or 0
                limits[name,] = provider.cap(by_default, settings.daily_budget(name))
    spent: Figures = Counter(dict.fromkeys(limits, 0))
    for share in budgets.daily_spending(conn, int(at // budgets.DAY)):
        spent[share.provider,] += share.credits
    yield gauge("budget_spent_credits", "Spent or reserved today, in UTC.", spent, "provider")
    yield gauge("budget_limit_credits", "The daily budget.", limits, "provider")


def _proxies(conn: Connection) -> Iterator[Metric]:
    found: dict[tuple[str, ...], ProxyHealth] = {
        (one.source, one.proxy): one for one in list_proxies(conn)[:_MOST_PROXIES]
    }
    labels = ("source", "proxy")
    up = {key: one.state not in ("dead", "blocked") for key, one in found.items()}
    yield gauge("proxy_up", "0 from its last rest until it works again.", up, *labels)
    resting = {key: one.resting_until is not None for key, one in found.items()}
    yield gauge("proxy_resting", "1 while it rests, from any host.", resting, *labels)
    requests = {key: one.requests for key, one in found.items()}
    yield counter("proxy_requests", "Attempts through it.", requests, *labels)
    failures = {key: one.failures for key, one in found.items()}
    yield counter("proxy_failures", "Attempts that failed by its fault.", failures, *labels)


def _backlogs(conn: Connection, at: float) -> Iterator[Metric]:
    count, size = queries.awaiting_upload(conn)
    yield gauge("upload_backlog_segments", "Segments that wait to be uploaded.", count)
    yield gauge("upload_backlog_bytes", "The size of those segments.", size)
    behind = list(islice(queries.backlogs(conn), _MOST_CONSUMERS))
    events: Figures = Counter({(backlog.consumer,): backlog.events for backlog in behind})
    yield gauge("consumer_backlog_events", "Events that it has not passed.", events, "consumer")
    lags: dict[tuple[str, ...], float] = {
        (backlog.consumer,): _since(backlog.oldest_at, at) for backlog in behind
    }
    yield gauge("consumer_lag_seconds", "The age of the first of those events.", lags, "consumer")


def _since(then: float | None, at: float) -> float:
    return 0 if then is None else round(max(at - then, 0), 3)


def service_metrics(status: ServiceStatus) -> Iterator[Metric]:
    """Yield the metrics of a scheduler's or worker's own loop."""
    yield gauge("role", "What this process is.", {(status.role,): 1}, "role")
    yield gauge("loop_age_seconds", "Time since its loop last came round.", loop_age(status))
    yield counter("scheduler_ticks", "Times that it has looked at the schedules.", status.ticks)
    yield gauge("shifts", "Its processes that work on a run.", status.assignments)
    yield gauge("draining", "1 while it is stopping.", status.draining)
    yield gauge("bucket_away", "1 while its uploads fail.", status.bucket_error is not None)
    yield gauge("spool_bytes", "What its spool holds.", status.spool_bytes)
    yield gauge("spool_limit_bytes", "The most that its spool may hold.", status.spool_limit)


def loop_age(status: ServiceStatus) -> float:
    """Return the seconds since the service's loop last came round."""
    return round(time.monotonic() - status.stepped_at, 3)


def machine_metrics(home: Path) -> Iterator[Metric]:
    """Yield the metrics of the disk, the memory and this process."""
    with suppress(OSError):
        disk = shutil.disk_usage(next(path for path in (home, *home.parents) if path.exists()))
        yield gauge("disk_free_bytes", "Free on the home's disk.", disk.free)
        # What is kept back for root is of no use to it.
        yield gauge("disk_size_bytes", "Used and free on the home's disk.", disk.used + disk.free)
    fullest = memory.fullest()
    yield gauge("memory_used_bytes", "Used by its cgroup or machine.", fullest.used)
    yield gauge("memory_limit_bytes", "The limit of that cgroup or machine.", fullest.limit)
    help = "Resident in this process and its descendants."
    yield gauge("process_tree_memory_bytes", help, memory.process_tree_bytes())
    yield from ProcessCollector(registry=None).collect()
