"""Logging in and out. These are the only pages that take a POST."""

import logging
import re
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote, unquote

from fastapi import APIRouter, Form, HTTPException, Request, Response
from fastapi.responses import JSONResponse, RedirectResponse

from thresher.api.keys import KEY_PREFIX, new_secret
from thresher.console.context import Viewer
from thresher.console.rendering import render
from thresher.console.security import sessions
from thresher.console.security.guard import Auth, AuthDep
from thresher.console.security.sessions import OIDC_LOGIN, SESSION
from thresher.model.errors import Away
from thresher.ops.signon import LoginFailed

if TYPE_CHECKING:
    from thresher.ops.oidc import Provider

pages = APIRouter(include_in_schema=False)

_LOGGER = logging.getLogger("thresher.console")
_OIDC_SESSION_SECONDS = 12 * 3600  # the provider is asked again each day
_OIDC_LOGIN_SECONDS = 600
_OWN_PATH = re.compile(r"/(?!/)[!-\[\]-~]{0,1000}")  # browsers read a backslash as a slash

Field = Annotated[str, Form()]


@pages.get("/login")
def form(request: Request, auth: AuthDep, next: str = "/") -> Response:
    """Show the login form."""
    return _form(request, auth, next)


@pages.post("/login")
def log_in(request: Request, auth: AuthDep, secret: Field = "", next: Field = "/") -> Response:
    """Exchange a key or a login link for a session's cookie."""
    secret = secret.rpartition("#token=")[2].strip()  # a whole link may be pasted
    if cookie := auth.sessions.log_in(secret):
        return _start_session(request, auth, cookie, sessions.SECONDS, next)
    is_a_key = secret.startswith(KEY_PREFIX)
    if not is_a_key and auth.sessions.of_cookie(SESSION.read(request)):
        return RedirectResponse(_local_path(next), 303)  # the link was opened a second time
    why = "That key is unknown, or was revoked."
    if not is_a_key:
        why = "That is no key, or a link that was used or has expired."
    return _refuse(request, auth, next, why)


@pages.post("/api/logout")
def log_out(request: Request, auth: AuthDep) -> Response:
    """End the browser's session."""
    auth.sessions.end(SESSION.read(request))
    reply = JSONResponse({"detail": "Logged out."})
    SESSION.clear(request, reply)
    return reply


@pages.get("/login/oidc")
def redirect_to_provider(request: Request, auth: AuthDep, next: str = "/") -> Response:
    """Begin an OIDC login."""
    secret = new_secret()
    try:
        reply = RedirectResponse(_provider(auth).authorization_url(secret, _callback(request)), 303)
    except Away as error:
        return _form(request, auth, next, str(error), 503)
    OIDC_LOGIN.write(
        request, reply, f"{secret}.{quote(_local_path(next), '')}", _OIDC_LOGIN_SECONDS
    )
    return reply


@pages.get("/login/oidc/callback")
def provider_callback(request: Request, auth: AuthDep) -> Response:
    """Finish an OIDC login, and start a session if the rules admit the person."""
    provider = _provider(auth)
    secret, _, quoted = OIDC_LOGIN.read(request).partition(".")
    next = unquote(quoted)
    try:
        person = provider.person(secret, _callback(request), request.query_params)
    except LoginFailed as error:
        return _refuse(request, auth, next, str(error))
    except Away as error:
        return _form(request, auth, next, str(error), 503)
    admission = auth.policy.oidc
    assert admission is not None
    if admission.admits(person):
        viewer = Viewer(person.owner, person.name, admission.is_admin(person))
        if not viewer.is_admin and (obstacles := admission.obstacles(person, admission.admins)):
            _LOGGER.warning("%r was admitted as a reader. %s", person.name, " ".join(obstacles))
        cookie = auth.sessions.begin(viewer, _OIDC_SESSION_SECONDS, by_rules=True)
        reply = _start_session(request, auth, cookie, _OIDC_SESSION_SECONDS, next)
    else:
        rule = person.rule("sub", person.claims["sub"])
        obstacles = admission.obstacles(person, admission.rules)
        asking = f"{'Or ask' if obstacles else 'Ask'} the operator to add you, as {rule}."
        why = " ".join(["You are not admitted here.", *obstacles, asking])
        reply = _form(request, auth, next, why, 403)
    OIDC_LOGIN.clear(request, reply)
    return reply


def _start_session(request: Request, auth: Auth, cookie: str, seconds: int, next: str) -> Response:
    if earlier := SESSION.read(request):
        auth.sessions.end(earlier)
    reply = RedirectResponse(_local_path(next), 303)
    SESSION.write(request, reply, cookie, seconds)
    return reply


def _refuse(request: Request, auth: Auth, next: str, why: str) -> Response:
    try:
        auth.failed_logins.count(request)
    except HTTPException as limit:
        page = _form(request, auth, next, limit.detail, limit.status_code)
        page.headers.update(limit.headers or {})
        return page
    return _form(request, auth, next, why, 401)


def _form(request: Request, auth: Auth, next: str, error: str = "", status: int = 200) -> Response:
    has_oidc = auth.provider is not None
    next = _local_path(next)
    return render(request, "login.html", status=status, next=next, error=error, has_oidc=has_oidc)


def _local_path(path: str) -> str:
    return path if _OWN_PATH.fullmatch(path) else "/"


def _provider(auth: Auth) -> "Provider":
    if auth.provider is None:
        raise HTTPException(404, "OIDC login is not set up here.")
    return auth.provider


def _callback(request: Request) -> str:
    return f"{request.base_url}login/oidc/callback"
