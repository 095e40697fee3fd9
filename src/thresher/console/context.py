"""What a route asks for: the home that is served, and who is looking."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Concatenate, ParamSpec, TypeVar

from fastapi import Depends, Request
from sqlalchemy import Connection

from thresher.home import Home
from thresher.store.database import Database

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Served:
    """The home that the console serves, with its open database."""

    home: Home
    database: Database
    allowed_hosts: tuple[str, ...] = ()  # that a saved URL may name, though they are private

    def query(
        self, query: Callable[Concatenate[Connection, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call a query with a read connection, and return its result."""
        with self.database.read() as conn:
            return query(conn, *args, **kwargs)


@dataclass(frozen=True)
class Viewer:
    """The person or key that sent the request."""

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


ServedDep = Annotated[Served, Depends(_served)]
ViewerDep = Annotated[Viewer, Depends(_viewer)]
