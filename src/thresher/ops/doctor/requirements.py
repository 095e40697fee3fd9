"""Check that this machine has what the known sources need. No site and no provider is called."""

import asyncio
import os
import subprocess
from collections.abc import Collection, Iterator

from thresher.fetch.levels.base import LevelOff
from thresher.fetch.levels.browser import process
from thresher.fetch.levels.browser.process import VARIABLE, BrowserProcess, find_chromium
from thresher.fetch.source_levels import HTTP, levels_used, unusable_levels
from thresher.model import trust_store
from thresher.model.doctor import Finding, Findings, Status, finding_from_error
from thresher.model.errors import UsageError, command
from thresher.ops.doctor.installation import Installation, Skipped, list_some
from thresher.runtime.definitions import current
from thresher.runtime.lifecycle import source_names
from thresher.settings import settings
from thresher.source.source import Source
from thresher.store import properties, sources

_BROWSER, _IMPERSONATE = "browser", "impersonate"
_BROWSER_SECONDS = 8
_NO_SANDBOX = "Chromium runs with no sandbox {}, so a page that breaks it gets this user's rights"
_NAMESPACES = (
    "Allow user namespaces. In Docker, add --security-opt seccomp=unconfined, or a profile that "
    "allows clone, unshare and chroot. On Ubuntu, use Google Chrome's package or the snap. "
    "Elsewhere, set the sysctl user.max_user_namespaces above 0."
)


def check_sources(installation: Installation) -> Findings:
    """Load each known source, and check that its secrets and extras are here."""
    with installation.tables() as conn:
        known, has_workers = sources.all_defined(conn), properties.get(conn, properties.HAS_WORKERS)
    findings = []
    for stored in known:
        yield None
        try:
            with installation.tables() as conn:
                source = current(conn, stored, from_file=not (has_workers and stored.added))
                source_names.check_file(conn, source)
            if not stored.paused:
                _remember(installation, source)
            source.require_secrets()
            source.require_extras()
        except UsageError as error:
            status: Status = "warning" if stored.paused else "failed"
            remedy = f"Mend that, and try: {command('check', stored.path or stored.name)}"
            findings.append(finding_from_error(error, remedy, about=stored.name, status=status))
    findings += _unusable(installation, [_IMPERSONATE])
    yield from findings or [Finding("ok", f"{len(known)} known, with all that they need")]


def _remember(installation: Installation, source: Source) -> None:
    installation.sources.append(source)
    if levels_used(source) != (HTTP,):
        for level, why in unusable_levels(source).items():
            installation.unusable.setdefault(level, {}).setdefault(why, []).append(source.name)


def _unusable(installation: Installation, levels: Collection[str]) -> Iterator[Finding]:
    for level in levels:
        for why, names in installation.unusable.get(level, {}).items():
            yield finding_from_error(
                why, f"Or take {level} out of fetch.levels.", about=list_some(names)
            )


def check_browser(installation: Installation) -> Findings:
    """Check that a browser starts, with its sandbox, if any source uses one."""
    if _BROWSER in installation.unusable:
        yield from _unusable(installation, [_BROWSER])
        return
    using = (source for source in installation.sources if _BROWSER in levels_used(source))
    engines = {source.spec.fetch.browser.engine for source in using}
    if engines == {"camoufox"}:
        yield Finding("ok", "Camoufox is installed")
        return
    try:
        yield Finding("ok", _version(find_chromium()))
        if engines:
            yield from _sandbox()
    except LevelOff as error:
        if engines or settings.browser:
            yield finding_from_error(
                error, "Install Chromium.", status="failed" if engines else "warning"
            )
        else:
            yield Finding("ok", "there is none that works, and no known source uses one")


def _sandbox() -> Findings:
    if os.geteuid() == 0:
        remedy = "Run thresher as another user, and run thresher doctor as that user."
        yield Finding("warning", _NO_SANDBOX.format("as root"), remedy)
        return
    try:
        if not asyncio.run(_starts_in_a_sandbox()):
            yield Finding("warning", _NO_SANDBOX.format("on this machine"), _NAMESPACES)
    except TimeoutError:
        yield Finding("skipped", "Chromium was too slow to start, so its sandbox was not checked")


async def _starts_in_a_sandbox() -> bool:
    running = BrowserProcess("chromium")
    try:
        await asyncio.wait_for(running.launch(), _BROWSER_SECONDS)
        return running.has_sandbox
    finally:
        await running.end()


def _version(program: str) -> str:
    remedy = f"Install it again, or set {VARIABLE} to another."
    try:
        said = subprocess.run(
            [program, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=process.filtered_environment(),
            timeout=_BROWSER_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        raise LevelOff(f"{program} does not start. {remedy}") from None
    return f"{program}: {said.stdout.decode(errors='replace').strip()[:100]}"


def check_providers(installation: Installation) -> Findings:
    """Check the settings and daily budget of each paid provider that a source uses."""
    if installation.skip_reason:
        raise Skipped(installation.skip_reason)
    used = {level for source in installation.sources for level in source.spec.fetch.levels}
    levels = sorted(used - {HTTP, _IMPERSONATE, _BROWSER})
    yield from _unusable(installation, levels)
    if not levels:
        yield Finding("ok", "no known source uses one")
    for level in levels:
        try:
            settings.daily_budget(level)
        except UsageError as error:
            yield Finding("failed", str(error), "Correct it, or unset it.")
        if level not in installation.unusable:
            yield Finding("ok", f"{level} has its settings, which were not tried: a call may cost")


def check_certificates(installation: Installation) -> Findings:
    """Check the trusted authorities, and that no source's client certificate has expired."""
    added = trust_store.extra_authorities()
    remedy = "Name a PEM file in SSL_CERT_FILE, or a folder of them in SSL_CERT_DIR, or unset it."
    findings = [Finding("warning", problem, remedy) for problem in added.problems]
    for source in installation.sources:
        if (identity := source.certificates.client) and identity.has_expired:
            detail = f"{source.name}: its client certificate expired on {identity.expires:%Y-%m-%d}"
            findings.append(Finding("failed", detail, "Name a new one in fetch.tls.cert."))
    counts = f"{len(trust_store.trusted())} authorities, {len(added.certificates)} of them added"
    yield from findings or [Finding("ok", counts)]
