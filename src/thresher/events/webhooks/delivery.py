"""Deliver waiting events to every webhook, each in a thread of its own."""

import secrets
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from thresher.events.destination import DeliveryFailed, Progress, feed
from thresher.events.webhooks import json_format, settings, slack_format
from thresher.events.webhooks.subscription import Message, Subscription
from thresher.home import Home
from thresher.model.errors import ThresherError, UsageError
from thresher.model.table import Row
from thresher.store import clock
from thresher.store.database import Database
from thresher.store.outbox import consumers, webhooks
from thresher.store.outbox.consumers import Consumer
from thresher.store.outbox.webhooks import Webhook

if TYPE_CHECKING:
    from thresher.events.webhooks.client import Client

Advise = Callable[[Home, int], Row | None]  # from a run's id

_AT_ONCE = 7  # each takes two of the pool's fifteen connections
_TIMEOUT = 10
_QUICK_RETRIES = (0.2, 1.0)  # after a command, the next delivery may be a day away
_FORMATS = {"json": json_format, "slack": slack_format}
MOST_REFUSALS = 10


class _Deadline(NamedTuple):
    at: float
    stop: threading.Event

    @property
    def left(self) -> float:
        return 0 if self.stop.is_set() else self.at - time.monotonic()

    def pause(self, seconds: float) -> bool:
        """Sleep, if there is time for it. Return True if there was."""
        return seconds < self.left and not self.stop.wait(seconds)


def subscribe(home: Home) -> None:
    """Start the cursor of the environment's webhook, so that it gets what happens from now on.

    A UsageError says that THRESHER_WEBHOOK_… is set wrongly.
    """
    if hook := settings.from_environment():
        with home.open() as database:
            _save_if_changed(database, hook)


def deliver(
    home: Home, seconds: float = 10, *, patient: bool = False, advise: Advise | None = None
) -> list[str]:
    """Send what waits, for about `seconds` at most. Return the problems, in words.

    If `patient`, more calls follow: a failing receiver is left alone until its wait is over.
    `advise` gives the repair that a held run's message carries. It must be quick, and not raise.
    """
    if not home.exists:
        return []
    problems = []
    with home.open() as database:
        default = None
        try:
            if default := settings.from_environment():
                _save_if_changed(database, default)
        except UsageError as error:
            problems.append(str(error))
        with database.read() as conn:
            stored = webhooks.by_name(conn)
        if stored:
            clock.handle_jumps(database)
        # Where its variables are not set, its events wait for a process that has them.
        hooks = [hook for name, hook in stored.items() if default or name != settings.DEFAULT]
        repair_of = cache(lambda run: advise(home, run) if advise else None)
        subscriptions = [Subscription(database, hook, repair_of, patient=patient) for hook in hooks]
        return problems + _deliver_all(home, subscriptions, seconds)


def deliver_due(home: Home, advise: Advise | None = None) -> None:
    """Send what waits, except to receivers that are backing off. Raise the problems, if any."""
    if problems := deliver(home, patient=True, advise=advise):
        raise ThresherError("\n".join(problems))


def send_test(home: Home, hook: Webhook) -> None:
    """Post a `webhook.test` at once. A ThresherError says why it was not taken."""
    from thresher.events.webhooks.client import connect

    text = f'This is a test of thresher\'s webhook "{hook.name}".'
    body = _FORMATS[hook.format].notice("webhook.test", text)

    def send() -> None:
        with connect(hook, home.folder, _TIMEOUT) as client:
            if failure := client.post(f"msg_{secrets.token_hex(16)}", body):
                raise ThresherError(f'"{hook.name}" did not take the test: {failure.reason}.')

    with ThreadPoolExecutor(1) as pool:  # the caller's thread may have an event loop
        pool.submit(send).result()


def _save_if_changed(database: Database, hook: Webhook) -> None:
    with database.read() as conn:
        if webhooks.by_name(conn).get(hook.name) == hook:
            return
    with database.write() as conn:
        webhooks.save(conn, hook)


