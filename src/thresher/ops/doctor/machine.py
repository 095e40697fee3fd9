"""Check this machine: its settings, its clock, its disks and its limit on open files."""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from thresher.model import open_files
from thresher.model.doctor import Finding, Findings, Status, finding_from_error
from thresher.model.errors import UsageError
from thresher.ops.doctor import queries
from thresher.ops.doctor.installation import Installation, nearest_existing
from thresher.ops.retention import Retention
from thresher.settings import ignored_in_dotenv
from thresher.settings import settings as run_settings
from thresher.store.clock import last_seen
from thresher.store.database import now

_SOME_SKEW, _MUCH_SKEW = 2, 60
_GB = 10**9
_NEARLY_FULL, _LITTLE_ROOM, _AMPLE_ROOM = 0.2 * _GB, 2 * _GB, 20 * _GB
_FEW_FILES = 1024
_SET_THE_CLOCK = "Keep the clocks of all machines in step with NTP: " + (
    "sudo systemsetup -setusingnetworktime on"
    if sys.platform == "darwin"
    else "timedatectl set-ntp true"
)


def check_settings(_: Installation) -> Findings:
    """Check the secret key, the limits and the retention periods."""
    findings = [Finding("warning", detail, remedy) for detail, remedy in ignored_in_dotenv()]
    for read in (run_settings.check, Retention.find):
        try:
            read()
        except UsageError as error:
            findings.append(finding_from_error(error, "Correct it, or unset it."))
    yield from findings or [
        Finding("ok", "the secret key, limits and retention are valid, or unset")
    ]


def check_clock(installation: Installation) -> Findings:
    """Compare this machine's clock with the database's, and with the time of the last work."""
    with installation.connect() as conn:
        before, theirs, after = time.time(), now(conn), time.time()
        is_sqlite = conn.dialect.name == "sqlite"
        latest = 0.0
        if not installation.skip_reason:
            latest = max(queries.last_start(conn) or 0, last_seen(conn).at)
    skew = max(before - theirs, theirs - after, 0)
    if skew > _SOME_SKEW:
        detail = f"it is {skew:,.0f} s {'ahead of' if before > theirs else 'behind'} the database's"
        yield Finding("failed" if skew > _MUCH_SKEW else "warning", detail, _SET_THE_CLOCK)
    elif (ahead := latest - theirs) > _MUCH_SKEW:
        detail = f"the last work was done {ahead:,.0f} s from now, so the clock is or was wrong"
        remedy = f"If it is right now, run any source, and all goes on from here. {_SET_THE_CLOCK}"
        yield Finding("failed", detail, remedy)
    elif is_sqlite:
        yield Finding("ok", "no run started in the future")
    else:
        yield Finding("ok", f"within {_SOME_SKEW} s of the database's")


def check_disk(installation: Installation) -> Findings:
    """Check the free space on each disk that thresher writes to."""
    places = [installation.folder, installation.folder / "archive", installation.folder / "spool"]
    if installation.database and installation.database.is_sqlite:
        places.append(Path(installation.database.url.database or "").absolute())
    by_device: dict[int, Path] = {}
    for place in map(nearest_existing, [*places, Path(tempfile.gettempdir())]):
        by_device.setdefault(place.stat().st_dev, place)
    for place in by_device.values():
        total, _, free = shutil.disk_usage(place)
        detail = f"{place} has {free / _GB:,.1f} GB free, of {total / _GB:,.1f}"
        if free >= max(_LITTLE_ROOM, min(total / 20, _AMPLE_ROOM)):
            yield Finding("ok", detail)
        else:
            status: Status = "failed" if free < _NEARLY_FULL else "warning"
            yield Finding(status, detail, "Free some space, as with: thresher gc")


def check_open_files(_: Installation) -> Findings:
    """Check the limit on open files."""
    most = open_files.hard_limit()  # to which a run raises its own
    detail = f"a process may open {most:,} files"
    remedy = (
        f"{open_files.REMEDY} to 4096 or more. This is the hard limit, which only root can raise: "
        "remove the `ulimit -n` that lowered it, or start from a new shell"
    )
    if most < open_files.MINIMUM:
        yield Finding("failed", f"{detail}, which is too few for a run", remedy)
    elif most < _FEW_FILES:
        yield Finding("warning", f"{detail}, so a run on many hosts is slower", remedy)
    else:
        yield Finding("ok", detail)
