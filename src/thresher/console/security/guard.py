"""The one check in front of every route."""

import hmac
from urllib.parse import urlencode

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from thresher.console.failures import answer, is_for_a_program
from thresher.console.security import sessions
from thresher.model.errors import ThresherError


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, reply = Request(scope), self._app
        try:
            if not scope["path"].startswith(("/static/", "/login", "/healthz")):
                await run_in_threadpool(_admit, request)
        except (HTTPException, ThresherError) as error:
            reply = answer(request, error)
            if reply.status_code == 401 and not is_for_a_program(request):
                reply = RedirectResponse("/login?" + urlencode({"next": scope["path"]}), 303)
        await reply(scope, receive, send)


def _admit(request: Request) -> None:
    database = request.app.state.served.database
    if key := request.headers.get("authorization"):
        viewer = sessions.of_key(database, key.partition(" ")[2])
    else:
        viewer = sessions.of_cookie(database, request.cookies.get("thresher", ""))
    if viewer is None:
        raise HTTPException(401, "Log in.")
    request.state.viewer = viewer
    if request.method not in ("GET", "HEAD"):
        sent = request.headers.get("x-csrf-token", "")
        if not viewer.is_admin or not hmac.compare_digest(
            sent.encode(), viewer.csrf_token.encode()
        ):
            raise HTTPException(403, "Refused.")
