"""Tell from its name and its value whether a parameter is a credential."""

import re

# Names are compared in lower case, without punctuation.
_ALWAYS = re.compile(
    r".*(api|access|secret|auth|subscription|consumer|private|developer)key"
    r"|.*(api|access|auth|app|private|bearer|refresh|security)token|(app|ws)key|(id|ws)token"
    r"|.*(secret|assertion)|jwt|tokenauth"
)
_PASSWORD = re.compile(
    r".*(passw(ord|ort|d)|passphrase|kennwort|wachtwoord|motdepasse|contrase.?a)|pwd?|psw|senha|mdp"
)
_USER = re.compile(r".*(user(name|id)?|login|e?mail)")
# These also name things that are no secret, so the value decides.
_UNLESS_WORDS = re.compile(r".*(authorization|credentials?)|pass")
_IF_RANDOM = re.compile(r"(user|session|account|client)?token|auth|(xamz)?sig(nature)?|appid")
_IF_RANDOM_AND_ALONE = re.compile(r"(user|service|account|client|licen[cs]e)?key")
_IF_LONG_AND_ALONE = re.compile(r"(?!.*(pag|next|cursor|contin|sync)).*(token|key|code)|bearer|ak")

ISSUED = re.compile(
    r"(?<![\w-])(?:(?:[sr]k_(?:live|test)_|sk-|gh[opsu]_|github_pat_|glpat-|xox[abp]-|shpat_)"
    r"(?=[\w-]{0,100}\d)[\w-]{10,}|AIza[\w-]{30,})"
)
_WORDS = re.compile(r"(?:(?:[A-Z]?[a-z]{2,15}|[A-Z]{2,8}|\d{1,4})(?:[ _./-]|$))+")
_RANDOM_RUN = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{8}|[a-z]{16}|secret|token", re.I)
_GENERATED = re.compile(
    r"(?i:(?:[a-z]+\d+){3}|[\da-f]{8}-[\da-f]{4}-)|^(?=.*\d).*([a-z]+[A-Z]+){3}"
)
_UUID = re.compile(r"[\da-fA-F]{8}-[\da-fA-F]{4}-")
_MIXED_CASE = re.compile(r"(?:[a-z]+[A-Z]+){3}")
_SHORTEST, SHORTEST_RANDOM, _SHORTEST_UNNAMED, _LONG = 4, 12, 16, 24
_JUDGED = 100  # characters: the patterns are slow on long texts


def is_certain(name: str, value: str) -> bool:
    """Whether it is a credential that no page could have as its data."""
    is_named = _ALWAYS.fullmatch(_plain(name)) or names_a_password(name)
    is_one = (is_named and len(value) >= SHORTEST_RANDOM) or ISSUED.fullmatch(value)
    return bool(is_one) and _is_literal(value) and not _WORDS.fullmatch(value)


def is_likely(name: str, value: str, *, is_alone: bool = True, has_user: bool = False) -> bool:
    """Whether it is taken for a credential.

    A `key` that is not alone, but has another value in each request, picks what is asked for, as
    an id does. `has_user` says that a user is named beside it.
    """
    plain = _plain(name)
    if not _is_literal(value) or value in ("true", "false", "null"):
        return False
    if _ALWAYS.fullmatch(plain) or names_a_password(name) or is_certain(name, value):
        return True
    if _UNLESS_WORDS.fullmatch(plain):
        return has_user or not _WORDS.fullmatch(value)
    if value.startswith("0x"):  # a ledger's address
        return False
    if _IF_RANDOM.fullmatch(plain) or (is_alone and _IF_RANDOM_AND_ALONE.fullmatch(plain)):
        is_random = any(sign.search(value[:_JUDGED]) for sign in (_RANDOM_RUN, _UUID, _MIXED_CASE))
        return is_random and len(value) >= SHORTEST_RANDOM
    is_long = len(value) >= _LONG and is_generated(value) and not _UUID.match(value)
    return is_long and is_alone and bool(_IF_LONG_AND_ALONE.fullmatch(plain))


def is_generated(text: str) -> bool:
    """Whether a text with no name, such as a step of a URL's path, is a token and not a slug."""
    start = text[:_JUDGED]
    return len(text) >= _SHORTEST_UNNAMED and bool(_GENERATED.search(start) or ISSUED.match(start))


def names_a_password(name: str) -> bool:
    return bool(_PASSWORD.fullmatch(_plain(name)))


def names_a_user(name: str) -> bool:
    return bool(_USER.fullmatch(_plain(name)))


def _is_literal(value: str) -> bool:
    """Whether it holds no variable, no input, and nothing that a variable could not."""
    return len(value) >= _SHORTEST and not re.search(r"\{\w[^{}]*\}|[\x00-\x1f\x7f\ufffd]", value)


def _plain(name: str) -> str:
    return re.sub("[^a-z]", "", name[-_JUDGED:].lower())
