"""What a browser is given to take steps on a page or to sign in, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec

from thresher.fetch.failures import FetchError
from thresher.model.secrets import Secrets
from thresher.source.login import Login
from thresher.source.steps import Step

if TYPE_CHECKING:
    from thresher.fetch.levels.base import Answer


@dataclass(frozen=True)
class Script:
    """Steps, with their values and the rules on where they may lead."""

    steps: Sequence[Step]
    secrets: Secrets
    # Says why a step may not lead to a URL, if it may not. robots.txt is checked apart.
    refusal: Callable[[str], str | None]
    values: Mapping[str, str] = field(default_factory=dict)  # for the placeholders
    # What the page as it stands would be read as: a verdict, or SIGNED_OUT.
    verdict: Callable[["Answer"], str] = lambda answer: "ok"
    # The error that a JSON reply reports, though its status is 200.
    error_in: Callable[[bytes], str | None] = lambda body: None
    is_later_page: bool = False  # of a list
    login: Login | None = None  # that the steps are for


SIGNED_OUT = "signed out"


class BrowserLogin(msgspec.Struct):
    """What a browser holds and has seen once it is signed in, apart from its cookies."""

    local: list[Any]  # each origin's local storage and IndexedDB, as Playwright gives them
    session: dict[str, dict[str, str]]  # each origin's session storage
    pages: list[str]  # the URLs that it passed up to the last box
    landing: str  # the URL at which it ended
    boxes: list[str]  # selectors for the boxes that it filled, which are gone now
    credential: str | None = None  # the value for the header of `login.token`


class StepFailed(FetchError):
    """A step could not be done. The screenshot shows no secret."""

    screenshot: bytes | None = None  # a PNG
    page: "Answer | None" = None  # as it then was, which may say noarchive
