"""Single sign-on: its settings, and the rules that decide who gets into the console.

The protocol is in `oidc`, which needs the console extra.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from thresher.model.errors import Away, UsageError
from thresher.model.jsontext import storable
from thresher.settings import settings

GOOGLE = "accounts.google.com"
VERIFIED = ("email_verified", "xms_edov")  # the second is Microsoft Entra's

_PERSONAL_TENANT = "9188040d-6c67-4c5b-b112-36a304b66dad"  # of Entra, for Microsoft accounts
_GMAIL = ("gmail.com", "googlemail.com")
_OUTLOOK = ("outlook.com", "hotmail.com", "live.com")

ANY_TENANT = "{tenantid}"  # in the issuer that Entra's common endpoints name
UNLISTED_GROUPS = (
    "Entra lists no groups for someone in over 200: the operator can have it send only the "
    "groups that are assigned to the app, or use an app role and role:NAME"
)

_PREFIX = "THRESHER_OIDC_"
_KINDS = ("sub:", "group:", "role:")
_RULE = re.compile(rf"({'|'.join(_KINDS)}).+|[^\s@*]*@[^\s@*]+")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# Raise it when a rule comes to fit fewer people. That ends the sessions which it granted before.
_RULES_VERSION = 2


def is_google(issuer: str) -> bool:
    """Return True if the issuer is Google."""
    return urlsplit(issuer).hostname == GOOGLE


@dataclass(frozen=True)
class Person:
    """Someone whom the provider vouches for, seen as the rules that would fit them."""

    claims: Mapping[str, Any]  # verified
    tenant: str = ""  # where one issuer serves many

    @property
    def owner(self) -> str:
        """The name that their saved pages belong to: the subject, as an email may change hands."""
        return storable(f"oidc:{self.claims['iss']}#{self.claims['sub']}")

    @property
    def name(self) -> str:
        """The name to show."""
        claims = self.claims
        return storable(str(claims.get("email") or claims.get("name") or claims["sub"])[:200])

    @property
    def rules(self) -> set[str]:
        """Every rule that fits this person."""
        fitting = {self.rule("sub", self.claims["sub"])}
        for kind in ("group", "role"):
            if isinstance(listed := self.claims.get(f"{kind}s"), list):
                fitting.update(self.rule(kind, name) for name in listed)
        return fitting | {rule for rule in self.email_rules if not self.email_problem(rule)}

    def rule(self, kind: str, name: object) -> str:
        """Return the rule for a subject, group or role. Each counts only within its own tenant."""
        return f"{kind}:{self.tenant}/{name}" if self.tenant else f"{kind}:{name}"

    @property
    def email_rules(self) -> tuple[str, ...]:
        """The email and its @domain, whether or not they are verified."""
        email = self.claims.get("email")
        # Some letters lower into ASCII ones, and a colon could pass for another kind of rule.
        if not isinstance(email, str) or not email.isascii() or ":" in email or "@" not in email:
            return ()
        return email.lower(), f"@{email.lower().rpartition('@')[2]}"

    def email_problem(self, email_rule: str) -> str | None:
        """Return why one of `email_rules` does not fit, with its remedy, or None if it does."""
        claims, (local, _, domain) = self.claims, email_rule.rpartition("@")
        flags = [claims[name] for name in VERIFIED if name in claims]
        if not flags and "tid" in claims:
            return (
                "Entra does not say whether your email is verified. The operator can add the "
                "optional claims email and xms_edov to the app's ID token."
            )
        if not flags or not all(str(flag).lower() in ("true", "1") for flag in flags):
            return "The provider has not verified your email. Have it verified there."
        # A personal account proves its address once, and keeps it after its owner has left.
        if is_google(claims["iss"]) and domain not in _GMAIL:
            if not (organisation := str(claims.get("hd") or "").lower()):
                return f"This is a personal Google account. Use one that {domain} manages."
            if not local and organisation != domain:
                return f"Your account belongs to {organisation}. The operator can name your email."
        if self._is_personal_at_entra and domain not in _GMAIL + _OUTLOOK:
            return f"This is a personal account. Use the work account that {domain} manages."
        return None

    @property
    def _is_personal_at_entra(self) -> bool:
        """Whether Entra vouches for a personal account, rather than an organisation's.

        A guest's `idp` is another tenant's URL, or a name like live.com or google.com.
        """
        if "xms_edov" not in self.claims:
            return False
        home = str(self.claims.get("idp") or self.claims["iss"])
        return "://" not in home or _PERSONAL_TENANT in f"{home} {self.claims.get('tid')}"

    @property
    def has_unlisted_groups(self) -> bool:
        """Whether the provider left the groups out, as Entra does past 200."""
        elsewhere = self.claims.get("_claim_names")
        is_elsewhere = isinstance(elsewhere, dict) and "groups" in elsewhere
        return "groups" not in self.claims and (is_elsewhere or bool(self.claims.get("hasgroups")))


class LoginFailed(Exception):
    """The provider did not vouch for this login."""


@dataclass(frozen=True)
class SignOnSettings:
    """The OpenID Connect provider, and the rules that name admins and readers."""

    issuer: str
    client_id: str
    client_secret: str = field(repr=False)
    admins: tuple[str, ...]
    readers: tuple[str, ...]
    scopes: str

    @classmethod
    def find(cls) -> "SignOnSettings | None":
        """Read the THRESHER_OIDC_ settings. Return None if there are none."""
        given = settings.oidc
        if not given.is_set:
            return None
        for name, value in (("ISSUER", given.issuer), ("CLIENT_ID", given.client_id)):
            if not value:
                raise UsageError(f"OIDC login also needs {_PREFIX}{name}.")
        if not is_safe_address(given.issuer):
            raise UsageError(f"{_PREFIX}ISSUER must be an https:// URL, unless it is on loopback.")
        if ANY_TENANT in given.issuer:
            raise UsageError(
                f"{_PREFIX}ISSUER holds {ANY_TENANT}. "
                "Put your tenant's ID there, or the word organizations for every tenant."
            )
        admins = _parse_rules("ADMINS", given.admins)
        readers = _parse_rules("READERS", given.readers)
        if not admins and not readers:
            raise UsageError(
                f"OIDC would admit nobody. Name people in {_PREFIX}ADMINS or {_PREFIX}READERS."
            )
        scopes = dict.fromkeys(["openid", *(given.scopes or "email profile").split()])
        client = given.client_id, given.client_secret
        return cls(given.issuer, *client, admins, readers, " ".join(scopes))

    @property
    def fingerprint(self) -> str:
        """A digest of who is let in. A session ends when it changes, so a removal takes effect."""
        inputs = _RULES_VERSION, self.issuer, self.client_id, self.admins, self.readers
        return hashlib.sha256(repr(inputs).encode()).hexdigest()

    @property
    def rules(self) -> tuple[str, ...]:
        """The rules of admins and readers together."""
        return self.admins + self.readers

    def check_issuer(self, named: str) -> None:
        """Raise unless the issuer that the provider names is the one that is configured."""
        if self.issuer not in (
            named.replace(ANY_TENANT, alias) for alias in ("common", "organizations")
        ):
            written = named.replace(ANY_TENANT, "YOUR-TENANT-ID")
            raise Away(f"the provider has another name. {_PREFIX}ISSUER must be exactly {written}")

    def admits(self, person: Person) -> bool:
        """Return True if any rule fits the person."""
        return not person.rules.isdisjoint(self.rules)

    def is_admin(self, person: Person) -> bool:
        """Return True if an admin's rule fits the person."""
        return not person.rules.isdisjoint(self.admins)

    def obstacles(self, person: Person, rules: tuple[str, ...]) -> list[str]:
        """Explain why the rules that may be meant for this person do not fit, with remedies."""
        found = [person.email_problem(rule) for rule in person.email_rules if rule in rules]
        if not person.email_rules and any(map(is_email, rules)):
            found.append(
                f"The provider sent no usable email. Your account needs one, and {_PREFIX}SCOPES "
                "must have email."
            )
        if person.has_unlisted_groups and any(rule.startswith("group:") for rule in rules):
            found.append(f"{UNLISTED_GROUPS}.")
        if person.tenant:
            for rule in Person(person.claims).rules.intersection(rules) - person.rules:
                written = person.rule(*rule.split(":", 1))
                found.append(f"This issuer serves every tenant, so a rule names yours: {written}.")
        return sorted(set(filter(None, found)))


def is_email(rule: str) -> bool:
    """Return True if a rule names an email or its domain."""
    return not rule.startswith(_KINDS)


def is_safe_address(url: object) -> bool:
    """Return True if a URL is https, or http on loopback."""
    try:
        parts = urlsplit(str(url))
    except ValueError:
        return False
    schemes = ("https", "http") if parts.hostname in _LOOPBACK else ("https",)
    return bool(parts.hostname) and parts.scheme in schemes


def _parse_rules(name: str, written: str) -> tuple[str, ...]:
    rules = [rule.strip() for rule in written.split(",") if rule.strip()]
    for rule in rules:
        if not _RULE.fullmatch(rule):
            raise UsageError(
                f'{_PREFIX}{name} cannot hold "{rule}". With commas between them, it takes '
                "an email, @its.domain, group:NAME, role:NAME or sub:ID."
            )
    return tuple(sorted(rule.lower() if is_email(rule) else rule for rule in rules))
