"""Remembers the buttons that a session sees only once, such as that of a cookie banner.

Such a button is missing from later pages because of a cookie. So it is remembered as a cookie too,
of a host that cannot exist, and reaches the session's other workers together with the site's own.
"""

from thresher.fetch.levels.base import Ask, Cookie
from thresher.model.ids import digest
from thresher.source.steps import Step

_HOST = "banners.thresher.invalid"


def remember(ask: Ask, step: Step) -> None:
    """Note that this click has closed a banner for the rest of the session."""
    ask.keep_cookies([Cookie(_name(step), "closed", _HOST)])


def was_closed(ask: Ask, step: Step) -> bool:
    """Return True if the same click has closed a banner earlier in the session."""
    return any((cookie.domain, cookie.name) == (_HOST, _name(step)) for cookie in ask.jar())


def _name(step: Step) -> str:
    return digest(str(step)).hex()
