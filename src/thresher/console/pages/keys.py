"""The Keys page."""

from fastapi import APIRouter, Request, Response

from thresher.console.context import ServedDep, ViewerDep
from thresher.console.endpoints.keys import list_keys
from thresher.console.rendering import render

router = APIRouter(include_in_schema=False)


@router.get("/keys")
def keys(request: Request, served: ServedDep, viewer: ViewerDep) -> Response:
    found = sorted(list_keys(served, viewer).items, key=lambda key: (bool(key.revoked_at), -key.id))
    return render(request, "keys.html", keys=found)
