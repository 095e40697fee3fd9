import json

import pytest

import thresher
from thresher.runtime.lifecycle import holds

from support.ageing import age

DAY = 86_400


@pytest.mark.parametrize(
    ("checks", "seconds"),
    [({}, 86_400), ({"confirm_after": "6h"}, 21_600), ({"confirm_after": 0}, 0)],
)
def test_confirm_after_is_a_length_of_time(project, site, checks, seconds):
    assert thresher.load(project.source(site, checks=checks)).spec.checks.confirm_after == seconds


@pytest.fixture
def run(project, site):
    """Runs a source whose one page lists these rows."""

    def run(rows, **checks):
        numbers = range(rows) if isinstance(rows, int) else rows
        site["/"] = json.dumps([{"id": number} for number in numbers])
        record = {"key": "id", "each": {"json": "@"}, "fields": {"id": {"json": "id"}}}
        return thresher.run(project.source(site, pages={"all": {"record": record}}, checks=checks))

    return run


def size():
    return len(list(thresher.records("shop")))


@pytest.mark.parametrize("pause", [0, DAY + 60])
def test_a_table_does_not_erode_a_quarter_at_a_time(run, pause):
    summaries = []
    for rows in (100, 75, 56, 42, 31):
        summaries.append(run(rows))
        age(pause)
    assert ([one.held for one in summaries], size()) == ([False, False, True, True, True], 75)
    [hold] = summaries[2].checks
    assert (hold.check, hold.table, hold.after) == ("removed", "shop", pytest.approx(0.44))
    assert hold.message == (
        "shop would shrink from 100 to 56 records over 2 runs (44%; max_removed is 30%), "
        "with 19 removed by this one"
    )
    assert [len(one.checks) for one in summaries[3:]] == [1, 1]


def test_a_smaller_size_is_believed_after_three_runs(run):
    published = [run(rows, confirm_after=0).published for rows in (100, 75, 56, 56, 56)]
    assert (published, size()) == ([True, True, False, False, True], 56)


def test_and_not_before_confirm_after_has_passed(run, monkeypatch):
    monkeypatch.setattr(holds, "_RUNS_READ_AT_ONCE", 2)
    assert [run(rows).held for rows in (100, 75, 56, 56, 56, 56)][2:] == [True] * 4
    age(DAY + 60)
    assert (run(56).published, size()) == (True, 56)


def test_runs_that_fail_or_are_small_confirm_nothing(project, site, run):
    for rows in (100, 75):
        run(rows, confirm_after=0)
    for _ in range(2):
        assert thresher.run(project.folder / "shop.yaml", limit=1).published
    for _ in range(2):
        assert run(0, confirm_after=0).status == "failed"
    assert run(56, confirm_after=0).held


def test_a_table_that_loses_and_gains_is_never_held(run):
    assert all(run(range(15 * day, 15 * day + 100)).published for day in range(7))


def test_growth_counts_from_its_peak(run):
    assert [run(rows).held for rows in (50, 100, 75, 56)] == [False, False, False, True]


def test_a_run_that_a_person_accepts_starts_the_span_afresh(run):
    thresher.publish([run(rows) for rows in (100, 75, 56)][-1].run)
    assert run(42).published
    assert "from 56 to 31 records" in run(31).checks[0].message


def test_even_if_a_smaller_run_was_published_meanwhile(project, run):
    held = [run(rows) for rows in (100, 75, 56)][-1]
    assert thresher.run(project.folder / "shop.yaml", limit=1).published
    thresher.publish(held.run)
    assert [run(rows).published for rows in (50, 45)] == [True, True]


def test_a_rollback_starts_the_span_afresh(run):
    thresher.rollback([run(rows) for rows in (100, 75, 200)][-1].run)
    thresher.quarantine("shop", False)
    assert run(56).published
    assert "from 75 to 42 records" in run(42).checks[0].message


@pytest.mark.parametrize(
    ("sizes", "checks", "held"),
    [
        ((24, 18, 14), {}, True),
        ((19, 15, 11), {}, False),
        ((19, 15, 11), {"max_removed": "30%"}, True),
        ((100, 75, 56), {"max_removed": False}, False),
        ((100, 85, 70), {}, False),
    ],
)
def test_the_limits_apply_to_the_greatest_size(run, sizes, checks, held):
    assert [run(rows, **checks).held for rows in sizes] == [False, False, held]
