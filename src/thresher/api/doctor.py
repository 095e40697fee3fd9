"""Check an installation."""

from collections.abc import Iterator
from contextlib import suppress

from thresher.api.lookup import Folder
from thresher.events import doctor as consumers
from thresher.model.doctor import Findings
from thresher.model.jsontext import storable
from thresher.model.table import Row
from thresher.ops.doctor import CHECKS, Check, run_checks
from thresher.ops.doctor.installation import Installation, Skipped


def doctor(home: Folder = None) -> list[Row]:
    """Check the installation, changing nothing. A finding is `{check, status, detail, remedy}`."""
    return list(findings(home))


def findings(home: Folder = None) -> Iterator[Row]:
    """Yield each finding of `doctor` as soon as it is known."""
    checks = (*CHECKS, Check("webhooks", _webhooks), Check("clickhouse", _clickhouse))
    for check, (status, detail, remedy) in run_checks(Installation(home), checks):
        words = {"detail": storable(detail), "remedy": remedy and storable(remedy)}
        yield {"check": check, "status": status, **words}


def _webhooks(installation: Installation) -> Findings:
    with installation.tables() as conn:
        yield from consumers.check_webhooks(conn, installation.folder)


def _clickhouse(installation: Installation) -> Findings:
    yield consumers.check_clickhouse()
    with suppress(Skipped), installation.tables() as conn:
        yield from consumers.check_clickhouse_backlog(conn)
