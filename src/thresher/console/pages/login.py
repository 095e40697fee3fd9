"""Logging in and out."""

from fastapi import APIRouter, Response
from fastapi.responses import RedirectResponse

from thresher.console.context import Here
from thresher.console.security import sessions

router = APIRouter(include_in_schema=False)


@router.get("/login")
def log_in(here: Here, token: str = "") -> Response:
    reply = RedirectResponse("/", 303) if token else Response("Log in.")
    reply.set_cookie("thresher", sessions.log_in(here.database, token) or "", httponly=True)
    return reply
