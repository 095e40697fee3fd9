"""The application: every router, behind the guard."""

import importlib
import pkgutil
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.types import ASGIApp

from thresher.console import endpoints, failures, pages
from thresher.console.context import Served
from thresher.console.security.guard import Gate, Guard
from thresher.console.security.headers import with_headers
from thresher.console.security.policy import Policy
from thresher.ops.monitoring.monitor import Monitor
from thresher.run.pulse import Pulse

_REFUSED = {"model": failures.Failure, "description": "Refused, and why"}
_AWAY = {"model": failures.Failure, "description": "The database or the bucket is away"}


class _Console(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        return with_headers(super().build_middleware_stack())  # outermost, so a 500 has them too

    def openapi(self) -> dict[str, Any]:
        """No route knows of the guard, so the key is declared for them all."""
        described = super().openapi()
        bearer = {"type": "http", "scheme": "bearer", "description": "thresher keys create NAME"}
        described.setdefault("components", {})["securitySchemes"] = {"key": bearer}
        described["security"] = [{"key": []}]
        return described


def create_app(served: Served, policy: Policy | None = None, pulse: Pulse | None = None) -> FastAPI:
    """`pulse` is that of a scheduler in the same process."""
    app = _Console(
        title="thresher",
        version=version("thresher"),
        docs_url=None,  # both pages would load their scripts from a CDN
        redoc_url=None,
        responses={"4XX": _REFUSED, 503: _AWAY},
    )
    app.state.served, app.state.monitor = served, Monitor(served.home, pulse)
    app.state.gate = Gate.of(served.database, policy or Policy())
    for router in routers():
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[("thresher.console", "static")]))
    for kind in (*failures.EXPECTED, Exception):
        app.add_exception_handler(kind, failures.answer)
    app.add_middleware(Guard, gate=app.state.gate)
    return app


def routers() -> Iterator[APIRouter]:
    for package in (endpoints, pages):
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            if router := getattr(importlib.import_module(found.name), "router", None):
                yield router
