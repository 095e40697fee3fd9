"""Check an installation."""

from collections.abc import Iterator
from contextlib import suppress

from thresher.api.lookup import Folder
from thresher.events import checkup
from thresher.model.finding import Findings
from thresher.model.jsontext import storable
from thresher.model.table import Row
from thresher.ops.doctor import CHECKS, Check, examine
from thresher.ops.doctor.patient import Patient, Skipped


def doctor(home: Folder = None) -> list[Row]:
    """A `{check, status, detail, remedy}` for each finding. Nothing is changed."""
    return list(findings(home))


def findings(home: Folder = None) -> Iterator[Row]:
    """The same, each as soon as it is known."""
    checks = (*CHECKS, Check("webhooks", _webhooks), Check("clickhouse", _clickhouse))
    for check, (status, detail, remedy) in examine(Patient(home), checks):
        words = {"detail": storable(detail), "remedy": remedy and storable(remedy)}
        yield {"check": check, "status": status, **words}


def _webhooks(patient: Patient) -> Findings:
    with patient.tables() as conn:
        yield from checkup.of_webhooks(conn, patient.folder)


def _clickhouse(patient: Patient) -> Findings:
    yield checkup.of_clickhouse()
    with suppress(Skipped), patient.tables() as conn:
        yield from checkup.of_the_sinks_backlog(conn)
