"""Set up webhooks, and read the outbox."""

from collections.abc import Iterable
from datetime import UTC, datetime

import regex

from thresher.api import lookup
from thresher.api.alert_advice import advice
from thresher.api.lookup import Folder, SourceName
from thresher.events.webhooks import json_format, settings
from thresher.events.webhooks.delivery import deliver, send_test, subscribe
from thresher.home import Home
from thresher.model.errors import UsageError
from thresher.model.table import Row
from thresher.source.suggestions import choices
from thresher.source.values import NAME
from thresher.store.outbox import consumers
from thresher.store.outbox import webhooks as store
from thresher.store.outbox.webhooks import Webhook


def add_webhook(
    name: str,
    url: str,
    *,
    secret: str | None = None,
    events: str | Iterable[str] = (),
    sources: str | Iterable[str] = (),
    format: str | None = None,
    home: Folder = None,
) -> None:
    """Send the events from now on to `url`. One of that name is replaced, and keeps its backlog.

    `url` and `secret` are sealed before they are stored, or may be written as `${VARIABLE}`.
    """
    if name == settings.DEFAULT:
        raise UsageError(f'"{name}" is the webhook of THRESHER_WEBHOOK_URL. Choose another name.')
    names = tuple(map(lookup.name_of, settings.split_commas(_as_list(sources))))
    if not all(regex.fullmatch(NAME, given) for given in (name, *names)):
        raise UsageError("a name has up to 100 letters, digits, spaces or . _ - Choose another.")
    if secret is not None and not secret.strip():
        raise UsageError("the secret is empty. Give one, or leave out --secret.")
    address = settings.expand_variables(url)
    origin = settings.origin(address)
    settings.signing_key(settings.expand_variables(secret or ""))
    format = settings.checked_format(format, address)
    patterns = settings.checked_events(_as_list(events), format)
    shown = url if settings.is_variable(url) else f"{origin}/…"
    place = Home.find(home)
    with place.open() as database, database.write() as conn:
        sealed = (
            settings.encrypt(url, place.folder),
            secret and settings.encrypt(secret, place.folder),
        )
        store.save(conn, Webhook(name, *sealed, shown, format, patterns, names))


def webhooks(home: Folder = None) -> list[Row]:
    """List each webhook, with how many events wait for it and its last error."""
    place, rows = Home.find(home), []
    hooks = _by_name(place)
    if not hooks:
        return []
    with place.open() as database, database.read() as conn:
        for hook in hooks.values():
            if (state := consumers.find(conn, hook.consumer)) is None:
                continue
            types = settings.stored_types(hook.events)
            rows.append(
                {
                    "name": hook.name,
                    "url": hook.shown_url,
                    "format": hook.format,
                    "signed": hook.secret is not None,
                    "events": list(hook.events),
                    "sources": list(hook.sources),
                    "backlog": consumers.backlog(conn, state.cursor, types, hook.sources).size,
                    "failures": state.failures,
                    "retry_at": datetime.fromtimestamp(state.retry_at, UTC)
                    if state.failures
                    else None,
                    "skipped": state.skipped,
                    "last_error": state.error,
                    "last_error_at": datetime.fromtimestamp(state.error_at, UTC)
                    if state.error_at
                    else None,
                }
            )
    return rows


def remove_webhook(name: str, home: Folder = None) -> None:
    """Remove a webhook and its backlog."""
    place = Home.find(home)
    hook = _find(place, name)
    with place.open() as database, database.write() as conn:
        store.remove(conn, hook)


def try_webhook(name: str, home: Folder = None) -> None:
    """Send a `webhook.test` at once. A ThresherError says why it was not taken."""
    place = Home.find(home)
    send_test(place, _find(place, name))


def deliver_webhooks(seconds: float = 60, home: Folder = None) -> list[str]:
    """Send what waits, even to a receiver that is being left alone. Returns the problems."""
    return deliver(Home.find(home), seconds, advise=advice)


def recent_events(
    source: SourceName | None = None,
    *,
    types: str | Iterable[str] = (),
    limit: int = 20,
    home: Folder = None,
) -> list[Row]:
    """List the newest events in the outbox, oldest first."""
    patterns = settings.split_commas(_as_list(types))
    wanted = settings.stored_types(patterns and settings.checked_events(patterns, "json"))
    names = [] if source is None else [lookup.find_stored(source, home).name]
    found = lookup.query(home, lambda conn: consumers.latest(conn, wanted, names, limit), None)
    return [json_format.payload(event) for event in reversed(found or [])]


def _as_list(given: str | Iterable[str]) -> Iterable[str]:
    return [given] if isinstance(given, str) else given


def _by_name(place: Home) -> dict[str, Webhook]:
    subscribe(place)
    if not place.exists:
        return {}
    with place.open() as database, database.read() as conn:
        return store.by_name(conn)


def _find(place: Home, name: str) -> Webhook:
    hooks = _by_name(place)
    if name not in hooks:
        remedy = choices(name, hooks) if hooks else "Add it: thresher webhooks add NAME --url URL"
        raise UsageError(f'there is no webhook "{name}". {remedy}')
    return hooks[name]
