"""Check for stuck work: runs, queued runs, and the workers that should do them."""

from collections.abc import Iterator
from typing import get_args

from sqlalchemy import Connection

from thresher.model.doctor import Finding, Findings, Status, finding_from_error
from thresher.model.errors import command
from thresher.model.job import JobKind
from thresher.model.run import FLEET
from thresher.ops.doctor import queries
from thresher.ops.doctor.installation import Installation, list_some
from thresher.ops.doctor.queries import OpenRun
from thresher.settings import settings
from thresher.store import leases, sources
from thresher.store.database import now
from thresher.store.runtime import nodes, tasks
from thresher.store.runtime.nodes import Node

_STALLED, _IGNORED, _LONG_QUEUED = 900, 60, 3600
_START_ONE = "Start one: thresher scheduler, or thresher worker"


def check_runs(installation: Installation) -> Findings:
    """Report each run that is held, interrupted, orphaned or making no progress."""
    with installation.tables() as conn:
        at, open_runs, findings = now(conn), queries.open_runs(conn), []
        for run in open_runs:
            yield None
            if finding := _check_run(conn, run, at):
                findings.append(finding)
    yield from findings or [Finding("ok", f"{len(open_runs)} running, and none stuck or held")]


def _check_run(conn: Connection, run: OpenRun, at: float) -> Finding | None:
    name = f"run {run.id} of {run.source}"
    resume = f"Resume it: {command('run', run.source)}"
    if run.held:
        decide = f"then {command('publish', run.id)} or {command('discard', run.id)}"
        return Finding(
            "warning", f"{name} is held", f"See {command('status', run.source)}, {decide}"
        )
    if run.owner is None:
        return Finding("warning", f"{name} was interrupted", resume)
    if not leases.is_live(run.owner, run.lease_until, at):
        remedy = f"Start a worker, or end it: {command('cancel', run.source)}"
        detail = f"{name} is stuck: what ran it is dead or frozen"
        return Finding("failed", detail, remedy if run.owner.startswith(FLEET) else resume)
    since = at - _STALLED
    if run.started_at > since or queries.has_worked_since(conn, run.id, since):
        return None
    if queries.waits_for_hosts(conn, run.id, at):
        return None
    remedy = f"See {command('status', run.source)}. To stop it: {command('cancel', run.source)}"
    return Finding("warning", f"{name} has made no progress for 15 minutes", remedy)


def check_queue(installation: Installation) -> Findings:
    """Report queued runs that cannot start, or that nothing is alive to take."""
    with installation.tables() as conn:
        at, is_served = now(conn), nodes.is_queue_served(conn)
        waiting, plans = tasks.ready(conn, at), queries.schedule_states(conn)
        waiting += [] if is_served else _running(conn)
    findings = [
        Finding(
            "failed",
            f"the queued run of {plan.source} cannot start, or keeps dying: {plan.error}",
            f"Mend that, or: {command('pause', plan.source)}",
        )
        for plan in plans
        if plan.failures and plan.error
    ]
    # A worker that cannot run a source says why, and leaves the request to others.
    refusals = {plan.source: plan.error for plan in plans if plan.error and not plan.failures}
    for task in waiting if is_served else ():
        if why := refusals.get(name := task.source):
            about, remedy = f"the queued run of {name} is refused", "Mend that on the workers."
            findings.append(
                finding_from_error(why, remedy, about=about, status=_severity(at - task.asked_at))
            )
    waiting = [task for task in waiting if not is_served or task.source not in refusals]
    waited = max((at - task.asked_at for task in waiting), default=0)
    who = list_some([task.source for task in waiting])
    overdue = [plan.source for plan in plans if (plan.next_at or at) < at - _LONG_QUEUED]
    if waiting and not is_served:
        detail = f"no scheduler or worker is alive to take the queued runs of {who}"
        findings.append(Finding(_severity(waited), detail, _START_ONE))
    elif waited > _LONG_QUEUED:
        detail = f"queued runs have waited for up to {waited / 60:,.0f} minutes: {who}"
        findings.append(Finding("warning", detail, "Start more workers, or raise --concurrency."))
    if overdue and not is_served:
        detail = f"no scheduler or worker is alive, and these are overdue: {list_some(overdue)}"
        findings.append(Finding("warning", detail, _START_ONE))
    yield from findings or [Finding("ok", f"{len(waiting)} waiting")]


def _running(conn: Connection) -> list[tasks.Task]:
    return [task for task in tasks.unended(conn, tasks.RUN_KINDS) if task.state == "running"]


def _severity(seconds: float) -> Status:
    return "failed" if seconds > _IGNORED else "warning"


def check_workers(installation: Installation) -> Findings:
    """Report dead workers, work that no live one takes, and what the machines fail to share."""
    with installation.tables() as conn:
        at, known = now(conn), nodes.recent(conn, "worker")
        added = {source.name for source in sources.all_defined(conn) if source.added}
    alive = [node for node in known if node.is_alive(at)]
    findings = []
    if dead := [leases.machine_and_pid(node.owner)[0] for node in known if node not in alive]:
        detail = f"workers died or froze in the last hour, on {list_some(dead)}"
        findings.append(Finding("warning", detail, "See their logs, and start them again."))
    if alive:
        parsed = [
            source.name
            for source in installation.sources
            if source.parsers and source.name in added
        ]
        findings += [
            *_check_capabilities(alive, parsed),
            *_check_shared_storage(alive, installation),
        ]
    yield from findings or [Finding("ok", f"{len(alive)} alive")]


def _check_capabilities(alive: list[Node], parsed: list[str]) -> Iterator[Finding]:
    taken = {kind for node in alive for kind in node.kinds.split(",")}
    if kinds := ",".join(kind for kind in get_args(JobKind) if kind not in taken):
        remedy = f"Start one: {command('worker', '--kinds', kinds)}"
        yield Finding("warning", f"no live worker takes jobs of the kinds {kinds}", remedy)
    if parsed and not any(node.allows_parsers for node in alive):
        detail = f"no live worker may run the stored parser of {list_some(parsed)}"
        remedy = "If you trust that code, start one: thresher worker --allow-parsers"
        yield Finding("failed", detail, remedy)


def _check_shared_storage(alive: list[Node], installation: Installation) -> Iterator[Finding]:
    """Warn if several machines have no bucket or key. They may share THRESHER_HOME instead."""
    if (machines := len({node.owner.split()[0] for node in alive})) == 1:
        return
    where, remedy = f"workers are on {machines} machines", "or give them one shared THRESHER_HOME."
    if installation.home.s3 is None:
        detail = f"{where} with no bucket, so none can read what another archives"
        yield Finding("warning", detail, f"Set THRESHER_S3_BUCKET on each, {remedy}")
    if not settings.secret_key:
        detail = f"{where} with no THRESHER_SECRET_KEY, so none can open what another seals"
        yield Finding("warning", detail, f"Set the same THRESHER_SECRET_KEY on each, {remedy}")
