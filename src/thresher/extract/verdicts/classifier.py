"""Give a page its verdict, by the source's `*_if` signs and by the usual words of error pages."""

import re
from collections.abc import Callable, Iterable

from thresher.extract.document import BadPage, Document
from thresher.extract.finders import SearchScope, compile_finder
from thresher.extract.json_replies import admits_failure
from thresher.extract.jsondata import as_text
from thresher.extract.markup import collapse
from thresher.extract.verdicts.error_replies import ErrorReplies
from thresher.extract.verdicts.notice_pages import NoticePages
from thresher.extract.verdicts.notice_phrases import Topic
from thresher.model.capture import NOTE
from thresher.model.errors import Unreadable
from thresher.model.extraction import DeadLetter, Extraction
from thresher.model.jsontext import storable
from thresher.model.reasons import BLOCKED, NOT_RENDERED
from thresher.source.finders import Sign
from thresher.source.spec import PageKind

_CHALLENGE = re.compile(
    r"just a moment|attention required|access denied|access to this page has been denied"
    r"|pardon our interruption|(are you|verify(ing)?( that)? you are) (a )?(human|robot)"
    r"|checking your browser.*|robot check|human verification|security check(point)?|captcha"
    r"|please verify you are (a )?human|one more step|request (rejected|blocked)|ddos-guard"
    r"|(sorry, )?you have been blocked|403 forbidden|too many requests"
)
_CHALLENGE_HEADERS = ("cf-mitigated", "x-amzn-waf-action")
_NOT_FOUND = re.compile(
    r"(oops\W+|sorry\W+)?(error )?(404( error)?\W*)?((page|product|file|item) )?not found( \W?404)?"
    r"|error 404|404 error"
)
_SITE_DOWN = re.compile(
    r"((web)?site (is )?)?((temporarily |currently )?(down for|under) (scheduled )?maintenance)"
    r"|scheduled maintenance|maintenance (mode|in progress)"
    r"|we(['’]ll| will) be (right )?back( soon)?"
    r"|(50\d\W*)?(internal server error|bad gateway|gateway time-?out"
    r"|service (temporarily )?unavailable)|database error|error establishing a database connection"
    r"|wartungs(arbeiten|modus)|site en maintenance|(sitio )?en mantenimiento"
    r"|sito in manutenzione|(site )?em manutenção"
)
# For each topic of a notice: what it looks like, and the key that turns the check off.
_NOTICES = {
    Topic.NOT_FOUND: ('a "not found" page. If it is, set `gone_if`', "gone_if"),
    Topic.OUT_OF_ORDER: ("an error or maintenance page. Retry later", "error_if"),
    Topic.REFUSAL: ("a refusal or a rate limit. Lower `fetch.rate`", "blocked_if"),
    Topic.LOGIN: ("a login page. Add `login` to the source", "error_if"),
}
_ERROR_REPLY = (
    "the reply reports an error. Retry later. "
    "If that means no data, set `empty_if`, and on a join `required: false`"
)
# An article about a "Page not found" has more to say than the page itself.
_MAX_CHARACTERS = 3_000

_Test = Callable[[Document], bool]


