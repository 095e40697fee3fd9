"""Check an installation: the checks of `ops.doctor`, and whether webhooks and ClickHouse keep up.

Nothing is sent to a webhook.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection

from thresher.api.lookup import Folder
from thresher.events import clickhouse
from thresher.events.clickhouse import Client
from thresher.events.destination import DeliveryFailed
from thresher.events.webhooks import settings
from thresher.model.doctor import Finding, Findings, finding_from_error
from thresher.model.errors import UsageError, command
from thresher.model.jsontext import storable
from thresher.model.table import Row
from thresher.ops.doctor import CHECKS, Check, run_checks
from thresher.ops.doctor.installation import Installation, Skipped
from thresher.store.database import now
from thresher.store.outbox import consumers, fetch_log, webhooks
from thresher.store.outbox.consumers import Consumer
from thresher.store.outbox.webhooks import Webhook

_LONG_WAIT = 600
_TIMEOUT = 5


def doctor(home: Folder = None) -> list[Row]:
    """Check the installation, changing nothing. A finding is `{check, status, detail, remedy}`."""
    return list(findings(home))


def findings(home: Folder = None) -> Iterator[Row]:
    """Yield each finding of `doctor` as soon as it is known."""
    checks = (*CHECKS, Check("webhooks", _check_webhooks), Check("clickhouse", _check_clickhouse))
    for check, (status, detail, remedy) in run_checks(Installation(home), checks):
        words = {"detail": storable(detail), "remedy": remedy and storable(remedy)}
        yield {"check": check, "status": status, **words}


def _check_webhooks(installation: Installation) -> Findings:
    """Report each webhook that is behind, or whose secrets this machine cannot read."""
    with installation.tables() as conn:
        hooks, folder = webhooks.by_name(conn).values(), installation.folder
        findings = [finding for hook in hooks for finding in _check_webhook(conn, hook, folder)]
    yield from findings or [Finding("ok", f"{len(hooks)} set up, and none behind")]
    settings.from_environment()  # raises if THRESHER_WEBHOOK_… is set wrongly


def _check_webhook(conn: Connection, hook: Webhook, folder: Path) -> Iterator[Finding]:
    try:
        for stored in filter(None, (hook.url, hook.secret)):
            settings.decrypt(stored, folder)
    except UsageError as error:
        cause, _, remedy = str(error).partition(". ")
        yield Finding("failed", f"{hook.name}: {cause}", remedy)
    if state := consumers.find(conn, hook.consumer):
        types = settings.stored_types(hook.events)
        size, since = consumers.backlog(conn, state.cursor, types, hook.sources)
        if lag := _describe_lag(conn, state, since):
            detail = f"{hook.name}: {size:,} events {lag}"
            remove = command("webhooks", "remove", hook.name)
            yield Finding("warning", detail, f"Run thresher webhooks deliver, or else {remove}")


def _check_clickhouse(installation: Installation) -> Findings:
    yield _ask_clickhouse()
    with suppress(Skipped), installation.tables() as conn:
        yield from _check_clickhouse_backlog(conn)


def _ask_clickhouse() -> Finding:
    """Ask ClickHouse for its version. If it is away that is a warning, since no run fails."""
    if not clickhouse.is_configured():
        return Finding("skipped", f"{clickhouse.VARIABLE} is not set")
    client = Client(clickhouse.configured_address(), _TIMEOUT)
    try:
        return Finding("ok", f"{client.address}, version {client.version()}")
    except DeliveryFailed as error:
        return finding_from_error(error, "See its log.", status="warning")


def _check_clickhouse_backlog(conn: Connection) -> Iterator[Finding]:
    """Warn if rows have waited long for ClickHouse, or its last delivery failed."""
    if (state := consumers.find(conn, fetch_log.SINK)) is None:
        return
    batches, since = fetch_log.backlog(conn, state.cursor)
    remedy = "Run thresher clickhouse sync, or retire the sink: thresher clickhouse remove"
    if lag := _describe_lag(conn, state, since):
        yield Finding("warning", f"{batches:,} batches of rows {lag}", remedy)


def _describe_lag(conn: Connection, state: Consumer, since: float | None) -> str | None:
    waited = now(conn) - since if since else 0
    if not state.failures and waited < _LONG_WAIT:
        return None
    why = f": {state.error}" if state.failures else ""
    return f"have waited for up to {waited / 60:,.0f} minutes{why}"
