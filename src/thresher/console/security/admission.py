"""Which OpenID Connect provider vouches for people, and which of them get in."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from thresher.api.keys import digest
from thresher.console.context import Viewer
from thresher.model.errors import UsageError
from thresher.model.jsontext import storable

_PREFIX = "THRESHER_OIDC_"
_RULE = re.compile(r"(sub|group):.+|[^\s@*]*@[^\s@*]+")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Admission:
    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    admins: tuple[str, ...]
    readers: tuple[str, ...]
    scopes: str

    @classmethod
    def find(cls) -> "Admission | None":
        given = {
            name.removeprefix(_PREFIX): value.strip()
            for name, value in os.environ.items()
            if name.startswith(_PREFIX) and value.strip()
        }
        if not given:
            return None
        for name in ("ISSUER", "CLIENT_ID"):
            if name not in given:
                raise UsageError(f"OIDC login also needs {_PREFIX}{name}.")
        if not is_safe_address(given["ISSUER"]):
            raise UsageError(f"{_PREFIX}ISSUER must be an https:// URL, unless it is on loopback.")
        admins, readers = (_rules(name, given.get(name, "")) for name in ("ADMINS", "READERS"))
        if not admins and not readers:
            raise UsageError(
                f"OIDC would admit nobody. Name people in {_PREFIX}ADMINS or {_PREFIX}READERS."
            )
        scopes = dict.fromkeys(["openid", *given.get("SCOPES", "email profile").split()])
        client = given["CLIENT_ID"], given.get("CLIENT_SECRET", "")
        return cls(given["ISSUER"], *client, admins, readers, " ".join(scopes))

    @property
    def fingerprint(self) -> str:
        """A session ends when this changes, so that to strike a person out takes effect."""
        return digest(repr((self.issuer, self.client_id, self.admins, self.readers)))

    def viewer(self, claims: Mapping[str, Any]) -> Viewer | None:
        marks = _marks(claims)
        if marks.isdisjoint(self.admins + self.readers):
            return None
        name = str(claims.get("email") or claims.get("name") or claims["sub"])[:200]
        owner = f"oidc:{self.issuer}#{claims['sub']}"  # an email may pass to someone else
        return Viewer(storable(owner), storable(name), not marks.isdisjoint(self.admins))


def is_safe_address(url: object) -> bool:
    try:
        parts = urlsplit(str(url))
    except ValueError:
        return False
    schemes = ("https", "http") if parts.hostname in _LOOPBACK else ("https",)
    return bool(parts.hostname) and parts.scheme in schemes


def _rules(name: str, written: str) -> tuple[str, ...]:
    rules = [one.strip() for one in written.split(",") if one.strip()]
    for one in rules:
        if not _RULE.fullmatch(one):
            raise UsageError(
                f'{_PREFIX}{name} cannot hold "{one}". With commas between them, it takes '
                "an email, @its.domain, group:NAME or sub:ID."
            )
    return tuple(
        sorted(one if one.startswith(("sub:", "group:")) else one.lower() for one in rules)
    )


def _marks(claims: Mapping[str, Any]) -> set[str]:
    """The rules that would fit this person."""
    groups, email = claims.get("groups"), claims.get("email")
    marks = {f"sub:{claims['sub']}"}
    marks.update(f"group:{one}" for one in (groups if isinstance(groups, list) else ()))
    # Many providers let anyone type in any address. And some letters lower into ASCII ones.
    is_verified = claims.get("email_verified") in (True, "true")
    if is_verified and isinstance(email, str) and email.isascii():
        local, at, domain = email.lower().rpartition("@")
        if at and ":" not in local:
            marks |= {email.lower(), f"@{domain}"}
    return marks
