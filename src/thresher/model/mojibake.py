"""Detect values that were decoded with the wrong encoding. They are refused, never repaired."""

import re
from functools import cached_property

from turbohtml.detect import Detection, detect

from thresher.model.charsets import UTF8, WESTERN, decode, is_utf8

REPLACEMENT = "\ufffd"
# What letters of other Latin code pages become in windows-1252: "MŸnchen", "Wroc³aw".
_SYMBOL_IN_WORD = re.compile(r"[\x80-\x9f]|[a-z][ŠŽŸ]|[A-Za-z][Ÿƒ„†‡ˆ‰¹³£¥¿][a-z]")


def is_utf8_as_western(text: str) -> bool:
    """Return True if the text is UTF-8 that was read as windows-1252, as "CafÃ©" is."""
    return bool(re.search("[ÂÃ][¡-¿]|â€", text)) or is_utf8(text.encode("cp1252", "replace"))


class MojibakeCheck:
    """Checks the values of one body that was read in `encoding`, which the user may have chosen."""

    def __init__(self, body: bytes, encoding: str, *, is_chosen: bool = False, tld: str = ""):
        self._body, self._encoding, self._is_chosen = body, encoding, is_chosen
        self._tld = tld if re.fullmatch("[a-z]{2}", tld) else "uk"  # so that "£9" is Western

    def affects(self, value: str) -> bool:
        """Return True if this value, taken from the body, was probably decoded wrongly."""
        if value.isascii() or self._is_valid:
            return False
        if REPLACEMENT in value and REPLACEMENT in self._text:
            return True
        if self._is_chosen:
            return False
        is_garbled = _SYMBOL_IN_WORD.search(value) or is_utf8_as_western(value)
        return self._is_wrong_encoding or (self._encoding == WESTERN and bool(is_garbled))

    def cuts(self, value: str) -> bool:
        """Return True if a word at either end of the value runs into a bad byte, as "Caf" may."""
        ends = ((value[:1], REPLACEMENT + value), (value[-1:], value + REPLACEMENT))
        return not self._is_valid and any(end.isalpha() and cut in self._text for end, cut in ends)

    @cached_property
    def guess(self) -> str:
        """The encoding that the bytes look like, whatever their label says."""
        # With no "<" the detector sees no `<meta>`. It takes "§§" for Thai or Russian.
        plain = self._body.replace(b"<", b" ").replace(b"\xa7\xa7", b"")
        options = Detection(0.1, excluded=frozenset({"IBM866", "ISO-8859-5"}), tld=self._tld)
        return UTF8 if is_utf8(self._body) else detect(plain, options).encoding or WESTERN

    @cached_property
    def _is_valid(self) -> bool:
        """True if every byte decodes, so that any U+FFFD is the site's own.

        In UTF-16, half a surrogate pair counts as the site's own.
        """
        if self._encoding.startswith(("UTF-16", "UTF-32")):
            return len(self._body) % 2 == 0
        return self._body.isascii() or (self._encoding == UTF8 and is_utf8(self._body))

    @cached_property
    def _is_wrong_encoding(self) -> bool:
        """True if the whole body is in another encoding, so a wrong value may have no U+FFFD."""
        if self._encoding == UTF8:  # some GBK is valid UTF-8 by chance, but most is not
            not_ascii = len(self._text) - len(self._text.encode("ascii", "ignore"))
            return 2 * self._text.count(REPLACEMENT) > not_ascii and self.guess != WESTERN
        return is_utf8(self._body) or (self._encoding == WESTERN and self.guess != WESTERN)

    @cached_property
    def _text(self) -> str:
        return decode(self._body, self._encoding)
