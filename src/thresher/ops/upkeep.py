"""The chores that the scheduler does."""

from thresher.ops import metrics
from thresher.run.chore import Chore
from thresher.run.home import Home


def roll_up_metrics(home: Home) -> int:
    with home.open() as database:
        return metrics.roll_up(database)


CHORES: tuple[Chore, ...] = (Chore("metrics", 300, roll_up_metrics),)
