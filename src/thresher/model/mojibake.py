"""The check that a value was decoded rightly. It refuses values, and never changes one."""

import re
from functools import cached_property

from turbohtml.detect import Detection, detect

from thresher.model.charsets import UTF8, WESTERN, decode, is_utf8

REPLACEMENT = "\ufffd"
# What letters of other Latin code pages become in windows-1252: "MŸnchen", "Wroc³aw".
_SIGN_IN_A_WORD = re.compile(r"[\x80-\x9f]|[a-z][ŠŽŸ]|[A-Za-z][Ÿƒ„†‡ˆ‰¹³£¥¿][a-z]")


def is_utf8_as_western(text: str) -> bool:
    """Whether it is UTF-8 that was read as windows-1252, as "CafÃ©" is."""
    return bool(re.search("[ÂÃ][¡-¿]|â€", text)) or is_utf8(text.encode("cp1252", "replace"))


class MojibakeCheck:
    """Judges the values of a body that was read in `encoding`, which the user may have chosen."""

    def __init__(self, body: bytes, encoding: str, *, is_chosen: bool = False, tld: str = ""):
        self._body, self._encoding, self._is_chosen = body, encoding, is_chosen
        self._tld = tld if re.fullmatch("[a-z]{2}", tld) else "uk"  # so that "£9" is Western

    def affects(self, value: str) -> bool:
        if value.isascii() or self._is_sound:
            return False
        if REPLACEMENT in value and REPLACEMENT in self._text:
            return True
        if self._is_chosen:
            return False
        is_garbled = _SIGN_IN_A_WORD.search(value) or is_utf8_as_western(value)
        return self._is_in_doubt or (self._encoding == WESTERN and bool(is_garbled))

    def cuts(self, value: str) -> bool:
        """Whether a word at either end of the value goes on with a bad byte, as "Caf" may."""
        ends = ((value[:1], REPLACEMENT + value), (value[-1:], value + REPLACEMENT))
        return not self._is_sound and any(end.isalpha() and cut in self._text for end, cut in ends)

    @cached_property
    def guess(self) -> str:
        """The encoding that the bytes look like, whatever is said of them."""
        # With no "<" the detector sees no `<meta>`. It takes "§§" for Thai or Russian.
        plain = self._body.replace(b"<", b" ").replace(b"\xa7\xa7", b"")
        options = Detection(0.1, excluded=frozenset({"IBM866", "ISO-8859-5"}), tld=self._tld)
        return UTF8 if is_utf8(self._body) else detect(plain, options).encoding or WESTERN

    @cached_property
    def _is_sound(self) -> bool:
        """Whether any U+FFFD is the site's own, as half a surrogate pair in UTF-16 is."""
        if self._encoding.startswith(("UTF-16", "UTF-32")):
            return len(self._body) % 2 == 0
        return self._body.isascii() or (self._encoding == UTF8 and is_utf8(self._body))

    @cached_property
    def _is_in_doubt(self) -> bool:
        """Whether the whole body is in another encoding, so that a value may have no U+FFFD."""
        if self._encoding == UTF8:  # some GBK is valid UTF-8 by chance, but most is not
            not_ascii = len(self._text) - len(self._text.encode("ascii", "ignore"))
            return 2 * self._text.count(REPLACEMENT) > not_ascii and self.guess != WESTERN
        return is_utf8(self._body) or (self._encoding == WESTERN and self.guess != WESTERN)

    @cached_property
    def _text(self) -> str:
        return decode(self._body, self._encoding)
