"""How a source signs in."""

from typing import Literal

from thresher.source.selectors import CssQuery
from thresher.source.values import (
    Section,
    Text,
)


class Login(Section):
    """A form to sign in with. Its hidden fields are sent as a browser would."""

    url: str
    """The page that shows the form."""
    form: CssQuery = "form:has(input[type=password])"
    fill: dict[str, Text]
    """Values by the name of their input, such as {password: "${PASSWORD}"}."""
    success: CssQuery | None = None
    """What the next page shows only to someone who is signed in. Default: anything but the form."""


class OAuth2(Section):
    """Client credentials, for a bearer token that is renewed as needed."""

    url: str
    """The token endpoint."""
    client_id: Text
    client_secret: Text
    form: dict[str, Text] = {}
    """Further parameters, such as scope or audience."""
    send_as: Literal["basic", "form"] = "basic"
    """Where the endpoint wants the id and the secret."""
