"""One webhook's turn: its messages in order, with the cursor saved after each."""

import threading
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from thresher.events.webhooks import forms, settings
from thresher.events.webhooks.client import Failure, Receiver, connected
from thresher.events.webhooks.messages import Message, RepairOf
from thresher.model.errors import UsageError
from thresher.store.database import Database
from thresher.store.outbox import consumers
from thresher.store.outbox.consumers import Consumer, LostLease
from thresher.store.outbox.webhooks import Webhook

TIMEOUT = 10
MOST_REFUSALS = 10
_FIRST_WAIT, _LONGEST_WAIT = 5, 900
_QUICK_RETRIES = (0.2, 1.0)  # after a command, the next turn may be a day away


class Deadline(NamedTuple):
    at: float
    stop: threading.Event
    patient: bool

    @property
    def left(self) -> float:
        return 0 if self.stop.is_set() else self.at - time.monotonic()

    def pause(self, seconds: float) -> bool:
        """Whether there was time for it."""
        return seconds < self.left and not self.stop.wait(seconds)


def take_turn(
    database: Database, folder: Path, hook: Webhook, deadline: Deadline, repair_of: RepairOf
) -> list[str]:
    """Returns the problems."""
    try:
        with connected(hook, folder, min(max(deadline.left, 1), TIMEOUT)) as receiver:
            with database.write() as conn:
                held = consumers.take(conn, hook.consumer)
            if held is None:
                return []
            try:
                return _Turn(database, hook, receiver, held, deadline, repair_of).serve()
            finally:
                with database.write() as conn:
                    consumers.release(conn, held)
    except UsageError as error:
        return [str(error)]
    except LostLease:
        return []


class _Turn:
    def __init__(
        self,
        database: Database,
        hook: Webhook,
        receiver: Receiver,
        held: Consumer,
        deadline: Deadline,
        repair_of: RepairOf,
    ) -> None:
        self._database = database
        self._hook = hook
        self._receiver = receiver
        self._held = held
        self._deadline = deadline
        self._repair_of = repair_of
        self._problems: list[str] = []

    def serve(self) -> list[str]:
        pauses = iter(() if self._deadline.patient else consumers.SETTLING)
        while self._send_all() and self._waiting() and (pause := next(pauses, None)):
            self._deadline.pause(pause)
        if not self._deadline.patient and (waiting := self._waiting()):
            what = "1 event waits" if waiting == 1 else f"{waiting:,} events wait"
            last = self._problems.pop() + " " if self._problems else ""
            self._problems.append(f"{last}{what}. To send now: thresher webhooks deliver")
        return self._problems

    def _waiting(self) -> int:
        types = settings.stored_types(self._hook.events)
        with self._database.read() as conn:
            return consumers.backlog(conn, self._held.cursor, types, self._hook.sources)

    def _send_all(self) -> bool:
        form, cursor = forms.of(self._hook), self._held.cursor
        messages = form.messages(
            self._database, self._hook, cursor, self._deadline.patient, self._repair_of
        )
        with closing(messages):
            return all(self._pass(message) and self._deadline.left > 0 for message in messages)

    def _pass(self, message: Message) -> bool:
        """Whether the cursor is now past it."""
        failure = self._send(message) if message.body else None
        is_suspect = failure and failure.refused and self._held.refusals + 1 >= MOST_REFUSALS
        if failure and is_suspect and self._takes_notice(message, failure):
            # It may have come back only now, so the message gets a last try.
            failure = self._receiver.post(message.id, message.body)
            if failure and failure.refused:
                why = f"skipped {message.about}, which it kept refusing: {failure.reason}."
                self._problems.append(why)
                with self._database.write() as conn:
                    self._held = consumers.skip(conn, self._held, message.passed, why)
                return True
        with self._database.write() as conn:
            if failure is None:
                self._held = consumers.advance(conn, self._held, message.passed)
                return True
            why = f"cannot deliver {message.about}: {failure.reason}."
            wait = max(_FIRST_WAIT * 2 ** min(self._held.failures, 20), failure.retry_after)
            self._held = consumers.fail(
                conn, self._held, why, min(wait, _LONGEST_WAIT), refused=failure.refused
            )
        self._problems.append(why)
        return False

    def _send(self, message: Message) -> Failure | None:
        failure = self._receiver.post(message.id, message.body)
        for pause in () if self._held.failures else _QUICK_RETRIES:
            if failure and self._deadline.pause(max(pause, failure.retry_after)):
                failure = self._receiver.post(message.id, message.body)
        return failure

    def _takes_notice(self, message: Message, failure: Failure) -> bool:
        """If so the receiver is up, and the fault is the message's."""
        text = f"This webhook keeps refusing {message.about} ({failure.reason}), so it is skipped."
        body = forms.of(self._hook).notice("webhook.refused", text)
        return self._receiver.post(f"{message.id}_refused", body) is None
