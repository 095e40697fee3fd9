"""An error as an answer: JSON for a program, a page for a person."""

from collections.abc import Mapping

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy.exc import DatabaseError, DataError
from starlette.exceptions import HTTPException

from thresher.console.rendering import render
from thresher.model.errors import AlreadyRunning, Away, ThresherError, UsageError

EXPECTED = (HTTPException, RequestValidationError, ThresherError)

_STATUSES = {UsageError: 400, AlreadyRunning: 409, Away: 503, ThresherError: 409}
_FOR_PROGRAMS = ("/api", "/openapi.json", "/metrics", "/healthz")


class Failure(BaseModel):
    """The body of an answer that refuses a request."""

    detail: str


def is_for_a_program(request: Request) -> bool:
    """Return True if the path is one that answers with data, and not with a page."""
    return "/" + request.scope["path"].removeprefix("/").partition("/")[0] in _FOR_PROGRAMS


def answer(request: Request, error: Exception) -> Response:
    """Turn an error into an answer with the right status, as JSON or as a page."""
    status, detail, headers = _status_and_detail(error)
    detail = detail.encode(errors="replace").decode()  # it may quote a lone surrogate
    if is_for_a_program(request):
        return JSONResponse({"detail": detail}, status, headers)
    page = render(request, "error.html", status=status, detail=detail)
    page.headers.update(headers or {})
    return page


def _status_and_detail(error: Exception) -> tuple[int, str, Mapping[str, str] | None]:
    if isinstance(error, HTTPException):
        return error.status_code, str(error.detail), error.headers
    if isinstance(error, RequestValidationError):
        # The input is left out: it may be a secret, or a NaN, which JSON cannot hold.
        found = (
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}"
            for problem in error.errors()[:5]
        )
        return 422, "; ".join(found), None
    if isinstance(error, ThresherError) and isinstance(error.__cause__, DatabaseError):
        # A full disk or a damaged file is no conflict, and should look like trouble to a monitor.
        return 400 if isinstance(error.__cause__, DataError) else 503, str(error), None
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error), None
    return 500, "Something went wrong in thresher. The server's log says what.", None
