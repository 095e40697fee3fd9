"""What a route asks for: the home that is served, and who is looking."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Concatenate, ParamSpec, TypeVar

from fastapi import Depends, Request, Response
from sqlalchemy import Connection

from thresher.api import console_tasks
from thresher.console.rendering import render
from thresher.home import Home
from thresher.queries.tasks import Errand
from thresher.runtime.service import Service
from thresher.store.database import Database
from thresher.store.runtime.tasks import ConsoleKind
from thresher.store.sources import StoredSource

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


@dataclass(frozen=True, kw_only=True)
class RequestContext(Served):
    """What a route works with: all that is served, and the request that it answers."""

    request: Request

    @property
    def viewer(self) -> Viewer:
        """The sender of the request, as the guard identified them."""
        viewer: Viewer = self.request.state.viewer
        return viewer

    def render(self, template: str, *, status: int = 200, **values: Any) -> Response:
        """Answer with a template, which is given the values."""
        return render(self.request, template, status=status, **values)

    def start_task(self, source: StoredSource, kind: ConsoleKind, ids: Sequence[int]) -> Errand:
        """Queue a console task in the viewer's name."""
        return console_tasks.start(self.service, source, kind, ids, self.viewer.name)


async def _context(request: Request) -> RequestContext:
    return RequestContext(**vars(request.app.state.served), request=request)


Context = Annotated[RequestContext, Depends(_context)]
