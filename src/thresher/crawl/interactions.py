"""Add a kind's steps to its requests, so that one URL is another page for each kind and input."""

from msgspec.structs import replace

from thresher.model.context import Context
from thresher.model.request import Interaction, Request
from thresher.source.spec import PageKind
from thresher.source.templates import plain_text


def with_steps(request: Request, name: str, kind: PageKind | None, context: str) -> Request:
    """Return the request with the steps of this kind of page, and the values that they enter."""
    if not (kind and kind.steps):
        return without_steps(request)
    variables = Context.decode(context).variables
    used = sorted(kind.step_variables & variables.keys())
    values = tuple((variable, plain_text(variables[variable])) for variable in used)
    is_later_page = bool(request.steps and request.steps.is_later_page)
    return replace(request, steps=Interaction(name, values, is_later_page))


def without_steps(request: Request) -> Request:
    """Return the request as a source or a link writes it."""
    return replace(request, steps=None) if request.steps else request


def as_later_page(request: Request) -> Request:
    """Mark a request with steps as that of a list's second page, or of one after it."""
    steps = request.steps
    return replace(request, steps=replace(steps, is_later_page=True)) if steps else request
