"""A quick slice of bench/site_faults, on small made-up sites."""

from pathlib import Path

import pytest


@pytest.fixture(autouse=True)
def bench(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")


def test_a_slice_of_the_benchmark_meets_its_targets(project):
    from site_faults.cases import plan
    from site_faults.playing import play
    from site_faults.removals.shapes import SHAPES
    from site_faults.report import describe, missed_targets

    cases = plan(seed=1, count=10, sites=list(SHAPES), most_rows=30)
    verdicts = {case: play(case) for case in cases}

    failed = [describe(case, verdict) for case, verdict in verdicts.items() if verdict.failures]
    assert missed_targets(verdicts) == [], "\n".join(failed)
    assert all(verdict.is_met for verdict in verdicts.values())


def test_an_old_cursor_that_now_leads_elsewhere_keeps_the_pages_that_it_led_to(project):
    from site_faults.cases import Case
    from site_faults.playing import play

    verdict = play(Case.named("next-link-lost/by-cursor-with-total/69256"))
    assert verdict.is_met and not verdict.failures


def test_ties_that_show_in_some_lists_keep_what_another_has_lost(project):
    from site_faults.cases import Case
    from site_faults.playing import play

    verdict = play(Case.named("ties-in-the-order/categories-to-product-pages/7944"))
    assert verdict.is_met and not verdict.failures
