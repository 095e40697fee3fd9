"""One spelling of a text, in which nothing that tells two things apart is lost."""

import unicodedata

import regex

_IGNORED = regex.compile(r"[™®©℠\p{Cf}]|(?<=\p{L})['’`´ʼ](?=\p{L})")
# NFKC would read 10² as 102, and 1½ as 11/2.
_BEFORE_A_SMALL_NUMBER = regex.compile(r"(?<=\d)(?=\p{No})")
# In other scripts a mark is part of the letter.
_ACCENTS = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")
_PLAIN = str.maketrans("øłđħı\u2044\u2212", "oldhi/-")
_WORD = regex.compile(
    r"""
    (?:(?<![^\s(])-)? (?:(?<![\w.])\.)? \d+ (?:[.,:/]\d+)*  # -1.5 is not 15, nor .5 5
    | [\p{L}\p{M}\p{Nl}\p{No}]+
    | [\p{S}\#%*&]  # C++ is not C, nor $5 €5
    | (?<=\w)-(?!\S)  # A- is not A
    """,
    regex.VERBOSE,
)


def normalised(text: str) -> str:
    """Without case, accents or punctuation, and with one space between words and numbers."""
    text = _BEFORE_A_SMALL_NUMBER.sub(" ", _IGNORED.sub("", text))
    text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKC", text).casefold())
    text = unicodedata.normalize("NFC", _ACCENTS.sub("", text)).translate(_PLAIN)
    return " ".join(_WORD.findall(text))