def _deliver_all(home: Home, subscriptions: list[Subscription], seconds: float) -> list[str]:
    """Feed each webhook that is due in a thread, and again whenever it has more."""
    deadline = _Deadline(time.monotonic() + seconds, threading.Event())
    jobs: dict[str, Future[list[str]]] = {}
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            # While one receiver hangs, the others still get what is new.
            while True:
                for subscription in subscriptions:
                    job = jobs.get(name := subscription.hook.name)
                    is_free = not job or (job.done() and not job.result() and deadline.left > 0)
                    if is_free and subscription.is_due():
                        jobs[name] = pool.submit(_deliver_one, home, subscription, deadline)
                if not wait(jobs.values(), timeout=1).not_done:
                    break
        finally:
            deadline.stop.set()
    return [f'Webhook "{name}": {text}' for name, job in jobs.items() for text in job.result()]


def _deliver_one(home: Home, subscription: Subscription, deadline: _Deadline) -> list[str]:
    """Feed one webhook until it has caught up, fails or runs out of time. Return the problems."""
    from thresher.events.webhooks.client import connect  # aiohttp is slow to import

    problems: list[str] = []
    timeout = min(max(deadline.left, 1), _TIMEOUT)
    try:
        with connect(subscription.hook, home.folder, timeout) as client:
            sender = _Sender(subscription, client, deadline, problems.append)
            for pause in (0, *consumers.REREAD_PAUSES):
                deadline.pause(pause)
                if not feed(subscription.database, sender):
                    return problems
                if subscription.patient or deadline.left <= 0 or not subscription.backlog():
                    break
    except DeliveryFailed as failure:
        problems.append(str(failure))
    except UsageError as error:
        return [str(error)]
    if not subscription.patient and (waiting := subscription.backlog()):
        what = "1 event waits" if waiting == 1 else f"{waiting:,} events wait"
        last = problems.pop() + " " if problems else ""
        problems.append(f"{last}{what}. To send now: thresher webhooks deliver")
    return problems


class _Sender:
    """A webhook as a `Destination`: one request for each message, in order."""

    first_wait, longest_wait = 5.0, 900.0

    def __init__(
        self,
        subscription: Subscription,
        client: "Client",
        deadline: _Deadline,
        on_skip: Callable[[str], None],
    ) -> None:
        self._subscription, self._client = subscription, client
        self._deadline, self._on_skip = deadline, on_skip
        self._format = _FORMATS[subscription.hook.format]
        self.consumer = subscription.hook.consumer

    def send(self, state: Consumer) -> Generator[Progress, None, None]:
        failures, refusals = state.failures, state.refusals
        with closing(self._format.messages(self._subscription, state.cursor)) as messages:
            for message in messages:
                skipped = self._post(message, failures, refusals) if message.body else None
                yield Progress(message.cursor, skipped)
                failures = refusals = 0
                if self._deadline.left <= 0:
                    return

    def _post(self, message: Message, failures: int, refusals: int) -> str | None:
        """Post a message that has failed so many times. Return why it is skipped, if it is."""
        failure = self._client.post(message.id, message.body)
        for pause in () if failures else _QUICK_RETRIES:
            if failure and self._deadline.pause(max(pause, failure.retry_after)):
                failure = self._client.post(message.id, message.body)
        is_last_try = failure and failure.refused and refusals + 1 >= MOST_REFUSALS
        if failure and is_last_try and self._announce_skip(message, failure.reason):
            # The receiver may have come back only now, so the message gets one more try.
            failure = self._client.post(message.id, message.body)
            if failure and failure.refused:
                why = f"skipped {message.about}, which it kept refusing: {failure.reason}."
                self._on_skip(why)
                return why
        if failure:
            why = f"cannot deliver {message.about}: {failure.reason}."
            raise DeliveryFailed(why, refused=failure.refused, retry_after=failure.retry_after)
        return None

    def _announce_skip(self, message: Message, reason: str) -> bool:
        """Post a `webhook.refused`. Return True if it is taken: the fault is then the message's."""
        text = f"This webhook keeps refusing {message.about} ({reason}), so it is skipped."
        body = self._format.notice("webhook.refused", text)
        return self._client.post(f"{message.id}_refused", body) is None
