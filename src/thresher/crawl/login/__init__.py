"""Sign in, once for all of a run's workers, and again when the login lapses.

`authenticator` shares the login between workers. It gets it by `form`, `browser` or `oauth2`, as a
`grant`, and `signs` tells from a page whether it still holds.
"""

from thresher.crawl.login.authenticator import Authenticator
from thresher.crawl.login.grant import LoginRefused

__all__ = ["Authenticator", "LoginRefused"]