class PageClassifier:
    """Gives verdicts on pages of one kind. `is_empty(document)` tests its `empty_if`."""

    def __init__(self, kind: PageKind) -> None:
        self._kind, self._responses = kind, kind.responses
        wait_for = Sign.model_validate({"css": kind.wait_for}) if kind.wait_for else None
        self._has_loaded = _compile_sign(wait_for) if wait_for else None
        self._blocked = _compile_signs(kind.blocked_if or ())
        self._gone = _compile_signs(kind.gone_if or ())
        self._errors = [
            (_compile_sign(sign), compile_finder(sign, "text")) for sign in kind.error_if or ()
        ]
        self.is_empty = _compile_signs(kind.empty_if)
        is_one_record = not (kind.parser or all(record.each for record in kind.record))
        self._is_about_one_thing = bool(kind.fields) or is_one_record
        self._notices, self._replies = NoticePages(kind), ErrorReplies(kind)

    def classify(self, document: Document) -> Extraction | None:
        """Return the page's whole outcome if it is not the page that was asked for, else None.

        Raise BadPage if it only looks like an error page, which no sign of the source confirms.
        """
        if self._blocked(document):
            return _blocked("the page shows its `blocked_if` sign", rate_limit_heading(document))
        if self._gone(document):
            return Extraction("gone")
        for shows, find in self._errors:
            if shows(document):
                said = as_text(next(iter(find(SearchScope(document))), ""))[:1000]
                reason, said = "the page shows its `error_if` sign", storable(said)
                return Extraction("error", dead=(DeadLetter("fetch", reason, value=said),))
        # What a page past the end of a list says is weighed with the list.
        is_paged = self._kind.paginate and not document.context.join
        is_one_thing = self._is_about_one_thing and not is_paged
        is_checked = is_one_thing and self._kind.error_if is not None and document.holds_json
        if is_checked and self._replies.is_error(document) and not self.is_empty(document):
            raise BadPage(_ERROR_REPLY, storable(document.text[:200]))
        if document.format != "html" or self.is_empty(document):
            return None
        sign = self._challenge_heading(document)
        if sign and not (is_one_thing and self._notices.is_about(sign, document)):
            return _blocked("this looks like a challenge page", sign)
        if is_one_thing:
            return self._check_notice(document)
        if self._kind.gone_if is not None and (sign := _matching_heading(_NOT_FOUND, document)):
            raise _notice_error(Topic.NOT_FOUND, sign)
        return self._check_rendered(document)

    def _check_notice(self, document: Document) -> Extraction | None:
        notice, unrendered = self._notices.notice(document), self._check_rendered(document)
        if notice is None:
            return unrendered
        _, key = _NOTICES[notice.topic]
        may_escalate = unrendered and notice.topic != Topic.NOT_FOUND  # a higher level may get it
        if getattr(self._kind, key) is not None and not may_escalate:
            raise _notice_error(notice.topic, storable(notice.text))
        return unrendered

    def is_bot_challenge(self, document: Document) -> bool:
        """Return True if a response with an error status is there to keep bots out."""
        response = document.response
        if any(response.header(name) in ("challenge", "captcha") for name in _CHALLENGE_HEADERS):
            return True
        if document.format == "binary":
            return False
        return self._blocked(document) or bool(self._challenge_heading(document))

    def _challenge_heading(self, document: Document) -> str | None:
        return None if self._kind.blocked_if is None else _matching_heading(_CHALLENGE, document)

    def _check_rendered(self, document: Document) -> Extraction | None:
        """Return the verdict "unrendered" if the page lacks its `wait_for` or a `response`."""
        unloaded = (pattern for pattern in self._responses if not document.responses(pattern))
        if self._has_loaded and not self._has_loaded(document):
            lack, value = "the page lacks its `wait_for`", self._kind.wait_for
        elif value := next(unloaded, None):
            lack = "the page got no such `response`"
        else:
            return None
        notes = tuple(document.response.header_values(NOTE.lower()))
        letter = DeadLetter("fetch", NOT_RENDERED + lack, value=value, details=notes)
        return Extraction("unrendered", dead=(letter,))


def asks_to_slow_down(heading: str | None) -> bool:
    """Return True if a page's heading makes it a 429 in all but its status."""
    return "too many requests" in (heading or "").lower()


def rate_limit_heading(document: Document) -> str | None:
    """Return the heading of a page that says "Too many requests", or None."""
    sign = _matching_heading(_CHALLENGE, document)
    return sign if asks_to_slow_down(sign) else None


def site_failure(document: Document) -> str | None:
    """Return the words in which a page says that the site has failed, or None.

    Ask only of a page that gave nothing, since a real one may be titled so.
    """
    if document.format == "html":
        return _matching_heading(_SITE_DOWN, document)
    return document.text[:200] if admits_failure(document) else None


def _notice_error(topic: Topic, text: str) -> BadPage:
    description, key = _NOTICES[topic]
    return BadPage(f"this looks like {description}. If it is a real page, set `{key}: false`", text)


def _blocked(reason: str, value: str | None) -> Extraction:
    return Extraction("blocked", dead=(DeadLetter("fetch", BLOCKED + reason, value=value),))


def _matching_heading(phrases: re.Pattern[str], document: Document) -> str | None:
    """Return the heading of a short web page, or a part of its title, that is such a phrase."""
    for heading in document.markup.headlines if document.format == "html" else ():
        if phrases.fullmatch(heading.lower().strip(" .…!?)")):
            is_short = len(document.markup.text(document.markup.root)) < _MAX_CHARACTERS
            return heading if is_short else None
    return None


def _compile_signs(signs: Iterable[Sign]) -> _Test:
    if not (tests := [_compile_sign(sign) for sign in signs]):
        return lambda document: False
    return lambda document: any(test(document) for test in tests)


def _compile_sign(sign: Sign) -> _Test:
    words = collapse(sign.text or "").casefold()
    says = _phrase_pattern(words).search
    if not sign.finds:
        return lambda document: bool(says(_visible_text(document).casefold()))
    find = compile_finder(sign, "text")

    def test(document: Document) -> bool:
        try:
            found = list(find(SearchScope(document)))
        except (BadPage, Unreadable):
            return False
        if words:
            return any(says(as_text(value).casefold()) for value in found)
        # An element shows by being there. From JSON or XPath, false, 0 and "" say no.
        return any(value or (type(value) is str) for value in found)

    return test


def _phrase_pattern(words: str) -> re.Pattern[str]:
    """Compile words so that "0 results" is not in "10 results", nor "no items" in "piano items"."""
    before = r"(?<![a-z])" if re.match("[a-z]", words) else ""
    if words[:1].isdigit():
        before = r"(?<!\d)(?<!\d[.,])"
    after = r"(?![.,]?\d)" if words[-1:].isdigit() else ""
    return re.compile(before + re.escape(words) + after)


def _visible_text(document: Document) -> str:
    if document.format == "json":
        return collapse(document.text)
    return document.markup.text(document.markup.root)
