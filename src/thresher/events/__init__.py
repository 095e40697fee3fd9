"""The outbox's consumers.

Around a command that may cause events, call `subscribe(home)` before and `deliver(home)` after.
"""

from thresher.events.delivery import deliver, deliver_due, subscribe
from thresher.run.chore import Chore

CHORES: tuple[Chore, ...] = (Chore("webhooks", 2, deliver_due),)

__all__ = ["CHORES", "deliver", "subscribe"]
