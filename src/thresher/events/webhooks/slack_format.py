"""The `slack` format of webhooks: `{"text": …}` for people, with failed pages grouped."""

import re
import time
from collections import Counter
from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import islice

from thresher.events.webhooks import derived, settings, wording
from thresher.events.webhooks.messages import (
    Message,
    RepairOf,
    changes_of,
    events_after,
    new_message,
    with_repair,
)
from thresher.model import events, jsontext
from thresher.model.health import HEALTHY
from thresher.store.database import Database
from thresher.store.outbox.consumers import Cursor, Event
from thresher.store.outbox.webhooks import Webhook

_SAMPLES = 5
_GATHER_SECONDS = 300
_LONGEST_LINE, _LONGEST_DETAILS = 400, 3_000
_UNSAFE = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "`": "'"})
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Slack makes a link of a bare address, and its look-alikes make a mention of a bare @channel.
_LINK_OR_MENTION = re.compile(r"(?<=:)(?=//)|(?<=@)(?=\w)|(?<=\w\.)(?=[^\W\d]{2})")
_LEADING_URL = re.compile(r"^( *https?://\S+)?")


def notice(_: str, text: str) -> bytes:
    """Return the body of a message about the webhook itself."""
    return _body(wording.Description(text))


def messages(
    database: Database, hook: Webhook, cursor: Cursor, gather: bool, repair_of: RepairOf
) -> Generator[Message, None, None]:
    """Yield the messages that the webhook is owed after `cursor`.

    With `gather`, another delivery follows soon, so recent failed pages may wait for more.
    """
    types = settings.types_of(hook.events)
    if settings.RECORD_CHANGED in types:
        types.add(events.RECORDS_CHANGED)
    saved, dead = cursor, None
    for event in events_after(database, cursor):
        is_ours = not hook.sources or event.source in hook.sources
        is_wanted = is_ours and event.type in types and not _is_first_good_health(event)
        if is_wanted and event.type == events.JOB_DEAD:
            dead = dead or _DeadJobs(event)
            dead.add(event)
        elif dead and (is_wanted or (is_ours and event.type == events.RUN_ENDED)):
            yield dead.message(cursor)
            dead = None
        for extra, after in (
            derived.derived_events(database, event, types, cursor, repair_of) if is_ours else ()
        ):
            yield new_message(extra, after, _body(_describe(database, extra)), extra.type)
        cursor = event.passed
        if is_wanted and not dead:
            saved = cursor
            yield new_message(
                event, cursor, _body(_describe(database, with_repair(event, repair_of)))
            )
    if dead is None and cursor != saved:
        yield Message(cursor)
    elif dead and not (gather and time.time() - dead.first.at < _GATHER_SECONDS):
        yield dead.message(cursor)


def _is_first_good_health(event: Event) -> bool:
    is_first = event.type == events.HEALTH_CHANGED and event.data["before"] == "never_run"
    return is_first and event.data["after"] in HEALTHY


class _DeadJobs:
    """The `job.dead` events up to the end of a run or the next message, sent as one."""

    def __init__(self, first: Event) -> None:
        self.first = first
        self._counts: Counter[str] = Counter()
        self._samples: list[str] = []

    def add(self, event: Event) -> None:
        self._counts[event.source] += 1
        if len(self._samples) < _SAMPLES:
            self._samples.append(wording.describe_dead_job(event.data))

    def message(self, cursor: Cursor) -> Message:
        body = _body(wording.describe_dead_jobs(self._counts, self._samples))
        return new_message(self.first, cursor, body, self._counts.total())


def _describe(database: Database, event: Event) -> wording.Description:
    text = wording.describe_event(event.type, event.source, event.run, event.data)
    if event.type != events.RECORDS_CHANGED:
        return text
    with closing(changes_of(database, event)) as changes:
        return text._replace(
            details=[wording.describe_change(change) for change in islice(changes, _SAMPLES)]
        )


def _body(text: wording.Description) -> bytes:
    lines = [_escape(text.headline)]
    if details := _truncate(_defuse_links(_escape(line)) for line in text.details):
        lines += ["```", *details, "```"]
    lines += [f"{purpose}: `{_escape(command)}`" for purpose, command in text.commands]
    return jsontext.encode({"text": "\n".join(lines)})


def _truncate(lines: Iterable[str]) -> list[str]:
    kept: list[str] = []
    size = 0
    for line in lines:
        if (size := size + len(line)) > _LONGEST_DETAILS:
            return [*kept, "…"]
        kept.append(line)
    return kept


def _defuse_links(line: str) -> str:
    """Break the links and mentions in a line, except a leading URL, which is the source's page."""
    _, page, rest = _LEADING_URL.split(line, maxsplit=1)
    return (page or "") + _LINK_OR_MENTION.sub("\u200b", rest)


def _escape(text: str) -> str:
    text = text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…"
    return _CONTROL.sub(" ", text).translate(_UNSAFE)
