"""Templates to HTML."""

from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

_templates = Environment(
    loader=PackageLoader("thresher.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(request: Request, template: str, *, status: int = 200, **values: Any) -> HTMLResponse:
    viewer = getattr(request.state, "viewer", None)
    text = _templates.get_template(template).render(request=request, viewer=viewer, **values)
    return HTMLResponse(text, status)
