"""The reasons for a failure that are read back after they have been stored.

Dead letters, attempts and hosts keep only a sentence, so its first words are a stored format. They
are defined here, and no other module decides anything by the words of a failure.
"""

# Of a page.
BLOCKED = "blocked: "
NOT_RENDERED = "not rendered: "

# Of a host that a run gave up on.
LOGIN_FAILED = "the login failed"
NO_LOGIN = f"{LOGIN_FAILED} for now"
NO_ROBOTS = "robots.txt cannot be read"
_DEFERRED = ("HTTP ", "it answered ", "an earlier Crawl-delay")


def is_block(reason: str) -> bool:
    """Return True if a page failed because the site keeps bots out."""
    return reason.startswith((BLOCKED, "HTTP 403"))


def is_temporary(reason: str) -> bool:
    """Return True if a host that was given up on may answer a later run of the same source."""
    return reason.startswith((NO_ROBOTS, NO_LOGIN, *_DEFERRED))
