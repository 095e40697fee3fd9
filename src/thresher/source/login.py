"""How a source signs in."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, model_validator

from thresher.model import urls
from thresher.source.selectors import CssQuery, JsonQuery
from thresher.source.steps import Steps
from thresher.source.values import HeaderName, Section, Text


class StoredToken(Section):
    """Where an application keeps the token that plain HTTP is to send."""

    storage: Text | None = None
    """Its key in local or session storage. Default: what the application sends in `header`."""
    json_: JsonQuery | None = pydantic.Field(default=None, alias="json")
    """Its path, if what is stored is JSON."""
    header: HeaderName = "Authorization"
    """The header to send it in. In Authorization, it follows "Bearer"."""

    @model_validator(mode="after")
    def _has_a_key_for_its_path(self) -> Self:
        if self.json_ and not self.storage:
            raise ValueError("`json` is a path in what is stored. Name its key in `storage`.")
        return self


def _token(value: Any) -> Any:
    if isinstance(value, bool):
        return {} if value else None
    return {"storage": value} if isinstance(value, str) else value


class Login(Section):
    """How to sign in: with a form's `fill`, or with `steps` in a browser."""

    url: str
    """The page that shows the form."""
    form: CssQuery = "form:has(input[type=password])"
    fill: dict[str, Text] = {}
    """Values by the name of their input, such as {password: "${PASSWORD}"}."""
    steps: Steps = ()
    """What a browser does to sign in, in place of `fill`."""
    success: CssQuery | None = None
    """What the next page shows only to someone who is signed in. Default: anything but the form."""
    token: Annotated[
        StoredToken | None, BeforeValidator(_token, json_schema_input_type=bool | str | StoredToken)
    ] = pydantic.Field(default_factory=StoredToken)
    """With `steps`, the token for plain HTTP: its key in storage, or false to send none."""

    @model_validator(mode="after")
    def _signs_in_one_way(self) -> Self:
        given = self.model_fields_set
        if self.steps and (of_a_form := given & {"fill", "form"}):
            raise ValueError(
                f"`{min(of_a_form)}` is for a login with no `steps`. Keep one of them."
            )
        if not self.steps and "fill" not in given:
            example = 'fill: {user: "${USER}", password: "${PASSWORD}"}'
            raise ValueError(f"`fill` is missing. Add it, like this: {example}. Or give `steps`.")
        if not self.steps and "token" in given:
            raise ValueError("`token` is read from a browser. Sign in with `steps`, or remove it.")
        return self

    def own_page(self, starts: Iterable[str]) -> str | None:
        """Return the address of its page, which links are not followed to.

        An application that signs in at a route, or where it also shows its data, has no such page.
        """

        def address(url: str) -> str:
            return urls.canonical(urls.absolute(url.strip()) or "").partition("?")[0]

        own = address(self.url)
        is_shared = self.steps and ("#" in self.url or own in map(address, starts))
        return None if is_shared else own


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
