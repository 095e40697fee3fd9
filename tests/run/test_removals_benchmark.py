"""A quick slice of bench/removals, on small made-up sites."""

from pathlib import Path


def test_a_slice_of_the_benchmark_meets_its_targets(project, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench")
    from removals.cases import plan
    from removals.playing import play
    from removals.report import describe, missed_targets
    from removals.shapes import SHAPES

    cases = plan(seed=1, count=10, sites=list(SHAPES), most_rows=30)
    verdicts = {case: play(case) for case in cases}

    failed = [describe(case, verdict) for case, verdict in verdicts.items() if verdict.failures]
    assert missed_targets(verdicts) == [], "\n".join(failed)
    assert all(verdict.is_met for verdict in verdicts.values())
