"""Webhooks as they are stored. Each is also a consumer of the outbox."""

from typing import NamedTuple

from sqlalchemy import Connection, delete, select

from thresher.store.database import insert_or_replace
from thresher.store.outbox import consumers
from thresher.store.schema.outbox_tables import webhooks

_SEPARATOR = ","  # no type of event and no name of a source has one


class Webhook(NamedTuple):
    """A webhook's address, and the events that it wants."""

    name: str
    url: str  # sealed or a ${VARIABLE}, like `secret`
    secret: str | None
    shown_url: str
    format: str
    events: tuple[str, ...]
    sources: tuple[str, ...]  # none stands for all

    @property
    def consumer(self) -> str:
        """Its name as a consumer of the outbox."""
        return f"webhook {self.name}"


def by_name(conn: Connection) -> dict[str, Webhook]:
    """Return all webhooks, by name."""
    rows = conn.execute(select(webhooks).order_by(webhooks.c.name))
    return {
        row.name: Webhook(*row)._replace(events=_split(row.events), sources=_split(row.sources))
        for row in rows
    }


def save(conn: Connection, hook: Webhook) -> None:
    """Add or replace a webhook. One that is replaced keeps its position in the outbox."""
    lists = {"events": _SEPARATOR.join(hook.events), "sources": _SEPARATOR.join(hook.sources)}
    insert_or_replace(conn, webhooks, [hook._asdict() | lists])
    consumers.create(conn, hook.consumer)


def remove(conn: Connection, hook: Webhook) -> None:
    """Delete a webhook, and its position in the outbox."""
    conn.execute(delete(webhooks).where(webhooks.c.name == hook.name))
    consumers.remove(conn, hook.consumer)


def _split(joined: str) -> tuple[str, ...]:
    return tuple(filter(None, joined.split(_SEPARATOR)))
