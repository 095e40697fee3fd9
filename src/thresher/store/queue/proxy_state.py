"""What a run's workers share about a pool: each proxy's health, and each host's affinity."""

from collections.abc import Collection, Sequence

import msgspec
from sqlalchemy import Connection, Update, delete, select, update

from thresher.model import urls
from thresher.model.job import Job
from thresher.model.run import Run
from thresher.store import rows, runs
from thresher.store.database import batches, insert_new, insert_or_replace
from thresher.store.schema import affinities, hosts, jobs, proxies

EVERY_HOST = ""
# Such a page is a parent if the links that it used to have are followed.
_UNREAD = ("failed", "disallowed", "gone")


class Health(msgspec.Struct):
    """How a proxy fares on one host, or on EVERY_HOST. Only the latter has counts."""

    proxy: str
    host: str
    requests: int = 0
    failures: int = 0
    strikes: int = 0
    resting_until: float = 0
    reason: str | None = None


class Failure(msgspec.Struct, array_like=True):
    """How a page failed through one proxy."""

    reason: str
    is_dead: bool = False  # the proxy itself did not answer, so the site was not asked
    is_refusal: bool = False  # of this host only
    is_lasting: bool = False  # no wait will mend it
    is_common: bool = False  # with no proxy too, so that a second opinion is enough
    seconds: float = 0  # that it took to fail
    counts: bool = False  # towards the most proxies that one page is tried through


class Affinity(msgspec.Struct, omit_defaults=True):
    """Which sessions a host's pages may go in, and what each has to repeat before they do."""

    host: str
    turn: int = 0  # the place in the pool at which the rotation goes on
    home: int | None = None  # the session that its pages go in, once they may not go in any
    keeps_state: bool = False  # it has set a cookie
    # The jobs that may have changed that state, each with a name for what it may have set.
    setters: dict[int, str] = {}
    has_few_setters: bool = True  # so few that it is worth repeating them to spread its pages
    shares_cookies: bool = False  # with other names of its site
    sent: dict[int, list[int]] = {}  # by session, the jobs that need not be repeated in it
    used_at: dict[int, float] = {}  # by session
    credit: int = 0  # earned by pages, and spent on repeats
    known: set[int] = set()  # the sessions whose result here was the page's own
    is_failing: bool = False  # its last page failed through every proxy that was tried
    throttled: dict[int, int] = {}  # by session, its 429s in a row
    trials: dict[int, dict[int, Failure]] = {}  # by job, and then by session


def site_of(host: str) -> str:
    """Return the registered name of a host that is given with its port."""
    return urls.site_of(host.rpartition(":")[0].strip("[]"))


def affinities_near(conn: Connection, run_id: int, names: Collection[str]) -> list[Affinity]:
    """Return the affinities of these hosts, and of the others of their sites."""
    near = affinities.c.site.in_({site_of(name) for name in names})
    found = conn.scalars(select(affinities.c.state).where(affinities.c.run_id == run_id, near))
    return [msgspec.json.decode(state, type=Affinity) for state in found]


def save_affinities(conn: Connection, run_id: int, encoded: dict[str, str]) -> None:
    """Store affinities, which are given as JSON by host."""
    changed = [
        {"run_id": run_id, "site": site_of(host), "host": host, "state": state}
        for host, state in encoded.items()
    ]
    insert_or_replace(conn, affinities, changed)


def set_pool(conn: Connection, source_id: int, names: Collection[str]) -> None:
    """Give each of a source's proxies a row, and forget those that it no longer has."""
    own = proxies.c.source_id == source_id
    stored = set(conn.scalars(select(proxies.c.proxy).where(own)))
    for gone in batches(sorted(stored - {*names})):
        conn.execute(delete(proxies).where(own, proxies.c.proxy.in_(gone)))
    new = [Health(name, EVERY_HOST) for name in names if name not in stored]
    insert_new(conn, proxies, [_columns(source_id, health) for health in new])


def health_on(conn: Connection, source_id: int, names: Collection[str]) -> list[Health]:
    """Return the health of a source's proxies on these hosts, and on every host."""
    where = (proxies.c.source_id == source_id, proxies.c.host.in_([EVERY_HOST, *names]))
    found = conn.execute(select(proxies).where(*where))
    return [msgspec.convert(row, Health, from_attributes=True) for row in found]


def add_counts(conn: Connection, source_id: int, counts: Collection[Health]) -> None:
    """Add requests and failures to the totals of their proxies."""
    for more in counts:
        requests, failures = proxies.c.requests + more.requests, proxies.c.failures + more.failures
        conn.execute(_update(source_id, more).values(requests=requests, failures=failures))


def save_rests(conn: Connection, source_id: int, changed: Collection[Health]) -> None:
    """Store the rests that have begun or ended."""
    new = [_columns(source_id, Health(health.proxy, health.host)) for health in changed]
    insert_new(conn, proxies, new)
    for health in changed:
        rest = {name: getattr(health, name) for name in ("strikes", "resting_until", "reason")}
        conn.execute(_update(source_id, health).values(rest))


def with_ancestors(conn: Connection, wanted: Sequence[int]) -> list[Job]:
    """Return these jobs in their order, each after all that led to it, but for any unread."""
    found: dict[int, Job] = {}
    ids, unread = set(wanted), set[int]()
    while ids:
        stored = conn.execute(select(jobs).where(jobs.c.id.in_(ids))).all()
        unread.update(row.id for row in stored if row.outcome in _UNREAD)
        generation = [rows.to_job(row) for row in stored]
        found |= {job.id: job for job in generation}
        ids = {job.parent for job in generation if job.parent and job.parent not in found}
    ordered: dict[int, Job] = {}
    for id in wanted:
        line = []
        while id in found:
            line.append(job := found.pop(id))
            id = job.parent or 0
        ordered |= {job.id: job for job in reversed(line)}
    return [job for job in ordered.values() if job.id not in unread]


def borrow_turn(conn: Connection, run: Run, host: str, seconds: float) -> bool:
    """Take the next turn of a host that nobody holds, and keep others off it for that long."""
    at = runs.renew_lease(conn, run)
    is_free = (hosts.c.name == host, hosts.c.owner.is_(None), hosts.c.next_send_at <= at)
    taken = update(hosts).where(*is_free).values(next_send_at=at + seconds + hosts.c.interval)
    return bool(conn.execute(taken).rowcount)


def return_turn(conn: Connection, run: Run, host: str) -> None:
    """End a borrowed turn, so that the host's next request waits only for its pace."""
    at = runs.renew_lease(conn, run)
    is_free = (hosts.c.name == host, hosts.c.owner.is_(None))
    conn.execute(update(hosts).where(*is_free).values(next_send_at=at + hosts.c.interval))


def _columns(source_id: int, health: Health) -> dict[str, object]:
    return msgspec.structs.asdict(health) | {"source_id": source_id}


def _update(source_id: int, health: Health) -> Update:
    key = (proxies.c.proxy == health.proxy, proxies.c.host == health.host)
    return update(proxies).where(proxies.c.source_id == source_id, *key)
