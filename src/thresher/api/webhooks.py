"""Set up webhooks, and read the outbox."""

import secrets
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import regex

from thresher.api import lookup
from thresher.api.advising import advice
from thresher.api.lookup import Folder, SourceName
from thresher.events.webhooks import forms, json_format, settings
from thresher.events.webhooks.delivery import deliver, subscribe
from thresher.events.webhooks.messages import moment
from thresher.home import Home
from thresher.model.errors import ThresherError, UsageError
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
    names = tuple(map(lookup.name_of, settings.listed(_several(sources))))
    if not all(regex.fullmatch(NAME, one) for one in (name, *names)):
        raise UsageError("a name has up to 100 letters, digits, spaces or . _ - Choose another.")
    if secret is not None and not secret.strip():
        raise UsageError("the secret is empty. Give one, or leave out --secret.")
    address = settings.expand(url)
    origin = settings.origin(address)
    settings.signing_key(settings.expand(secret or ""))
    format = settings.checked_format(format, address)
    patterns = settings.checked_events(_several(events), format)
    shown = url if settings.is_variable(url) else f"{origin}/…"
    place = Home.find(home)
    with place.open() as database, database.write() as conn:
        sealed = settings.seal(url, place.folder), secret and settings.seal(secret, place.folder)
        store.save(conn, Webhook(name, *sealed, shown, format, patterns, names))


def webhooks(home: Folder = None) -> list[Row]:
    """Each webhook, with how many events wait for it and its last error."""
    place, rows = Home.find(home), []
    hooks = _every_one(place)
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
                    "backlog": consumers.backlog(conn, state.cursor, types, hook.sources),
                    "failures": state.failures,
                    "retry_at": moment(state.retry_at) if state.failures else None,
                    "skipped": state.skipped,
                    "last_error": state.error,
                    "last_error_at": moment(state.error_at) if state.error_at else None,
                }
            )
    return rows


def remove_webhook(name: str, home: Folder = None) -> None:
    """Its backlog goes with it."""
    place = Home.find(home)
    hook = _named(place, name)
    with place.open() as database, database.write() as conn:
        store.remove(conn, hook)


def try_webhook(name: str, home: Folder = None) -> None:
    """Send a `webhook.test` at once. A ThresherError says why it was not taken."""
    from thresher.events.webhooks.client import connected
    from thresher.events.webhooks.turn import TIMEOUT

    place = Home.find(home)
    hook = _named(place, name)
    body = forms.of(hook).notice("webhook.test", f'This is a test of thresher\'s webhook "{name}".')

    def send() -> None:
        with connected(hook, place.folder, TIMEOUT) as receiver:
            if failure := receiver.post(f"msg_{secrets.token_hex(16)}", body):
                raise ThresherError(f'"{name}" did not take the test: {failure.reason}.')

    with ThreadPoolExecutor(1) as apart_from_any_event_loop:
        apart_from_any_event_loop.submit(send).result()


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
    """The newest events in the outbox, oldest first."""
    patterns = settings.listed(_several(types))
    wanted = settings.stored_types(patterns and settings.checked_events(patterns, "json"))
    place, names = Home.find(home), []
    if source is not None:
        with lookup.stored(source, home) as (_, found):
            names = [found.name]
    if not place.exists:
        return []
    with place.open() as database, database.read() as conn:
        return [
            json_format.shown(one) for one in consumers.latest(conn, wanted, names, limit)[::-1]
        ]


def _several(given: str | Iterable[str]) -> Iterable[str]:
    return [given] if isinstance(given, str) else given


def _every_one(place: Home) -> dict[str, Webhook]:
    subscribe(place)
    if not place.exists:
        return {}
    with place.open() as database, database.read() as conn:
        return store.every_one(conn)


def _named(place: Home, name: str) -> Webhook:
    hooks = _every_one(place)
    if name not in hooks:
        remedy = choices(name, hooks) if hooks else "Add it: thresher webhooks add NAME --url URL"
        raise UsageError(f'there is no webhook "{name}". {remedy}')
    return hooks[name]
