"""The one check in front of every route, so that none can be left open by mistake."""

import hmac
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote, urlencode

from fastapi import Depends, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import RedirectResponse
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Receive, Scope, Send

from thresher.console import errors
from thresher.console.context import Viewer
from thresher.console.security import limits
from thresher.console.security.policy import Policy
from thresher.console.security.sessions import SESSION, Sessions
from thresher.model.errors import ThresherError
from thresher.store.database import Database

if TYPE_CHECKING:
    from thresher.ops.oidc import Provider

_OPEN = ("/healthz", "/login", "/login/oidc", "/login/oidc/callback")
_SAFE_METHODS = ("GET", "HEAD")
_CHALLENGE = {"WWW-Authenticate": "Bearer"}


@dataclass(frozen=True)
class Auth:
    """What the guard and the login routes share: the policy, the sessions and the OIDC provider."""

    policy: Policy
    sessions: Sessions
    failed_logins: limits.FailedLogins
    provider: "Provider | None"

    @classmethod
    def of(cls, database: Database, policy: Policy) -> "Auth":
        """Set up authentication as the policy asks."""
        if not (oidc := policy.oidc):
            return cls(policy, Sessions(database), limits.FailedLogins(), None)
        from thresher.ops.oidc import Provider  # slow to import

        sessions = Sessions(database, oidc.fingerprint)
        return cls(policy, sessions, limits.FailedLogins(), Provider(oidc))


async def _auth(request: Request) -> Auth:
    auth: Auth = request.app.state.auth
    return auth


AuthDep = Annotated[Auth, Depends(_auth)]


class Guard:
    """Middleware that checks each request's host, origin, size, sender and rights."""

    def __init__(self, app: ASGIApp, auth: Auth) -> None:
        self._app, self._auth, self._policy = app, auth, auth.policy

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        request, reply = Request(scope, receive), self._app
        try:
            self._check_host(request)
            self._check_origin(request)
            limits.check_size(request)
            request = Request(self._with_public_origin(scope), receive)
            if not self._is_open(scope["path"]):
                request.state.viewer = viewer = await run_in_threadpool(self._identify, request)
                _check_may_change(request, viewer)
            receive = await limits.with_bounded_body(request)
        except (HTTPException, ThresherError) as error:
            is_a_stranger = isinstance(error, HTTPException) and error.status_code == 401
            if is_a_stranger and not errors.is_for_a_program(request):
                reply = _login_redirect(request)
            else:
                reply = errors.answer(request, error)
        return await reply(scope, receive, send)

    def _is_open(self, path: str) -> bool:
        is_open_by_option = path == "/metrics" and self._policy.open_metrics
        return path in _OPEN or path.startswith("/static/") or is_open_by_option

    def _check_host(self, request: Request) -> None:
        if not self._policy.answers_to(request.headers.get("host", "")):
            raise HTTPException(
                400,
                "The console does not answer to this name. Start it with --url or --server-name.",
            )

    def _check_origin(self, request: Request) -> None:
        """Refuse a change from another site. This also covers the login, which has no token yet."""
        headers = request.headers
        if request.method in _SAFE_METHODS:
            return
        if site := headers.get("sec-fetch-site"):
            is_own = site in ("same-origin", "none")
        else:
            own = (f"http://{headers['host']}", f"https://{headers['host']}")
            is_own = headers.get("origin") in (None, self._policy.public_url, *own)
        if not is_own:
            raise HTTPException(403, "The request came from another site.")

    def _with_public_origin(self, scope: Scope) -> Scope:
        """Rewrite the scheme and host, so that cookies and full URLs are right behind a proxy."""
        if self._policy.public_url:
            scope["scheme"], _, host = self._policy.public_url.partition("://")
            MutableHeaders(scope=scope)["host"] = host
        return scope

    def _identify(self, request: Request) -> Viewer:
        # Another scheme, such as Basic, is meant for a proxy in front.
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            if viewer := self._auth.sessions.of_key(key.strip()):
                return viewer
            self._auth.failed_logins.count(request, key)
            raise HTTPException(401, "The key is unknown, or was revoked.", _CHALLENGE)
        cookie = SESSION.read(request)
        if cookie and (viewer := self._auth.sessions.of_cookie(cookie)):
            return viewer
        raise HTTPException(401, "Log in, or send a key as Authorization: Bearer KEY.", _CHALLENGE)


def _check_may_change(request: Request, viewer: Viewer) -> None:
    if request.method in _SAFE_METHODS:
        return
    sent = request.headers.get("x-csrf-token", "")
    if viewer.csrf_token and not hmac.compare_digest(sent.encode(), viewer.csrf_token.encode()):
        raise HTTPException(403, "The CSRF token is missing or out of date. Reload the page.")
    is_leaving = viewer.csrf_token and request.scope["path"] == "/api/logout"
    if not viewer.is_admin and not is_leaving:
        raise HTTPException(403, "This access is read-only. A change needs an admin.")


def _login_redirect(request: Request) -> RedirectResponse:
    wanted = quote(request.scope["path"], errors="replace")
    if query := request.scope["query_string"].decode("latin-1"):
        wanted += f"?{query}"
    is_worth_keeping = wanted != "/" and request.method in _SAFE_METHODS
    return RedirectResponse(
        f"/login?{urlencode({'next': wanted})}" if is_worth_keeping else "/login", 303
    )
