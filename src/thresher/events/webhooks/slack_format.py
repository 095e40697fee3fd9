"""Events for people, as the `{"text": …}` that Slack takes. A flood is one message."""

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
    message,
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
_LIVE = re.compile(r"(?<=:)(?=//)|(?<=@)(?=\w)|(?<=\w\.)(?=[^\W\d]{2})")
_PAGE = re.compile(r"^( *https?://\S+)?")


def notice(_: str, text: str) -> bytes:
    return _body(wording.Words(text))


def messages(
    database: Database, hook: Webhook, cursor: Cursor, gather: bool, repair_of: RepairOf
) -> Generator[Message, None, None]:
    types = settings.types_of(hook.events)
    if settings.RECORD_CHANGED in types:
        types.add(events.RECORDS_CHANGED)
    saved, flood = cursor, None
    for event in events_after(database, cursor):
        is_ours = not hook.sources or event.source in hook.sources
        is_wanted = is_ours and event.type in types and not _is_a_good_start(event)
        if is_wanted and event.type == events.JOB_DEAD:
            flood = flood or _Flood(event)
            flood.add(event)
        elif flood and (is_wanted or (is_ours and event.type == events.RUN_ENDED)):
            yield flood.message(cursor)
            flood = None
        for told, passed in (
            derived.of(database, event, types, cursor, repair_of) if is_ours else ()
        ):
            yield message(told, passed, _body(_words(database, told)), told.type)
        cursor = event.passed
        if is_wanted and not flood:
            saved = cursor
            yield message(event, cursor, _body(_words(database, with_repair(event, repair_of))))
    if flood is None and cursor != saved:
        yield Message(cursor)
    elif flood and not (gather and time.time() - flood.first.at < _GATHER_SECONDS):
        yield flood.message(cursor)


def _is_a_good_start(event: Event) -> bool:
    is_first = event.type == events.HEALTH_CHANGED and event.data["before"] == "never_run"
    return is_first and event.data["after"] in HEALTHY


class _Flood:
    """Dead jobs, up to the end of a run or the next message."""

    def __init__(self, first: Event) -> None:
        self.first = first
        self._counts: Counter[str] = Counter()
        self._samples: list[str] = []

    def add(self, event: Event) -> None:
        self._counts[event.source] += 1
        if len(self._samples) < _SAMPLES:
            self._samples.append(wording.dead_job(event.data))

    def message(self, passed: Cursor) -> Message:
        body = _body(wording.dead_jobs(self._counts, self._samples))
        return message(self.first, passed, body, self._counts.total())


def _words(database: Database, event: Event) -> wording.Words:
    words = wording.of(event.type, event.source, event.run, event.data)
    if event.type != events.RECORDS_CHANGED:
        return words
    with closing(changes_of(database, event)) as every:
        return words._replace(details=[wording.change(one) for one in islice(every, _SAMPLES)])


def _body(words: wording.Words) -> bytes:
    lines = [_escaped(words.headline)]
    if details := _fitting(_inert(_escaped(line)) for line in words.details):
        lines += ["```", *details, "```"]
    lines += [f"{purpose}: `{_escaped(command)}`" for purpose, command in words.commands]
    return jsontext.encode({"text": "\n".join(lines)})


def _fitting(lines: Iterable[str]) -> list[str]:
    kept: list[str] = []
    size = 0
    for line in lines:
        if (size := size + len(line)) > _LONGEST_DETAILS:
            return [*kept, "…"]
        kept.append(line)
    return kept


def _inert(line: str) -> str:
    """A line may start with one of the source's pages, which stays fit to open."""
    _, page, rest = _PAGE.split(line, maxsplit=1)
    return (page or "") + _LIVE.sub("\u200b", rest)


def _escaped(text: str) -> str:
    text = text if len(text) <= _LONGEST_LINE else f"{text[:_LONGEST_LINE]}…"
    return _CONTROL.sub(" ", text).translate(_UNSAFE)
