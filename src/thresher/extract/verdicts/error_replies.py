"""Tell a JSON reply that is an error from a record whose values speak of one."""

import re
from contextlib import suppress
from typing import Any

from thresher.extract.document import BadPage, Document
from thresher.extract.finders import SearchScope, compile_finder
from thresher.extract.json_replies import (
    admits_failure,
    failure_message,
    reply_object,
    reported_error,
)
from thresher.extract.verdicts.notice_phrases import match_notice
from thresher.model.errors import Unreadable
from thresher.source.spec import PageKind

_CODE = re.compile(r"(error|http|status)?_?(code|status)", re.IGNORECASE)
_MESSAGE = re.compile(r"(error|status)?_?(message|msg)|detail|title|reason", re.IGNORECASE)
_ERROR = re.compile(r"err(or)?s?_?(message|msg|description)?|fault|exception", re.IGNORECASE)
_ERROR_KEYS = re.compile(
    rf"{_CODE.pattern}|{_MESSAGE.pattern}|{_ERROR.pattern}|name|type|description|instance|path"
    r"|success|ok|timestamp|(request|trace)_?id|retry_?after|documentation_url",
    re.IGNORECASE,
)


class ErrorReplies:
    """Recognises errors among the JSON replies of one kind of page."""

    def __init__(self, kind: PageKind) -> None:
        self._finders = [
            compile_finder(finder, "text") for finder in kind.finders() if finder.json_
        ]

    def is_error(self, document: Document) -> bool:
        """Return True if the reply says it failed, and has no wanted value or only error keys."""
        reply = reply_object(document)
        if not (reply and self._finders):
            return False
        if not self._finds_anything(document):
            is_admitted = admits_failure(document) or failure_message(document)
            return bool(is_admitted) or _has_error_code(reply) or _has_notice(reply)
        if not all(map(_ERROR_KEYS.fullmatch, reply)):
            return False
        return bool(reported_error(document)) or (
            _has_notice(reply) and (_has_error_code(reply) or admits_failure(document))
        )

    def _finds_anything(self, document: Document) -> bool:
        for find in self._finders:
            with suppress(BadPage, Unreadable):
                if any(value is not None for value in find(SearchScope(document))):
                    return True
        return False


def _has_error_code(reply: dict[str, Any]) -> bool:
    codes = (str(value) for key, value in reply.items() if _CODE.fullmatch(key))
    return any(re.fullmatch(r"[45]\d\d|(?i:error|fail(ed|ure)?)", code) for code in codes)


def _has_notice(reply: dict[str, Any]) -> bool:
    texts = {key: value for key, value in reply.items() if isinstance(value, str)}
    return any(
        match_notice(text)
        for key, text in texts.items()
        if _MESSAGE.fullmatch(key) or _ERROR.fullmatch(key)
    ) or any(_ERROR.fullmatch(key) and " " in text for key, text in texts.items())
