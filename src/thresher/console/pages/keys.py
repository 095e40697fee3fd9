"""The Keys page."""

from fastapi import APIRouter, Request, Response

from thresher.console.context import Here, Who
from thresher.console.endpoints.keys import list_keys
from thresher.console.rendering import render

router = APIRouter(include_in_schema=False)


@router.get("/keys")
def keys(request: Request, here: Here, who: Who) -> Response:
    found = sorted(list_keys(here, who).items, key=lambda key: (bool(key.revoked_at), -key.id))
    return render(request, "keys.html", keys=found)
