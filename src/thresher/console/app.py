"""The application: every router, behind the guard."""

import importlib
import pkgutil
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, Depends, FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp, Receive, Scope, Send

from thresher.console import dependencies, errors, routes
from thresher.console.context import Served
from thresher.console.security.guard import Auth, Guard
from thresher.console.security.headers import with_headers
from thresher.console.security.policy import Policy
from thresher.ops.monitoring.monitor import Monitor
from thresher.runtime.status import ServiceStatus

_REFUSED = {"model": errors.Failure, "description": "Refused, and why"}
_AWAY = {"model": errors.Failure, "description": "The database or the bucket is away"}


class _Console(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        # Outermost, so that a 500 has the headers too.
        return with_headers(_head_as_get(super().build_middleware_stack()))

    def openapi(self) -> dict[str, Any]:
        """Describe the API, and declare the key for all routes, as none knows of the guard."""
        described = super().openapi()
        bearer = {"type": "http", "scheme": "bearer", "description": "thresher keys create NAME"}
        described.setdefault("components", {})["securitySchemes"] = {"key": bearer}
        described["security"] = [{"key": []}]
        return described


def _head_as_get(app: ASGIApp) -> ASGIApp:
    """Answer HEAD as GET, which FastAPI does not. The server then leaves the body out."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        is_head = scope.get("method") == "HEAD"
        await app({**scope, "method": "GET"} if is_head else scope, receive, send)

    return serve


def create_app(
    served: Served, policy: Policy | None = None, status: ServiceStatus | None = None
) -> FastAPI:
    """Make the console's application. `status` is that of a scheduler in the same process."""
    app = _Console(
        title="thresher",
        version=version("thresher"),
        docs_url=None,  # both pages would load their scripts from a CDN
        redoc_url=None,
        dependencies=[Depends(dependencies.refuse_unknown_parameters)],
        responses={"4XX": _REFUSED, 503: _AWAY},
    )
    app.state.served, app.state.monitor = served, Monitor(served.home, status)
    app.state.auth = Auth.of(served.database, policy or Policy())
    for router in routers():
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[("thresher.console", "static")]))
    for kind in (*errors.EXPECTED, Exception):
        app.add_exception_handler(kind, errors.answer)
    app.add_middleware(Guard, auth=app.state.auth)
    return app


def routers() -> Iterator[APIRouter]:
    """Yield the JSON router and the page router of every module of routes."""
    for found in pkgutil.iter_modules(routes.__path__, f"{routes.__name__}."):
        module = importlib.import_module(found.name)
        yield from (getattr(module, name) for name in ("api", "pages") if hasattr(module, name))
