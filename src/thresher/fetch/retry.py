"""How long to wait before a retry: exponential backoff, and Retry-After."""

import random
from datetime import UTC
from email.utils import parsedate_to_datetime

from thresher.model.capture import Response

_MAX_BACKOFF = 2 * 3600
_JITTER = 0.25
# A host that is held all the time can never be given up on, and is not being spared either.
_MIN_RETRY_AFTER = 1.0
_YEAR = 365 * 24 * 3600


def backoff(first: float, failures: int) -> float:
    """Return the seconds to wait, which double with each failure. Jitter only ever adds to them."""
    wait = first * 2.0 ** min(failures - 1, 60) * (1 + _JITTER * random.random())
    return min(wait, _MAX_BACKOFF)


def retry_after(response: Response) -> float | None:
    """Return the seconds that a response's Retry-After asks for, or None if it is unreadable."""
    asked = (response.header("retry-after") or "").strip()
    # The host's clock may not be ours, so count from its own Date.
    now = _http_date(response.header("date") or "") or response.fetched_at
    if asked.isascii() and asked.replace(".", "", 1).isdecimal():
        wait = min(float(asked), 1e10)
        if abs(wait - now) < _YEAR:  # a Unix time, which as seconds would be decades
            wait -= now
    else:
        wait = (_http_date(asked) or now) - now
    return max(wait, _MIN_RETRY_AFTER) if wait > 0 else None


def _http_date(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
