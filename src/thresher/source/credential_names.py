"""Every rule that tells a credential by its name, or by the look of its value.

The rules differ on purpose, since a wrong guess costs something else in each place:

- A parameter that is taken for a credential becomes a variable, and is masked in pages. An id
  would be lost that way, so its name must be exact, or its value look random.
- A header or login field is redacted only in the stored source, so a hint in its name is enough.
- A response's header may be the cursor that `paginate` reads, so only well-known ones are dropped.
"""

import re

MIN_RANDOM_LENGTH = 12
_MIN_LENGTH, _MIN_UNNAMED_LENGTH, _LONG = 4, 16, 24
_MAX_EXAMINED = 100  # characters: the patterns are slow on long texts

# The names of parameters, in lower case and without punctuation.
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

# The names of variables.
_VARIABLE = re.compile(
    r"(token|secret|key|pass(word|wd|phrase|code)?|pwd|cookie|session|sid|authorization|"
    r"credentials?|signature|(?<![a-z])(auth|pin|pw|sig|jwt|pat))([_-]?(id|\d+))?=?$",
    re.IGNORECASE,
)

# The names of the headers, cookies and login fields that a source writes.
_HINT = re.compile("auth|cookie|token|secret|key|pass|pw|pin|session", re.IGNORECASE)
_SESSION_COOKIE = re.compile("sid$|sess|auth|token|jwt|login|remember", re.IGNORECASE)
_ROTATING = re.compile("auth|token|key|secret|pass|session", re.IGNORECASE)
_USUAL_HEADER = re.compile(
    "accept|user-agent|referer|origin|from|dnt|sec-|cache-control|pragma|priority|connection|te$"
    "|upgrade-insecure|content-type|x-requested-with",
    re.IGNORECASE,
)

# The names of headers on their way to the archive.
_ARCHIVED_REQUEST_HEADERS = ("user-agent", "accept", "if-", "content-type")
_TOKEN_KINDS = ("access", "amz-security", "api", "auth", "csrf", "id", "refresh", "session", "xsrf")
CREDENTIAL_RESPONSE_HEADERS = frozenset({"set-cookie", "set-cookie2", "authorization"}) | {
    f"{prefix}{kind}-{noun}"
    for prefix in ("", "x-")
    for kind in _TOKEN_KINDS
    for noun in ("key", "token")
}
_IMPORTED_HEADER = re.compile("cookie|authorization|authentication|(api-?key|token)$", re.I)
_CURSOR_HEADER = re.compile("next|page|continu|cursor", re.IGNORECASE)

# Values.
VENDOR_TOKEN = re.compile(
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


def is_certain_credential(name: str, value: str) -> bool:
    """Return True if a parameter is a credential that no page could have as its data."""
    is_named = _ALWAYS.fullmatch(_letters(name)) or is_password_name(name)
    is_credential = (is_named and len(value) >= MIN_RANDOM_LENGTH) or VENDOR_TOKEN.fullmatch(value)
    return bool(is_credential) and _is_literal(value) and not _WORDS.fullmatch(value)


def is_likely_credential(
    name: str, value: str, *, is_alone: bool = True, has_user: bool = False
) -> bool:
    """Return True if a parameter is to be treated as a credential.

    A `key` that is not alone, but has another value in each request, picks what is asked for, as
    an id does. `has_user` says that a user is named beside it.
    """
    letters = _letters(name)
    if not _is_literal(value) or value in ("true", "false", "null"):
        return False
    if _ALWAYS.fullmatch(letters) or is_password_name(name) or is_certain_credential(name, value):
        return True
    if _UNLESS_WORDS.fullmatch(letters):
        return has_user or not _WORDS.fullmatch(value)
    if value.startswith("0x"):  # a ledger's address
        return False
    if _IF_RANDOM.fullmatch(letters) or (is_alone and _IF_RANDOM_AND_ALONE.fullmatch(letters)):
        start = value[:_MAX_EXAMINED]
        is_random = any(sign.search(start) for sign in (_RANDOM_RUN, _UUID, _MIXED_CASE))
        return is_random and len(value) >= MIN_RANDOM_LENGTH
    is_long = len(value) >= _LONG and looks_generated(value) and not _UUID.match(value)
    return is_long and is_alone and bool(_IF_LONG_AND_ALONE.fullmatch(letters))


def looks_generated(text: str) -> bool:
    """Return True if a text with no name, such as a URL's path segment, is a token, not a slug."""
    start = text[:_MAX_EXAMINED]
    is_token = _GENERATED.search(start) or VENDOR_TOKEN.match(start)
    return len(text) >= _MIN_UNNAMED_LENGTH and bool(is_token)


def is_password_name(name: str) -> bool:
    """Return True if a parameter or a form's field is named as a password."""
    return bool(_PASSWORD.fullmatch(_letters(name)))


def is_user_name(name: str) -> bool:
    """Return True if a parameter or a form's field is named as a user or an email address."""
    return bool(_USER.fullmatch(_letters(name)))


def ends_like_credential(text: str) -> bool:
    """Return True if a variable's name, or the text just before it, marks it as a credential.

    Any variable is masked. One that is not a credential may also be a page's data, as a town is.
    """
    return bool(_VARIABLE.search(text))


def hints_at_credential(name: str) -> bool:
    """Return True if a header, or a key of `login.fill` or `oauth2`, may hold a credential."""
    return bool(_HINT.search(name))


def is_credential_header(name: str, value: str) -> bool:
    """Return True if a request's own header may hold a credential, by its name or a variable."""
    return hints_at_credential(name) or "${" in value


def is_session_cookie(name: str) -> bool:
    """Return True if a cookie's token is to be masked in pages. No cookie is ever stored."""
    return bool(_SESSION_COOKIE.search(name))


def is_rotating_credential(name: str) -> bool:
    """Return True if a header or cookie may get a new value without changing what a site answers.

    This is narrower than `hints_at_credential`, as `Cookie` or `X-Shipping` may well choose a page.
    It decides a digest that is stored with each page, so a change has them all fetched again.
    """
    return bool(_ROTATING.search(name))


def is_usual_header(name: str) -> bool:
    """Return True for a header that any browser sends, and that so cannot say who is asking."""
    return bool(_USUAL_HEADER.match(name))


def is_archivable_request_header(name: str) -> bool:
    """Return True for the few headers of a request that are known to hold no credential."""
    return name.lower().startswith(_ARCHIVED_REQUEST_HEADERS)


def is_imported_credential_header(name: str) -> bool:
    """Return True if a response's header is dropped when another tool's archive is imported.

    These go as well as CREDENTIAL_RESPONSE_HEADERS, since that tool's secrets are unknown and so
    cannot be masked by their values.
    """
    return bool(_IMPORTED_HEADER.search(name)) and not _CURSOR_HEADER.search(name)


def _is_literal(value: str) -> bool:
    """Return True if a value holds no variable, no input, and nothing that a variable could not."""
    return len(value) >= _MIN_LENGTH and not re.search(r"\{\w[^{}]*\}|[\x00-\x1f\x7f\ufffd]", value)


def _letters(name: str) -> str:
    return re.sub("[^a-z]", "", name[-_MAX_EXAMINED:].lower())
