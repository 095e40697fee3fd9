from concurrent.futures import ThreadPoolExecutor

import pytest

from thresher.store import leases
from thresher.store.database import now
from thresher.store.leases import Lease


@pytest.fixture
def write(database):
    def call(function, *arguments, **options):
        with database.write() as conn:
            return function(conn, *arguments, **options)

    return call


def test_of_several_that_race_one_gets_the_lease(write):
    with ThreadPoolExecutor(4) as threads:
        got = list(threads.map(lambda _: write(leases.acquire, "gc", 600), range(8)))
    [lease] = filter(None, got)
    write(leases.release, "gc", "another 1 1 a")
    assert write(leases.acquire, "gc", 600) is None
    write(leases.release, *lease)
    assert write(leases.acquire, "gc", 600)


def test_a_lapsed_lease_is_its_owners_until_another_takes_it(write):
    first = write(leases.acquire, "gc", -1)
    assert not write(leases.renew, first, write(now), unless_lapsed=True)
    assert write(leases.renew, first, write(now), -1)
    second = write(leases.acquire, "gc", 600)
    assert not write(leases.renew, first, write(now))
    assert (write(leases.is_held, first), write(leases.is_held, second)) == (False, True)


def test_a_dead_owner_loses_its_lease_at_once_only_on_its_own_machine(write):
    machine = leases.new_owner().split()[0]
    write(leases.grant, Lease("here", f"{machine} {2**22 + 1} 1 a"), 600)
    write(leases.grant, Lease("there", f"elsewhere {2**22 + 1} 1 a"), 600)
    assert write(leases.acquire, "here", 600) and not write(leases.acquire, "there", 600)
