"""Check an installation without changing it. No check can hide another, or hang the rest."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from thresher.model.doctor import Finding, Findings, finding_from_error
from thresher.model.errors import ThresherError
from thresher.ops.doctor import archive, database, machine, requirements, runs, security
from thresher.ops.doctor.installation import Installation, Skipped

TIMEOUT = 12.0  # seconds without a sign of life; a little over the database's own limits


class Check(NamedTuple):
    """One of doctor's checks, under the name that its findings are shown with."""

    name: str
    run: Callable[[Installation], Findings]
    remedy: str = "Mend that, then run thresher doctor again."  # where an error names none


_DATABASE = "Check that the database is up and not locked, and THRESHER_DATABASE_URL."
_ARCHIVE = "Check the archive's disk, or that the bucket is up and THRESHER_S3_ENDPOINT."

# Each may use what those before it have learned.
CHECKS = (
    Check("settings", machine.check_settings),
    Check("database", database.check_database, _DATABASE),
    Check("schema", database.check_schema, _DATABASE),
    Check("grants", database.check_grants, _DATABASE),
    Check("archive", archive.check_access, _ARCHIVE),
    Check("captures", archive.check_captures, _ARCHIVE),
    Check("segments", archive.check_uploads, _DATABASE),
    Check("backups", archive.check_backups),
    Check("sources", requirements.check_sources),
    Check("certificates", requirements.check_certificates),
    Check("browser", requirements.check_browser),
    Check("providers", requirements.check_providers),
    Check("clock", machine.check_clock, _DATABASE),
    Check("disk", machine.check_disk),
    Check("files", machine.check_open_files),
    Check("permissions", security.check_permissions),
    Check("credentials", security.check_credentials, _DATABASE),
    Check("sign-on", security.check_signon, "Check the THRESHER_OIDC_ settings."),
    Check("runs", runs.check_runs, _DATABASE),
    Check("queue", runs.check_queue, _DATABASE),
    Check("workers", runs.check_workers, _DATABASE),
)


def run_checks(
    installation: Installation, checks: Iterable[Check]
) -> Iterator[tuple[str, Finding]]:
    """Run the checks in order, and yield each finding with its check's name."""
    try:
        for check in checks:
            for finding in _run_with_timeout(check, installation):
                yield check.name, finding
    finally:
        installation.close()


def _run_with_timeout(check: Check, installation: Installation) -> Iterator[Finding]:
    findings: queue.SimpleQueue[Finding | bool | None] = queue.SimpleQueue()

    def work() -> None:
        for finding in _run_catching(check, installation):
            findings.put(finding)
        findings.put(False)

    threading.Thread(target=work, daemon=True).start()
    try:
        while (finding := findings.get(timeout=TIMEOUT)) is not False:
            if isinstance(finding, Finding):
                yield finding
    except queue.Empty:
        yield Finding("failed", f"no answer in {TIMEOUT:g} s", check.remedy)


def _run_catching(check: Check, installation: Installation) -> Findings:
    try:
        yield from check.run(installation)
    except Skipped as why:
        yield Finding("skipped", str(why))
    except ThresherError as error:
        yield finding_from_error(error, check.remedy)
    except Exception as error:
        yield Finding("failed", f"the check broke: {type(error).__name__}: {error}", check.remedy)
