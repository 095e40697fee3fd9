"""The `slack` format of webhooks: `{"text": …}` for people, with failed pages grouped."""

import re
import time
from collections import Counter
from collections.abc import Generator, Iterable
from contextlib import closing
from itertools import islice

from thresher.events.webhooks import settings, wording
from thresher.events.webhooks.subscription import Message, Subscription
from thresher.model import events, jsontext
from thresher.model.health import HEALTHY
from thresher.store.outbox.consumers import Cursor, Event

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


def messages(subscription: Subscription, cursor: Cursor) -> Generator[Message, None, None]:
    """Yield the messages that a webhook is owed after `cursor`.

    If another delivery follows soon, recent failed pages wait for more to be grouped with.
    """
    types = set(subscription.types)
    if settings.RECORD_CHANGED in types:
        types.add(events.RECORDS_CHANGED)
    saved, dead = cursor, None
    for event in subscription.events_after(cursor):
        is_ours = subscription.covers(event)
        is_wanted = is_ours and event.type in types and not _is_first_good_health(event)
        if is_wanted and event.type == events.JOB_DEAD:
            dead = dead or _DeadJobs(event)
            dead.add(event)
        elif dead and (is_wanted or (is_ours and event.type == events.RUN_ENDED)):
            yield dead.message(cursor)
            dead = None
        for derived, after in subscription.derived(event, cursor):
            yield _message(subscription, derived, after, derived.type)
        cursor = event.passed
        if is_wanted and not dead:
            saved = cursor
            yield _message(subscription, subscription.with_repair(event), cursor)
    if dead is None and cursor != saved:
        yield Message(cursor)
    elif dead and not (subscription.patient and time.time() - dead.first.at < _GATHER_SECONDS):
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
        return Message.of(self.first, cursor, body, self._counts.total())


def _message(subscription: Subscription, event: Event, cursor: Cursor, part: str = "") -> Message:
    text = wording.describe_event(event.type, event.source, event.run, event.data)
    if event.type == events.RECORDS_CHANGED:
        with closing(subscription.changes(event)) as changes:
            samples = list(map(wording.describe_change, islice(changes, _SAMPLES)))
        text = text._replace(details=samples)
    return Message.of(event, cursor, _body(text), part)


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
