"""Check who can get at the data: the home's permissions, stored credentials, and sign-on."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from thresher.home import STORED
from thresher.model import filesystem
from thresher.model.doctor import Finding, Findings
from thresher.model.errors import UsageError, command, import_extra
from thresher.model.secrets import parameter_words
from thresher.ops.doctor.installation import Installation, Skipped, list_some
from thresher.ops.signon import ANY_TENANT, UNLISTED_GROUPS, SignOnSettings, is_email, is_google
from thresher.store import properties, sources
from thresher.store.accounts import access
from thresher.store.maintenance import redaction

_TRANSIENT = (".lock", "-wal", "-shm")  # SQLite gives its own files the mode of the database


def check_permissions(installation: Installation) -> Findings:
    """Warn of the home's files that every user can reach."""
    folder = installation.folder
    if not folder.is_dir():
        raise Skipped("there is no home yet")
    paths = {
        entry
        for entry in folder.iterdir()
        if STORED.fullmatch(entry.name) and not entry.name.endswith(_TRANSIENT)
    }
    with suppress(UsageError):  # the check of the database reports a wrong URL
        if (url := installation.url).drivername == "sqlite":
            paths.add(Path(url.database or "").absolute())
    public = sorted(
        str(path) for path in paths if all(map(filesystem.is_public, (path, path.parent)))
    )
    if public:
        detail = f"every user of this machine can read {list_some(public)}"
        yield Finding("warning", detail, f"As their owner: chmod go-rwx {shlex.join(public)}")
    else:
        yield Finding("ok", "other users cannot read the home")


def check_credentials(installation: Installation) -> Findings:
    """Warn of each source that still has a credential which release 0.1 stored."""
    with installation.tables() as conn:
        known = sources.all_defined(conn)
        left = [redaction.credentials_left(conn, stored.id) for stored in known]
    findings = []
    for stored, names in zip(known, left, strict=True):
        yield None
        if names:
            shown = list_some(["_".join(parameter_words(name)) for name in names])
            verbs = ["add", "run"] if stored.added else ["run"]
            remedy = "Change it at the site, write the new one as a ${VARIABLE}, and: "
            remedy += " && ".join(command(verb, stored.path or "FILE") for verb in verbs)
            findings.append(Finding("warning", f"{stored.name}: its {shown} is stored", remedy))
    yield from findings or [Finding("ok", "no stored source has one")]


def check_signon(installation: Installation) -> Findings:
    """Read the provider's metadata, and check the rules against it. Nobody is logged in."""
    if not (settings := SignOnSettings.find()):
        raise Skipped("it is not set up")
    if is_google(settings.issuer) and any(map(is_email, settings.admins)):
        with suppress(Skipped):
            yield from _check_old_keys(installation)
    import_extra("authlib", "console", "Single sign-on")
    from thresher.ops.oidc import Provider

    found = Provider(settings).metadata()
    warnings = list(_check_rules(settings, has_tenants=ANY_TENANT in found["issuer"]))
    detail = f"{settings.issuer} answers. The client's secret was not tried"
    if "tid" in (found.get("claims_supported") or ()):
        if any(map(is_email, settings.rules)):
            detail += ". Email rules need the optional claim xms_edov in the app's ID token"
        if any(rule.startswith("group:") for rule in settings.rules):
            detail += f". {UNLISTED_GROUPS}"
    yield from warnings or [Finding("ok", detail)]


def _check_rules(settings: SignOnSettings, *, has_tenants: bool) -> Iterator[Finding]:
    emails = [rule for rule in settings.rules if is_email(rule)]
    others = [rule for rule in settings.rules if not is_email(rule)]
    if emails and "email" not in settings.scopes.split():
        detail = f"{list_some(emails)} may fit nobody, as no email is asked for"
        yield Finding("warning", detail, "Add email to THRESHER_OIDC_SCOPES.")
    if has_tenants and (bare := [rule for rule in others if "/" not in rule]):
        yield Finding(
            "warning",
            f"{list_some(bare)} can fit nobody, as the issuer serves every tenant",
            f"Put the tenant's ID in each, like {bare[0].replace(':', ':TENANT/', 1)}, "
            "or use your own tenant's issuer.",
        )
    lists = [rule for rule in others if not rule.startswith("sub:")]
    if lists and is_google(settings.issuer):
        detail = f"{list_some(lists)} can fit nobody, as Google sends no groups or roles"
        yield Finding("warning", detail, "Name people by email, @domain or sub:ID.")


def _check_old_keys(installation: Installation) -> Iterator[Finding]:
    """Warn of keys that do not name their maker: only the operator can tell which are sound."""
    with installation.tables() as conn:
        keys = [key for key in access.all_keys(conn) if not (key.made_by or key.revoked_at)]
        has_had_an_admin = properties.get(conn, properties.HAS_HAD_AN_ADMIN)
    if keys and has_had_an_admin:
        names = list_some([f"{key.name} ({key.id})" for key in keys])
        yield Finding(
            "warning",
            "release 0.1 let a personal Google account with a fitting address be an admin, "
            f"who may have made these keys: {names}",
            "Replace those that you know, and revoke each by its id: thresher keys revoke ID",
        )
