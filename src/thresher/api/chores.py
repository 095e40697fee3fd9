"""The chores that a scheduler or a worker does beside its runs."""

from thresher import events
from thresher.api.advising import advice
from thresher.events.webhooks.delivery import Advise
from thresher.ops import upkeep
from thresher.runtime.chore import Chore


def every_chore(advise: Advise = advice) -> list[Chore]:
    # Deliveries come last, so that under --once they carry what the upkeep found.
    return [*upkeep.CHORES, *events.chores(advise)]
