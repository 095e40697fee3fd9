"""What every answer tells the browser, unless its route has said otherwise."""

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_CSP = "Content-Security-Policy"
_OWN_CONTENT_ONLY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'"
)
_ALWAYS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


def with_headers(app: ASGIApp) -> ASGIApp:
    """Wrap an application so that every answer has the security and caching headers."""

    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        is_static = scope.get("path", "").startswith("/static/")

        async def send_on(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                usual = _ALWAYS | {"Cache-Control": "no-cache" if is_static else "no-store"}
                if _CSP not in headers:  # a route with a policy of its own may be framed
                    usual |= {_CSP: _OWN_CONTENT_ONLY, "X-Frame-Options": "DENY"}
                for name, value in usual.items():
                    headers.setdefault(name, value)
            await send(message)

        await app(scope, receive, send_on)

    return serve
