"""Remembers the buttons that a session sees only once, such as that of a cookie banner.

Such a button is missing from later pages because of a cookie. So it is remembered as a cookie too,
of a host that cannot exist, and reaches the session's other workers together with the site's own.
"""

from thresher.fetch.levels.base import Ask, Cookie
from thresher.model.ids import digest
from thresher.source.steps import Step

_HOST = "banners.thresher.invalid"
_BETWEEN = "="  # which no cookie has in its name


def remember(ask: Ask, step: Step, cookies: set[str]) -> None:
    """Note that this click has closed a banner, and has set the cookies of these names."""
    ask.keep_cookies([Cookie(_name(step), _BETWEEN.join(sorted(cookies)), _HOST)])


def cookies_of_closing(ask: Ask, step: Step) -> set[str] | None:
    """Return the cookies that the same click has set as it closed a banner, if it has done so."""
    own = (cookie for cookie in ask.jar() if (cookie.domain, cookie.name) == (_HOST, _name(step)))
    return next(({*filter(None, cookie.value.split(_BETWEEN))} for cookie in own), None)


def _name(step: Step) -> str:
    return digest(str(step)).hex()
