"""The usual names of the values in a request that are new with each visit."""

import re

_FORGERY_TOKEN = re.compile(
    r".*(csrf|xsrf|nonce|authenticity|verification_?token|form_?key).*|_token", re.IGNORECASE
)
_VIEW_STATE = re.compile(r"__(?!EVENT(TARGET|ARGUMENT)$)[A-Z_]+\d*|.*ViewState")
_SESSION_ID = re.compile(r"token|sid|.*sess(ion)?_?id", re.IGNORECASE)


def is_forgery_token(name: str) -> bool:
    """Return True for a CSRF token's name."""
    return bool(_FORGERY_TOKEN.fullmatch(name))


def is_view_state(name: str) -> bool:
    """Return True for a hidden field in which ASP.NET or JSF keeps the state of its page."""
    return bool(_VIEW_STATE.fullmatch(name))


def may_belong_to_a_session(name: str) -> bool:
    """Return True for either of those, and for a name such as `sid`, which may also name a page."""
    return is_forgery_token(name) or is_view_state(name) or bool(_SESSION_ID.fullmatch(name))
