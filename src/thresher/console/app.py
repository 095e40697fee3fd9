"""The application: every router, behind the guard."""

import importlib
import pkgutil
from collections.abc import Iterator
from importlib.metadata import version

from fastapi import APIRouter, FastAPI
from fastapi.staticfiles import StaticFiles

from thresher.console import endpoints, failures, pages
from thresher.console.context import Served
from thresher.console.security.guard import Guard
from thresher.console.security.policy import Policy


def create_app(served: Served, policy: Policy | None = None) -> FastAPI:
    app = FastAPI(
        title="thresher",
        version=version("thresher"),
        docs_url=None,  # both pages would load their scripts from a CDN
        redoc_url=None,
        responses={"4XX": {"model": failures.Failure, "description": "Refused, and why"}},
    )
    app.state.served, app.state.policy = served, policy or Policy()
    for router in routers():
        app.include_router(router)
    app.mount("/static", StaticFiles(packages=[("thresher.console", "static")]))
    for kind in (*failures.EXPECTED, Exception):
        app.add_exception_handler(kind, failures.answer)
    app.add_middleware(Guard)
    return app


def routers() -> Iterator[APIRouter]:
    for package in (endpoints, pages):
        for found in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            if router := getattr(importlib.import_module(found.name), "router", None):
                yield router
