"""What a route asks for: the home that is served, and who is looking."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Concatenate, ParamSpec, TypeVar

from fastapi import Depends, Request
from sqlalchemy import Connection

from thresher.home import Home
from thresher.runtime.service import Service
from thresher.store.database import Database

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Served:
    """What a console serves: its service's home and open database."""

    service: Service
    allowed_hosts: tuple[str, ...] = ()  # that a saved URL may name, though they are private

    @property
    def home(self) -> Home:
        """The home that is served."""
        return self.service.home

    @property
    def database(self) -> Database:
        """The home's open database."""
        return self.service.database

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
