import pytest

from support.simulation import simulate

# Each event of bench/simulation.py's first sixty days, with fewer quiet days between.
EVENTS = {
    2: "outage",
    4: "wall",
    6: "redesign",
    7: "quiet redesign",
    9: "half-empty",
    10: "placeholder prices",
}


@pytest.mark.timeout(600)
def test_a_shop_left_to_the_scheduler_is_never_published_wrong(project, site, each_database):
    found = simulate(project, site, 12, EVENTS, size=40)
    assert found.faults == []
    assert found.held == 3
    assert found.changes > 40
