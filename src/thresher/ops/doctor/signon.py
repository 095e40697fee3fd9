"""Check single sign-on: whether the provider can be used, and the rules can fit anyone."""

from collections.abc import Iterator
from contextlib import suppress

from thresher.model.doctor import Finding, Findings
from thresher.model.errors import import_extra
from thresher.ops.doctor.installation import Installation, Skipped, list_some
from thresher.ops.signon import ANY_TENANT, UNLISTED_GROUPS, SignOnSettings, is_email, is_google
from thresher.store import properties
from thresher.store.accounts import access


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
