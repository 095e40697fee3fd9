"""Detect HTML or text that was cut short, which parses all the same."""

import re
from collections import Counter

from thresher.extract.document import Document
from thresher.model.capture import UNFRAMED
from thresher.model.coverage import Cause
from thresher.model.extraction import Flaw

_TAIL_BYTES = 200_000
_TAG = re.compile(
    rb"<(?:!--|script\b).*?(?:-->|</script|\Z)|<(/?)([a-z][\w:-]*+)([^<>]*+)>", re.DOTALL
)
_CLASS = re.compile(rb"""\bclass\s*=\s*("[^"]*"|'[^']*'|\S+)""")
_OPEN_TAG = re.compile(rb"<(/?[a-z][^<>]*+|/)?\Z")
_VALUE_TAGS = {b"a", b"b", b"bdi", b"data", b"em", b"h1", b"h2", b"h3", b"i", b"ins", b"span"}
_VALUE_TAGS |= {b"strong", b"time"}
_ROW_TAGS = {b"article", b"dd", b"li", b"td", b"tr"}  # any other is one only by its class
_FEWEST_ALIKE = 2

_TagAndClass = tuple[bytes, bytes]

_CLOSED = re.compile(rb"</(html|body)\s*>", re.IGNORECASE)
_ENDS_CLOSED = re.compile(rb"</(html|body|main|table|tbody|ul|ol)\s*>\s*\Z", re.IGNORECASE)
_CLOSING_TAGS = re.compile(rb"(\s*</\w+\s*>)*\s*")
_MAY_BE_CUT = Flaw(Cause.CUT, is_sure=False)

ELLIPSIS = re.compile(r"(?<=\S) ?(\.\.\.|…|\[(\.\.\.|…)\])$")


def find_truncation(document: Document) -> Flaw | None:
    """Return a flaw if the body does not end as a whole one does."""
    if has_proper_end(document):
        return None
    if document.response.header(UNFRAMED.lower()):
        return _classify_ending(document.response.body, is_markup=not _is_text(document))
    return _MAY_BE_CUT


def has_proper_end(document: Document) -> bool:
    """Return True if the body ends as a whole one does. Many whole pages do not."""
    body = document.response.body
    if document.format != "html" or document.holds_json:  # JSON and XML that are cut do not parse
        return True
    if _is_text(document):
        return body.endswith((b"\n", b"\r"))
    return bool(_ENDS_CLOSED.search(body[-200:]) or _CLOSED.search(body))


def is_truncated(document: Document, earlier: Document) -> bool:
    """Return True if a page with no proper end stops short of where its earlier capture ended."""
    body, old = document.response.body, earlier.response.body
    if has_proper_end(earlier):
        return _has_markup(old) or not _has_whole_last_line(body, old)
    rest = old[len(body) :] if old.startswith(body) else b""
    return bool(rest.strip()) and not rest.startswith((b"\n", b"\r", b"<"))


def stops_midway(document: Document, earlier: Document) -> bool:
    """Return True if a truncated page has lost more than its earlier capture's closing tags."""
    body, old = document.response.body, earlier.response.body
    if not _has_markup(old):
        return True
    is_in_tag = body.rfind(b"<") > body.rfind(b">")
    return is_in_tag or (old.startswith(body) and not _CLOSING_TAGS.fullmatch(old, len(body)))


def is_shortened_from(text: object, whole: object) -> bool:
    """Return True if `text` is `whole` cut with an ellipsis, as "Oak st…" is from "Oak stool"."""
    if not (isinstance(text, str) and isinstance(whole, str)) or ELLIPSIS.search(whole):
        return False
    start = ELLIPSIS.sub("", text)
    return start not in (text, whole) and whole.startswith(start)


def _classify_ending(body: bytes, *, is_markup: bool) -> Flaw:
    """Say where a body stops whose end was marked only by a closed connection.

    The flaw is sure if it stops within a tag, a value or a row. Pages that end alike get equal
    flaws.
    """
    if not is_markup:
        return Flaw(Cause.CUT, "within a line", is_sure=False)
    tail = body[-_TAIL_BYTES:].lower()
    if _OPEN_TAG.search(tail):
        return Flaw(Cause.CUT, "within a tag")
    tags = [tag for tag in _TAG.finditer(tail) if tag[2]]
    if not tags:
        return Flaw(Cause.CUT, "within a line", is_sure=False)
    last, is_mid_line = tags[-1], not tail.endswith((b"\n", b"\r"))
    if not last[1] and last[2] in _VALUE_TAGS and is_mid_line:
        return Flaw(Cause.CUT, f"within <{last[2].decode()}>")
    if row := _unclosed_row(tags):
        return Flaw(Cause.CUT, f"within <{row[:20].decode()}>")
    return Flaw(Cause.CUT, f"after <{(last[1] + last[2][:20]).decode()}>", is_sure=False)


def _unclosed_row(tags: list[re.Match[bytes]]) -> bytes | None:
    """Return the name of an element that is still open, though those like it were all closed."""
    stack: list[tuple[_TagAndClass, int]] = []  # with how many like it were closed before it
    depths: Counter[bytes] = Counter()
    closed: Counter[_TagAndClass] = Counter()
    implicitly_closed = set[_TagAndClass]()
    for is_end, name, attributes in (tag.groups() for tag in tags):
        if not is_end and not attributes.endswith(b"/"):
            named = _CLASS.search(attributes)
            element = name, named[1] if named else b""
            stack.append((element, closed[element]))
            depths[name] += 1
        while is_end and depths[name]:
            element, _ = stack.pop()
            depths[element[0]] -= 1
            if element[0] == name:
                closed[element] += 1
                break
            implicitly_closed.add(element)
    left_open = Counter(element for element, _ in stack)
    for element, before in stack:
        is_row = before >= _FEWEST_ALIKE and (element[1] or element[0] in _ROW_TAGS)
        if is_row and left_open[element] == 1 and element not in implicitly_closed:
            return element[0]
    return None


def _is_text(document: Document) -> bool:
    is_plain = document.media_type.endswith(("/plain", "csv", "separated-values"))
    return is_plain or not _has_markup(document.response.body)


def _has_markup(body: bytes) -> bool:
    return b"<" in body[:1000]


def _has_whole_last_line(body: bytes, old: bytes) -> bool:
    last = body.rpartition(b"\n")[2]
    return last in old.splitlines()
