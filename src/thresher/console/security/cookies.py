"""The console's cookies, which no script can read."""

from dataclasses import dataclass

from fastapi import Request, Response


@dataclass(frozen=True)
class Cookie:
    purpose: str

    def read(self, request: Request) -> str:
        return request.cookies.get(self._name(request), "")

    def write(self, request: Request, reply: Response, value: str, seconds: int) -> None:
        is_secure = request.scope["scheme"] == "https"
        reply.set_cookie(
            self._name(request), value, seconds, secure=is_secure, httponly=True, samesite="lax"
        )

    def clear(self, request: Request, reply: Response) -> None:
        self.write(request, reply, "", 0)

    def _name(self, request: Request) -> str:
        """Ports share their cookies. The prefix keeps sibling domains from setting it."""
        prefix = "__Host-" if request.scope["scheme"] == "https" else ""
        port = request.headers["host"].rpartition(":")[2]
        return f"{prefix}thresher_{self.purpose}{f'_{port}' if port.isdecimal() else ''}"


SESSION = Cookie("session")
OIDC_LOGIN = Cookie("oidc")
