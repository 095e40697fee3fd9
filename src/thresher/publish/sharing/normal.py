"""One spelling of a text, in which nothing that tells two things apart is lost."""

import unicodedata

import regex

_IGNORED = regex.compile(r"[™®©℠\p{Cf}]")
_ADDRESS = regex.compile(
    r"""(
    \b(?:https?://|www\.) \S* [^\s.,;:!?/'"’”)\]>]  # without the punctuation that follows it
    | (?<![\w.%+'-]) [\w.%+'-]++ @ [\w-]++ (?:\.[\w-]++)+
    )""",
    regex.VERBOSE | regex.IGNORECASE,
)
_APOSTROPHE = regex.compile(r"(?<=\p{L})['’`´ʼ](?=\p{L})|(?<=\d)['’`´ʼ](?=[sS]\b)")
_INCHES = regex.compile(r"(?<=\p{N})(?:[″“”＂]|['’′`´ʼ]{2})")
_FEET = regex.compile(r"(?<=\p{N})[’′`´ʼ]")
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
    | (?<=\d)['"]  # 6 feet are not 6 inches
    | (?<=\w)-(?!\S)  # A- is not A
    """,
    regex.VERBOSE,
)


def normalised(text: str) -> str:
    """Without case, accents or punctuation, and with one space between words and numbers."""
    words = []
    for place, piece in enumerate(_ADDRESS.split(_IGNORED.sub("", text))):
        is_address = place % 2
        words += [unicodedata.normalize("NFKC", piece).casefold()] if is_address else _words(piece)
    return " ".join(words)


def _words(text: str) -> list[str]:
    text = _FEET.sub("'", _INCHES.sub('"', _APOSTROPHE.sub("", text)))
    text = _BEFORE_A_SMALL_NUMBER.sub(" ", text)
    text = unicodedata.normalize("NFKD", unicodedata.normalize("NFKC", text).casefold())
    text = unicodedata.normalize("NFC", _ACCENTS.sub("", text)).translate(_PLAIN)
    return _WORD.findall(text)
