"""The periodic tasks that a scheduler or a worker does beside its runs."""

from thresher import events
from thresher.api.alert_advice import advice
from thresher.ops import periodic_tasks
from thresher.runtime.periodic_tasks import PeriodicTask


def all_periodic_tasks() -> list[PeriodicTask]:
    """List every periodic task."""
    # Deliveries come last, so that under --once they carry what the upkeep found.
    return [*periodic_tasks.PERIODIC_TASKS, *events.periodic_tasks(advice)]
