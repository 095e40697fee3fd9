"""Whether a heading is a notice and nothing more: "Oops! Page not found", but not "404 T-shirt"."""

import re
from enum import Enum, auto
from typing import NamedTuple

from thresher.extract.notices import phrases

# In scripts that put no space between words, or join endings to them, each character counts as one.
_UNSPACED = r"\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
# "Server error on login" is a report of one.
_SAYS_WHERE = re.compile(r"(?<! log) on (?!our |this )")
_SENTENCE_END = re.compile(r"[.?!]\s|\s\(|[。！]")
_LONGEST = 160  # characters


class Topic(Enum):
    NOT_FOUND = auto()
    OUT_OF_ORDER = auto()
    REFUSAL = auto()
    LOGIN = auto()


class Notice(NamedTuple):
    topic: Topic
    text: str
    is_bare: bool  # a word such as "Error" or "Maintenance"


def words(text: str) -> str:
    """In lower case and without punctuation, with a space before and after each."""
    return f" {' '.join(_WORD.findall(text.casefold()))} "


def _listed(text: str) -> list[str]:
    return [words(phrase) for phrase in re.split("[,\n]", text.strip())]


_STATUSES = {
    **dict.fromkeys(("404", "410"), Topic.NOT_FOUND),
    **dict.fromkeys(("401", "403", "429"), Topic.REFUSAL),
    **dict.fromkeys(("500", "502", "503", "504"), Topic.OUT_OF_ORDER),
}
_PHRASES = [
    (phrase, topic, is_bare)
    for text, topic, is_bare in (
        (phrases.NOT_FOUND, Topic.NOT_FOUND, False),
        (phrases.REFUSAL, Topic.REFUSAL, False),
        (phrases.OUT_OF_ORDER, Topic.OUT_OF_ORDER, False),
        (phrases.LOGIN, Topic.LOGIN, False),
        (phrases.BARE_REFUSAL, Topic.REFUSAL, True),
        (phrases.BARE_OUT_OF_ORDER, Topic.OUT_OF_ORDER, True),
        (phrases.BARE_LOGIN, Topic.LOGIN, True),
    )
    for phrase in _listed(text)
]
_VOCABULARY = frozenset(
    word
    for text in (words(phrases.FILLERS), *(row[0] for row in _PHRASES))
    for word in text.split()
)
_VOCABULARY |= {str(status) for status in range(400, 530)}
_EXCUSES = [phrase.rstrip() for phrase in _listed(phrases.EXCUSES)]  # some are a word's start


def notice_in(text: str, site_name: str = "") -> Notice | None:
    """The site's name may be part of it, as in "Acme is down for maintenance"."""
    if len(text) > _LONGEST:
        return None
    if topic := _STATUSES.get(text):
        return Notice(topic, text, is_bare=True)
    said = words(text)
    if site_name and not _VOCABULARY.issuperset(words(site_name).split()):
        said = said.replace(words(site_name), " this site ")
    if not _VOCABULARY.issuperset(said.split()) or _SAYS_WHERE.search(said):
        return None
    found = (Notice(topic, text, is_bare) for phrase, topic, is_bare in _PHRASES if phrase in said)
    return next(found, None)


def notice_among_sentences(text: str) -> Notice | None:
    """As in "Lost in space? Page not found"."""
    found = filter(None, map(notice_in, _SENTENCE_END.split(text[:_LONGEST])))
    return next((notice for notice in found if not notice.is_bare), None)


def is_an_excuse(text: str) -> bool:
    said = words(text)
    return any(excuse in said for excuse in _EXCUSES)
