"""API keys, and who the viewer is."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, ConfigDict, Field

from thresher.api import keys
from thresher.api.keys import Key
from thresher.console.context import Context
from thresher.console.security.sessions import OPERATOR, owner_of
from thresher.queries.filters import Listing

api = APIRouter(tags=["keys"])
pages = APIRouter(include_in_schema=False)


class KeyRequest(BaseModel):
    """The key to make."""

    model_config = ConfigDict(extra="forbid")  # a misspelt read_only must not make an admin

    name: Annotated[str, Field(min_length=1, max_length=keys.LONGEST_NAME)]
    read_only: bool = False


@dataclass(frozen=True)
class NewKey(Key):
    """A key that was just made, with its secret."""

    key: str


@dataclass(frozen=True)
class Me:
    """The sender of the request."""

    owner: str
    name: str
    read_only: bool


@api.get("/api/me")
def me(ctx: Context) -> Me:
    """Whom the console takes you for."""
    return Me(ctx.viewer.owner, ctx.viewer.name, not ctx.viewer.is_admin)


@api.get("/api/keys")
def list_keys(ctx: Context) -> Listing[Key]:
    """Every key, without its secret. For admins only."""
    if not ctx.viewer.is_admin:
        raise HTTPException(403, "Only an admin may see the keys.")
    return Listing(keys.list_keys(ctx.database))


@api.post("/api/keys", status_code=201)
def create_key(ctx: Context, wanted: KeyRequest) -> NewKey:
    """Make a key. This answer is the only time that the secret, `key`, is shown."""
    name = wanted.name.strip()
    # Keys of one name share their saved pages, which another admin must not reach this way.
    may_share = ctx.viewer.owner in (OPERATOR.owner, owner_of(name))
    if not may_share and any(key.name == name for key in keys.list_keys(ctx.database)):
        raise HTTPException(409, "Another key has, or had, that name. Choose a new one.")
    key, secret = keys.create(
        ctx.database, name, read_only=wanted.read_only, made_by=ctx.viewer.name
    )
    return NewKey(**vars(key), key=secret)


@api.delete("/api/keys/{key_id}")
def revoke_key(ctx: Context, key_id: int) -> Key:
    """Stop a key from working at once, with the browser sessions that were opened with it."""
    if key_id == ctx.viewer.key_id:
        raise HTTPException(
            409, "That would lock you out. Use another login, or: thresher keys revoke NAME"
        )
    for key in keys.list_keys(ctx.database):
        if key.id == key_id:
            return keys.revoke(ctx.database, key)
    raise HTTPException(404, "There is no such key.")


@pages.get("/keys")
def keys_page(ctx: Context) -> Response:
    found = sorted(list_keys(ctx).items, key=lambda key: (bool(key.revoked_at), -key.id))
    return ctx.render("keys.html", keys=found)
