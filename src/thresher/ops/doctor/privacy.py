"""Check whether others can read what is stored, and whether that holds a credential."""

import shlex
from contextlib import suppress
from pathlib import Path

from thresher.home import STORED
from thresher.model import filesystem
from thresher.model.doctor import Finding, Findings
from thresher.model.errors import UsageError, command
from thresher.model.secrets import parameter_words
from thresher.ops.doctor.installation import Installation, Skipped, list_some
from thresher.store import sources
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
