"""SQL conditions that limit a list to some runs: those named, visible to an account, or live."""

from typing import Any

from sqlalchemy import Connection, Select, any_, func, select

from thresher.queries.filters import Filter, Id, ShortText
from thresher.store import leases
from thresher.store.accounts import privacy
from thresher.store.database import now
from thresher.store.runs import HAS_OWNER, LEASE_UNTIL, OWNER
from thresher.store.schema import jobs, runs, sources


class RunFilter(Filter):
    """The runs of one source, or one run. The filters of jobs and flows extend it."""

    source: ShortText | None = None
    run: Id | None = None

    def run_conditions(self) -> list[Any]:
        """Return this filter as conditions on the table of runs."""
        conditions = [] if self.run is None else [runs.c.id == self.run]
        if self.source is not None:
            named = select(sources.c.id).where(sources.c.name == self.source).correlate(None)
            conditions.append(runs.c.source_id == named.scalar_subquery())
        return conditions


def run_ids(*conditions: Any) -> Select[Any]:
    """Select the ids of the runs that meet the conditions."""
    return select(runs.c.id).where(*conditions).correlate(None)


def visible_to(account: str) -> Any:
    """Return the condition on runs that hides those which fetch other people's saved pages."""
    return privacy.visible_to(account, runs.c.source_id)


def jobs_in_window(account: str, *of_runs: Any) -> Any:
    """Return the condition for the jobs of those runs, to test on rows that are already chosen."""
    if of_runs:
        # The `+ 0` keeps the index of runs from being read for each window of ids.
        return (jobs.c.run_id + 0).in_(run_ids(*of_runs, visible_to(account)))
    return jobs.c.run_id.not_in(run_ids(runs.c.source_id.in_(privacy.hidden_from(account))))


def jobs_by_index(conn: Connection, *of_runs: Any) -> Any:
    """Return the condition for the jobs of those runs, in a form that uses the index of runs."""
    if conn.dialect.name == "sqlite":
        return jobs.c.run_id.in_(run_ids(*of_runs))
    # Given IN, PostgreSQL may walk all jobs in the hope of an early match.
    return jobs.c.run_id == any_(func.array(run_ids(*of_runs).scalar_subquery()))


def live_runs(conn: Connection, *of_runs: Any) -> dict[int, str]:
    """Return the owner of each run that a living process holds, by the run's id."""
    leased = (HAS_OWNER, now(conn) < LEASE_UNTIL, runs.c.ended_at.is_(None))
    found = conn.execute(select(runs.c.id, OWNER).where(*leased, *of_runs))
    return {id: owner for id, owner in found if not leases.is_dead(owner)}
