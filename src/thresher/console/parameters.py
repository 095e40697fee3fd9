"""The API refuses a query parameter that it does not take: a misspelt filter would give all."""

from fastapi import HTTPException, Request

from thresher.source.suggestions import choices


def refuse_unknown(request: Request) -> None:
    """By the description that is served. Pages are not in it, and take any address."""
    if not (request.query_params and request.scope["path"].startswith("/api/")):
        return
    operations = request.app.openapi()["paths"].get(request.scope["route"].path_format, {})
    described = operations.get(request.method.lower(), {}).get("parameters", ())
    known = [one["name"] for one in described if one["in"] == "query"]
    for name in request.query_params:
        if name not in known:
            remedy = choices(name, known) if known else "It takes none."
            raise HTTPException(400, f'This route has no parameter "{name[:80]}". {remedy}')
