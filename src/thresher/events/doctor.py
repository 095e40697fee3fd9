"""For `doctor`: whether the outbox's consumers keep up. Nothing is sent to a webhook."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Connection

from thresher.events import clickhouse
from thresher.events.clickhouse import Client, SinkAway
from thresher.events.webhooks import settings
from thresher.model.doctor import Finding, finding_from_error
from thresher.model.errors import UsageError
from thresher.store.database import now
from thresher.store.outbox import consumers, fetch_log, webhooks
from thresher.store.outbox.consumers import Consumer
from thresher.store.outbox.webhooks import Webhook

_LONG_WAIT = 600
_PATIENCE = 5


def of_webhooks(conn: Connection, folder: Path) -> Iterator[Finding]:
    hooks = webhooks.every_one(conn).values()
    findings = [finding for hook in hooks for finding in _of_webhook(conn, hook, folder)]
    yield from findings or [Finding("ok", f"{len(hooks)} set up, and none behind")]
    settings.from_environment()


def _of_webhook(conn: Connection, hook: Webhook, folder: Path) -> Iterator[Finding]:
    try:
        for stored in filter(None, (hook.url, hook.secret)):
            settings.unseal(stored, folder)
    except UsageError as error:
        cause, _, remedy = str(error).partition(". ")
        yield Finding("failed", f"{hook.name}: {cause}", remedy)
    if state := consumers.find(conn, hook.consumer):
        which = (state.cursor, settings.stored_types(hook.events), hook.sources)
        if lag := _lag(conn, state, consumers.waiting_since(conn, *which)):
            detail = f"{hook.name}: {consumers.backlog(conn, *which):,} events {lag}"
            remove = shlex.join(["thresher", "webhooks", "remove", hook.name])
            yield Finding("warning", detail, f"Run thresher webhooks deliver, or else {remove}")


def of_clickhouse() -> Finding:
    """Its being away is only a warning, as it fails no run."""
    if not clickhouse.is_configured():
        return Finding("skipped", f"{clickhouse.VARIABLE} is not set")
    client = Client(clickhouse.configured_address(), _PATIENCE)
    try:
        return Finding("ok", f"{client.address}, version {client.version()}")
    except SinkAway as error:
        return finding_from_error(error, "See its log.", status="warning")


def of_the_sinks_backlog(conn: Connection) -> Iterator[Finding]:
    if (state := consumers.find(conn, fetch_log.SINK)) is None:
        return
    batches, since = fetch_log.backlog(conn, state.cursor)
    remedy = "Run thresher clickhouse sync, or retire the sink: thresher clickhouse remove"
    if lag := _lag(conn, state, since):
        yield Finding("warning", f"{batches:,} batches of rows {lag}", remedy)


def _lag(conn: Connection, state: Consumer, since: float | None) -> str | None:
    waited = now(conn) - since if since else 0
    if not state.failures and waited < _LONG_WAIT:
        return None
    why = f": {state.error}" if state.failures else ""
    return f"have waited for up to {waited / 60:,.0f} minutes{why}"
