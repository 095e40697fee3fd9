"""Bytes to text, for pages, feeds, sitemaps and CSV alike, and what in that text is misread."""

import codecs
import re
from collections import deque
from collections.abc import Sequence
from functools import cached_property
from itertools import islice

from turbohtml.detect import Detection, detect_all

from thresher.model.textfile import encoding_of

UTF8, WESTERN = "UTF-8", "windows-1252"

_BAD = "\ufffd"
_PIECE = 65_536
_SAMPLED_WORDS = 1_000
_NOT_ASCII = re.compile(rb"[\x80-\xff][^\s<>]*")
_LETTERS = re.compile(r"[^\W\d_]+")
_LETTERS_AND_BAD = re.compile(r"(?:[^\W\d_]|\ufffd)++")
# Text in other encodings that is valid UTF-8 by chance: „groß“ in windows-1252, 茅台 in GBK.
_ONE_RARE_PAIR = re.compile(rb"[\0-\x7f]*[\xc6-\xdf][\x80-\xbf][\0-\x7f]*")
_ONLY_PAIRS = re.compile(rb"[^\xe0-\xff]*")
_RICH_IN_PAIRS = ("GBK", "gb18030", "Big5", "EUC-JP", "EUC-KR", "windows-874")
# Two that are hardly in use make words of Western signs: "аг9" of a no-break space and "£9".
_IN_USE = Detection(excluded=frozenset({"IBM866", "ISO-8859-5"}))
# These differ from windows-1252 in a few letters, so that a few words cannot tell them apart.
_OTHER_LATIN = re.compile("windows-125[0478]|ISO-8859-(2|4|13)")
_ENOUGH_WORDS = 5
# What Mac Roman or DOS text looks like in windows-1252, which the detector takes it for.
_NOT_WESTERN = re.compile(r"[\x80-\x9f]|[a-z][ŠŽŸ]|[A-Za-z][Ÿƒ„†‡ˆ‰][a-z]")


def decode(body: bytes, encoding: str) -> str:
    codec = encoding if encoding.startswith("UTF") else f"whatwg-{encoding}"
    return body.decode(codec, "replace").removeprefix("\ufeff")


def is_valid(body: bytes, encoding: str = UTF8) -> bool:
    """For a form of Unicode. A large body is never held as text."""
    pieces = (body[at : at + _PIECE] for at in range(0, len(body), _PIECE))
    try:
        if len(body) <= _PIECE:
            body.decode(encoding)
        else:
            deque(codecs.iterdecode(pieces, encoding), maxlen=0)
    except UnicodeError:
        return False
    return True


def looks_misread(text: str) -> bool:
    """For text whose bytes are lost: it has U+FFFD, or is UTF-8 that was read as windows-1252."""
    return _BAD in text or Decoding(text.encode("cp1252", "replace"), [WESTERN]).encoding == UTF8


def start_of(body: bytes, size: int) -> str:
    """Enough to tell a format by, whatever the encoding."""
    return decode(body[:size], encoding_of(body).upper())


def _is_another_word(data: bytes, encoding: str) -> bool:
    """Whether this encoding makes a word of it, not as short as a unit, that is not Western."""
    words, western = (set(_LETTERS.findall(decode(data, name))) for name in (encoding, WESTERN))
    return any(len(set(word)) > 1 and len(word.encode()) > 3 for word in words - western)


