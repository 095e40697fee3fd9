"""What a worker's commit stores of its pool, and what it reads of the other workers'."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field

from msgspec.structs import replace
from sqlalchemy import Connection

from thresher.crawl.proxies.router import Router
from thresher.model.run import Run
from thresher.store.queue import proxy_state
from thresher.store.queue.proxy_state import Affinity, Health


@dataclass
class PoolReport:
    """What a router has found since the last commit."""

    counts: list[Health]
    rests: list[Health]
    affinities: dict[str, str]

    @classmethod
    def of(cls, router: Router) -> "PoolReport":
        """Take what a router has not yet reported."""
        health = router.health
        return cls(health.take_counts(), health.take_changed(), router.state.take_changed())

    def save(self, conn: Connection, run: Run, held: Collection[str], at: float) -> None:
        """Store it. A host's affinity is only its holder's to write."""
        own = {host: state for host, state in self.affinities.items() if host in held}
        proxy_state.save_affinities(conn, run.id, own)
        if not run.options.dry_run:
            proxy_state.add_counts(conn, run.source_id, self.counts)
            rests = _on_another_clock(self.rests, at - time.monotonic())
            proxy_state.save_rests(conn, run.source_id, rests)


@dataclass
class PoolNews:
    """What is stored about the hosts that a worker has just leased."""

    health: list[Health] = field(default_factory=list)
    affinities: list[Affinity] = field(default_factory=list)

    @classmethod
    def read(cls, conn: Connection, run: Run, hosts: Collection[str], at: float) -> "PoolNews":
        """Read it at the database's time `at`."""
        health = proxy_state.health_on(conn, run.source_id, hosts)
        return cls(
            _on_another_clock(health, time.monotonic() - at),
            proxy_state.affinities_near(conn, run.id, hosts),
        )

    def tell(self, router: Router, held: Collection[str]) -> None:
        """Give it to a router, which knows better about the hosts that it `held` already."""
        router.health.adopt(self.health)
        router.state.adopt(self.affinities, held)


def _on_another_clock(found: list[Health], ahead: float) -> list[Health]:
    return [
        replace(health, resting_until=health.resting_until + ahead if health.strikes else 0)
        for health in found
    ]
