"""What a route asks for: the home that is served, and who is looking."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from thresher.home import Home
from thresher.store.database import Database


@dataclass(frozen=True)
class Served:
    home: Home
    database: Database
    allowed_hosts: tuple[str, ...] = ()  # that a saved URL may name, though they are private


@dataclass(frozen=True)
class Viewer:
    owner: str  # whose saved pages and searches these are
    name: str
    is_admin: bool
    csrf_token: str = ""  # empty for a key, which a browser never sends unasked
    key_id: int | None = None


async def _served(request: Request) -> Served:
    served: Served = request.app.state.served
    return served


async def _viewer(request: Request) -> Viewer:
    viewer: Viewer = request.state.viewer
    return viewer


Here = Annotated[Served, Depends(_served)]
Who = Annotated[Viewer, Depends(_viewer)]
