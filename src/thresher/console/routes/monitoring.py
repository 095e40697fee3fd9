"""/healthz and /metrics, as a worker serves them."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from thresher.ops.monitoring.monitor import CONTENT_TYPE

api = APIRouter(include_in_schema=False)


@api.get("/healthz")
def health(request: Request) -> Response:
    """Say whether all is well. Anyone may ask, so the reasons, which name servers, are left out."""
    found = request.app.state.monitor.health()
    public = {"ok": found["ok"], "status": found["status"], "role": "console"}
    return JSONResponse(public, 200 if found["ok"] else 503)


@api.get("/metrics")
def metrics(request: Request, scope: Literal["all", "process"] = "all") -> Response:
    """Serve the Prometheus metrics of this process, and by default of the whole fleet."""
    text = request.app.state.monitor.metrics(with_fleet=scope == "all")
    return Response(text, media_type=CONTENT_TYPE)
