"""Check an installation without changing it. No check can hide another, or hang the rest."""

import queue
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from thresher.model.doctor import Finding, Findings, finding_from_error
from thresher.model.errors import ThresherError
from thresher.ops.doctor import archive, database, machine, privacy, requirements, runs, signon
from thresher.ops.doctor.installation import Installation, Skipped

PATIENCE = 12.0  # seconds without a sign of life; a little over the database's own limits


class Check(NamedTuple):
    name: str
    examine: Callable[[Installation], Findings]
    remedy: str = "Mend that, then run thresher doctor again."  # where an error names none


_DATABASE = "Check that the database is up and not locked, and THRESHER_DATABASE_URL."
_ARCHIVE = "Check the archive's disk, or that the bucket is up and THRESHER_S3_ENDPOINT."

# Each may use what those before it have learned.
CHECKS = (
    Check("settings", machine.settings),
    Check("database", database.health, _DATABASE),
    Check("schema", database.schema, _DATABASE),
    Check("grants", database.access, _DATABASE),
    Check("archive", archive.access, _ARCHIVE),
    Check("captures", archive.sample, _ARCHIVE),
    Check("segments", archive.waiting, _DATABASE),
    Check("backups", archive.backups),
    Check("sources", requirements.definitions),
    Check("certificates", requirements.check_certificates),
    Check("browser", requirements.browser),
    Check("providers", requirements.providers),
    Check("clock", machine.clock, _DATABASE),
    Check("disk", machine.disk),
    Check("files", machine.files),
    Check("permissions", privacy.modes),
    Check("credentials", privacy.credentials, _DATABASE),
    Check("sign-on", signon.settings, "Check the THRESHER_OIDC_ settings."),
    Check("runs", runs.runs, _DATABASE),
    Check("queue", runs.queue, _DATABASE),
    Check("workers", runs.fleet, _DATABASE),
)


def examine(installation: Installation, checks: Iterable[Check]) -> Iterator[tuple[str, Finding]]:
    try:
        for check in checks:
            for finding in _in_time(check, installation):
                yield check.name, finding
    finally:
        installation.close()


def _in_time(check: Check, installation: Installation) -> Iterator[Finding]:
    said: queue.SimpleQueue[Finding | bool | None] = queue.SimpleQueue()

    def work() -> None:
        for finding in _without_raising(check, installation):
            said.put(finding)
        said.put(False)

    threading.Thread(target=work, daemon=True).start()
    try:
        while (finding := said.get(timeout=PATIENCE)) is not False:
            if isinstance(finding, Finding):
                yield finding
    except queue.Empty:
        yield Finding("failed", f"no answer in {PATIENCE:g} s", check.remedy)


def _without_raising(check: Check, installation: Installation) -> Findings:
    try:
        yield from check.examine(installation)
    except Skipped as why:
        yield Finding("skipped", str(why))
    except ThresherError as error:
        yield finding_from_error(error, check.remedy)
    except Exception as error:
        yield Finding("failed", f"the check broke: {type(error).__name__}: {error}", check.remedy)
