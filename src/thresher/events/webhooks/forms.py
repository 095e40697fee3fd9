"""The forms that a webhook's messages can take."""

from collections.abc import Callable, Generator
from typing import NamedTuple

from thresher.events.webhooks import json_format, slack_format
from thresher.events.webhooks.messages import Message, RepairOf
from thresher.store.database import Database
from thresher.store.outbox.consumers import Cursor
from thresher.store.outbox.webhooks import Webhook


class Form(NamedTuple):
    # The flag says that another turn follows soon, so a flood may be left to gather.
    messages: Callable[[Database, Webhook, Cursor, bool, RepairOf], Generator[Message, None, None]]
    notice: Callable[[str, str], bytes]  # from a type and a sentence, about the webhook itself


def of(hook: Webhook) -> Form:
    module = slack_format if hook.format == "slack" else json_format
    return Form(module.messages, module.notice)
