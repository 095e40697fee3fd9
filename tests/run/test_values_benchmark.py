"""The judge of bench/site_faults on values: it passes what is right, and fails what is wrong."""

from dataclasses import replace
from pathlib import Path

import pytest

_FAULT, _CHANGE = "prices-at-zero", "a-day-of-trade"


@pytest.fixture(autouse=True)
def bench(monkeypatch, project):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")


@pytest.fixture
def failures(monkeypatch):
    """Plays a small case of that kind, in which the site edits one row and does nothing else."""
    from site_faults.cases import plan
    from site_faults.groups import EVERY_KIND, GROUPS
    from site_faults.playing import play
    from site_faults.report import missed_targets

    def play_with(kind, edit):
        def step(scene):
            scene.site.faults.append(({scene.site.order()[0]}, edit))

        [case] = plan(1, 1, ["cards"], [kind], most_rows=12, group=GROUPS["values"])
        edited = replace(EVERY_KIND[kind], steps=(step,), alongside=None)
        monkeypatch.setitem(EVERY_KIND, kind, edited)
        verdict = play(case)
        assert bool(missed_targets({case: verdict})) == bool(verdict.failures)
        return set(verdict.failures)

    return play_with


def a_pound_more(row):
    """No check can tell this from a change of price."""
    row["price"].value += 1


def no_number(row):
    row["price"].text = "Ask us"


def test_a_wrong_value_that_is_published_fails(failures):
    assert failures(_FAULT, a_pound_more) == {"wrong value"}


def test_a_fault_that_is_lettered_is_kept_out(failures):
    assert failures(_FAULT, no_number) == set()


def test_an_ordinary_change_that_is_lettered_fails(failures):
    assert failures(_CHANGE, no_number) == {"unpublished"}


@pytest.mark.parametrize(
    ("status", "table", "expected"),
    [
        ("ok", {1: "new", 2: "same"}, set()),
        ("partial", {1: "old", 2: "same"}, set()),
        ("ok, held", {1: "old", 2: "same"}, set()),
        ("ok", {1: "old", 2: "same"}, {"false ok"}),
        ("partial", {1: "new", 2: "same", 3: "advert"}, {"wrong value"}),
        ("partial", {1: "new"}, {"live removed"}),
    ],
)
def test_a_row_is_true_or_as_it_was_and_only_a_true_table_is_ok(status, table, expected):
    from site_faults.judging import Run, Verdict
    from site_faults.values.rules import judge

    def rows(names):
        return {id: {"name": name} for id, name in names.items()}

    published, truth = rows({1: "old", 2: "same"}), rows({1: "new", 2: "same"})
    run = Run(status, rows(table), published.keys() - table.keys(), 0, 1, [], truth, truth)
    judge(verdict := Verdict(), "the run", run, published)
    assert set(verdict.failures) == expected


def test_a_slice_of_the_benchmark_is_read_exactly_until_its_faults_strike():
    from site_faults.cases import plan
    from site_faults.groups import GROUPS
    from site_faults.playing import play

    group = GROUPS["values"]
    for case in plan(seed=1, count=6, sites=group.shapes, most_rows=12, group=group):
        verdict = play(case)
        assert verdict.is_met and "error" not in verdict.failures, (case, verdict)