class Decoding:
    """A body's encoding: by its byte order mark, as UTF-8 if it is that, by a label, or guessed.

    `labels` are what is said of it, the weightiest first. With `is_chosen` that one is the user's.
    """

    def __init__(self, body: bytes, labels: Sequence[str] = (), *, is_chosen: bool = False) -> None:
        self._body, self._labels = body, labels
        self._is_chosen, self._is_guessed = is_chosen, False
        if (marked := encoding_of(body)) != "utf-8" or body.startswith(codecs.BOM_UTF8):
            self.encoding = marked.upper()
        elif (labels and labels[0] == UTF8) or self._is_mostly_utf8:
            self.encoding = UTF8
        elif labels:
            self.encoding = labels[0]
        else:
            self.encoding, self._is_guessed = self._guess, True

    @property
    def text(self) -> str:
        return decode(self._body, self.encoding)

    @property
    def utf8(self) -> bytes:
        """Not a copy, if it can be helped: a sitemap may take 100 MB."""
        is_shifted = self.encoding.startswith(("UTF", "ISO-2022"))
        if self.encoding == UTF8 or (self._body.isascii() and not is_shifted):
            return self._body.removeprefix(codecs.BOM_UTF8)
        return self.text.encode()

    @property
    def is_known(self) -> bool:
        """Plain ASCII with no label is read as windows-1252, which says nothing of its server."""
        return not (self._is_guessed and self.encoding == WESTERN and self._body.isascii())

    @property
    def is_western(self) -> bool:
        """Whether the bytes look like windows-1252, with no word in UTF-8 among them."""
        return not (self._is_whole or self._utf8_words) and self._guess == WESTERN

    def misreads(self, value: str) -> bool:
        """Whether a value that was taken from the text has characters that did not decode."""
        if value.isascii():
            return False
        characters, pieces = self._misread
        return not characters.isdisjoint(value) or any(piece in value for piece in pieces)

    def ends_at_a_fault(self, value: str) -> bool:
        """Whether a value starts or ends within a word that did not decode, as "Caf" does."""
        words = _LETTERS.findall(value) if self._fragments else []
        return not self._fragments.isdisjoint(words[:1] + words[-1:])

    @cached_property
    def _fragments(self) -> set[str]:
        """The letters that the text has only beside a bad byte."""
        words = set() if self._is_whole else set(_LETTERS_AND_BAD.findall(self.text))
        return {part for word in words for part in word.split(_BAD)} - words

    @property
    def likely(self) -> str:
        """The encoding to try for text that was misread."""
        if self._utf8_words and not self._is_in_doubt:
            return UTF8 if self.encoding != UTF8 else WESTERN
        return self._guess

    @cached_property
    def _misread(self) -> tuple[set[str], set[str]]:
        """Characters, and longer pieces of text."""
        if self._is_whole and self.encoding.startswith("UTF"):
            return set(), set()
        if self._is_in_doubt:
            return {character for character in set(self.text) if not character.isascii()}, set()
        pieces = set()
        if self.encoding == WESTERN:  # its template may be filled from a database in UTF-8
            runs = re.findall(rb"[\x80-\xff]+", b" ".join(self._utf8_words))
            pieces = {decode(run, WESTERN) for run in runs}
        return set() if self._is_whole else {_BAD}, pieces

    @cached_property
    def _is_in_doubt(self) -> bool:
        """Whether the encoding may be wrong for the body as a whole."""
        if self._is_guessed:
            if _OTHER_LATIN.fullmatch(self.encoding) and len(set(self._words)) < _ENOUGH_WORDS:
                return True
            return bool(_NOT_WESTERN.search(decode(self._sample, self.encoding)))
        # Servers put these two labels on whatever they send.
        if self.encoding not in (UTF8, WESTERN) or self._is_chosen or self._is_mostly_utf8:
            return False
        return self._guess not in (UTF8, WESTERN) and not _OTHER_LATIN.fullmatch(self._guess)

    @cached_property
    def _is_whole(self) -> bool:
        """Whether every byte decodes. In Unicode, a site may send U+FFFD itself."""
        if not self.encoding.startswith("UTF"):
            return _BAD not in self.text
        return is_valid(self._body, self.encoding)

    @cached_property
    def _guess(self) -> str:
        """The detector's answer, unless it rests on signs and not on words: "£9" is not "Ł9"."""
        best, *others = detect_all(self._sample or self._body, _IN_USE)
        if not self._words or best.encoding in (None, UTF8, WESTERN):
            return best.encoding or WESTERN
        western = max((one.confidence for one in others if one.encoding == WESTERN), default=0)
        changed = sum(_is_another_word(word, str(best.encoding)) for word in self._words)
        is_clear = western < 0.8 * best.confidence and 5 * changed >= len(self._words)
        return str(best.encoding) if is_clear else WESTERN

    @cached_property
    def _sample(self) -> bytes:
        return b"".join(word + b" " for word in self._words)

    @cached_property
    def _words(self) -> list[bytes]:
        """The first that are not ASCII, each with a few of the bytes before it."""
        words, end = [], 0
        found = () if self._body.isascii() else _NOT_ASCII.finditer(self._body)
        for word in islice(found, _SAMPLED_WORDS):
            words.append(self._body[max(end, word.start() - 8) : word.end()])
            end = word.end()
        return words

    @cached_property
    def _utf8_words(self) -> list[bytes]:
        valid = [word for word in self._words if is_valid(word)]
        if UTF8 in self._labels:
            return valid
        is_rich = any(label in _RICH_IN_PAIRS for label in self._labels)
        by_chance = _ONLY_PAIRS if is_rich else _ONE_RARE_PAIR
        return [word for word in valid if not by_chance.fullmatch(word)]

    @property
    def _is_mostly_utf8(self) -> bool:
        """Bad bytes are forgiven only under no label, or one that servers put on anything."""
        bad = sum(not is_valid(word) for word in self._words)
        is_opposed = set(self._labels[:1]) - {UTF8, WESTERN}
        return len(self._utf8_words) >= max(bad, 1) and not (bad and is_opposed)
