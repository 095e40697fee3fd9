"""Prepare text for the index, and parse what a person typed into an FTS5 query."""

import re
import unicodedata
from typing import NamedTuple

import regex

from thresher.model import urls
from thresher.model.ids import digest

LONGEST_QUERY = 500  # characters; the rest is left out
MOST_TERMS = 24

_GAP = "\u2063"  # it parts words, and is never shown
_TAG = "\ue000"  # no text and no query holds it, so neither can pass for a tag
_UNSTORED = regex.compile(r"[\x00-\x08\x0b-\x1f\x7f\u2063\p{Co}\p{Cs}]")
_UNSEEN = re.compile("[\u00ad\ufe0e\ufe0f]")  # a soft hyphen, and the choice of an emoji's look
# These scripts put no space between words, so each sign is a word, and a query for it a phrase.
_SIGN = regex.compile(
    r"([\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\u30fc\p{So}"
    r"\p{Emoji_Modifier}])"
)
_HAS_A_WORD = regex.compile(r"[\p{L}\p{N}\p{So}]")
_TERM = re.compile(r'(?:domain|site):(?P<domain>\S+)|"(?P<phrase>[^"]*)"|(?P<word>[^\s"]+)', re.I)


def to_indexed(text: str) -> str:
    """Return text as the index stores it: normalized, and with unspaced scripts split up."""
    text = _UNSTORED.sub(" ", text)
    if text.isascii():
        return text
    return _SIGN.sub(rf"{_GAP}\1{_GAP}", unicodedata.normalize("NFC", _UNSEEN.sub("", text)))


def to_display(text: str) -> str:
    """Return stored text as it is shown."""
    return text.replace(_GAP, "")


def place_of(url: str) -> str:
    """Return a URL's place: its host reversed, like `com.example.www.:443/`.

    The place of a domain is then a prefix of the places of all its hosts.
    """
    name, _, port = urls.host_of(url).rpartition(":")
    return ".".join(reversed(name.rstrip(".").split("."))) + f".:{port}/"


def domain_of(place: str) -> str:
    """Return the host's name in a place."""
    return ".".join(reversed(place.rpartition(".:")[0].split(".")))


def tags_of(place: str, account: str) -> str:
    """Return the hidden words by which queries filter a page: its domains and its owner."""
    domains = [place[: dot.end()] for dot in re.finditer(r"\.", place)]
    owners = ["private", f"of {account}"] if account else []
    return " ".join(map(_tag, [place, *domains, *owners]))


def _tag(name: str) -> str:
    return f"{_TAG}{digest(name).hex()[:20]}0"  # the stemmer leaves what ends in a digit


class Query(NamedTuple):
    """A parsed search query."""

    text: str  # as typed, but fit to store and show
    terms: tuple[str, ...]  # words and phrases, all of which a page must have
    places: tuple[str, ...]  # it must be in one of them

    @classmethod
    def parse(cls, typed: str) -> "Query":
        """Parse words, "phrases" and `domain:` filters. No input is an error."""
        text = " ".join(_UNSTORED.sub(" ", typed.strip()[: LONGEST_QUERY + 1]).split())
        if len(text) > LONGEST_QUERY:  # half a word would find nothing
            text = text.rpartition(" ")[0] or text[:LONGEST_QUERY]
        terms: dict[str, None] = {}
        places: dict[str, None] = {}
        for found in _TERM.finditer(re.sub("[“”„]", '"', text)):
            if domain := found["domain"]:
                places[_place_named(domain.strip('"'))] = None
            elif _HAS_A_WORD.search(term := found["phrase"] or found["word"] or ""):
                terms[to_indexed(term)] = None
        return cls(text, tuple(terms)[:MOST_TERMS], tuple(places)[:MOST_TERMS])

    @property
    def is_one_word(self) -> bool:
        """Whether it is a single plain word, which is cheap to rank."""
        return len(self.terms) == 1 and self.terms[0].isalnum()

    @property
    def words(self) -> str:
        """The terms in FTS5's syntax, in which nothing within quotes has a meaning."""
        return " AND ".join(f'"{term}"' for term in self.terms)

    def expression(self, account: str) -> str:
        """Return the whole FTS5 query, which leaves out other accounts' saved pages."""
        within = " OR ".join(map(_tag, self.places))
        wanted = f"{self.words} AND ({within})" if within else self.words
        return f"({wanted}) NOT ({_tag('private')} NOT {_tag(f'of {account}')})"


def _place_named(domain: str) -> str:
    """Return the place of a `domain:` filter, which may be a URL. Nonsense matches nothing."""
    host = re.sub(r"^(\w+://)?(\*?\.)?", "", domain).partition("/")[0]
    if (url := urls.absolute(f"http://{host}/")) is None:
        return "?"
    place = place_of(url)
    return place if re.search(r":\d+$", host) else place.rpartition(":")[0]
