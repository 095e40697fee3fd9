"""An archived response: in a sandbox, or as a download."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Path, Query, Response

from thresher.archive.captures import MissingCapture
from thresher.console import sandbox
from thresher.console.context import Context
from thresher.console.dependencies import or_404
from thresher.console.highlight import Highlight
from thresher.model import capture
from thresher.queries import captures

pages = APIRouter(include_in_schema=False)

CaptureId = Annotated[str, Path(pattern="^[0-9a-fA-F]{32}$")]
Text = Annotated[str, Query(max_length=1_000)]


@pages.get("/captures/{capture_id}/body")
def body(ctx: Context, capture_id: CaptureId, value: Text = "", key: Text = "") -> Response:
    """Serve a capture in a sandbox, with `value` marked where the record with `key` shows it."""
    try:
        response = _load(ctx, capture_id)
    except HTTPException as error:  # the usual page for an error refuses to be framed
        return Response(error.detail, error.status_code, sandbox.HEADERS, "text/plain")
    source = ctx.query(captures.source_of, bytes.fromhex(capture_id))
    shown = sandbox.make_safe(response, source, Highlight(value, key) if value or key else None)
    return Response(shown.body, 200, sandbox.HEADERS, shown.media_type)


@pages.get("/captures/{capture_id}/download")
def download(ctx: Context, capture_id: CaptureId) -> Response:
    """Serve a capture's body as it is, as a file to save."""
    data = _load(ctx, capture_id).body
    # A page that is named .html would run its scripts when it is opened.
    name = f"{capture_id}.{'pdf' if data.startswith(b'%PDF-') else 'bin'}"
    headers = sandbox.HEADERS | {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(data, 200, headers, "application/octet-stream")


def _load(ctx: Context, capture_id: str) -> capture.Response:
    found = ctx.query(captures.find, ctx.viewer.owner, bytes.fromhex(capture_id))
    kept = or_404(found, "The archive has no such page. `thresher gc` drops old ones.")
    try:
        return ctx.home.archive.load(kept)
    except MissingCapture as error:
        raise HTTPException(404, f"There is nothing to show: {error}.") from error
