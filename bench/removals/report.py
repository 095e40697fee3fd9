"""The figures of many verdicts, and the targets that they must meet."""

from collections import defaultdict

from removals.judging import ERROR, FAILURES, FALSE_OK, REPLAY, UNHEALED, UNPUBLISHED

PUBLISHED_AT_ONCE = 0.99


def _failed(verdicts, failure):
    return sum(failure in verdict.failures for verdict in verdicts)


def _is_unmet(verdict):
    return not verdict.is_met and ERROR not in verdict.failures


def _targets(verdicts):
    """A sentence for each target, and whether it is met."""
    every = verdicts.values()
    changes = [verdict for case, verdict in verdicts.items() if not case.is_fault]
    removed = sum(len(verdict.live_removed) for verdict in every)
    yield f"Live records removed: {removed} (target 0)", not removed
    for failure, label in {
        FALSE_OK: "Cases with an incomplete run that said ok",
        REPLAY: "Replays that disagree",
        UNHEALED: "Healed runs that are not ok with the true table",
        ERROR: "Cases that raised an error",
    }.items():
        yield f"{label}: {_failed(every, failure)} (target 0)", not _failed(every, failure)
    if changes:
        published = len(changes) - _failed(changes, UNPUBLISHED)
        share = published / len(changes)
        figures = f"{published} of {len(changes)}, {share:.1%} (target {PUBLISHED_AT_ONCE:.0%})"
        yield f"Ordinary changes published at once: {figures}", share >= PUBLISHED_AT_ONCE


def missed_targets(verdicts):
    return [sentence for sentence, is_met in _targets(verdicts) if not is_met]


def describe(case, verdict):
    """A case, its failures, and the command that plays it alone."""
    lines = [f"{failure}: {sentence}" for failure, sentence in verdict.failures.items()]
    return "\n    ".join([f"python -m removals --case {case}", verdict.setting, *lines])


def print_report(verdicts):
    """Tables that count the cases with each failure, and then the targets."""
    _print_table("Fault", verdicts, lambda case: case.is_fault and case.kind)
    _print_table("Ordinary change", verdicts, lambda case: not case.is_fault and case.kind)
    _print_table("Site", verdicts, lambda case: case.site)
    _print_table("Origin", verdicts, lambda case: "real" if case.is_real else "made up")
    print(f"Cases: {len(verdicts)}")
    if unmet := [str(case) for case, verdict in verdicts.items() if _is_unmet(verdict)]:
        print(f"Faults that no request met: {', '.join(unmet)}")
    for sentence, is_met in _targets(verdicts):
        print(sentence + ("" if is_met else "  MISSED"))


def _print_table(title, verdicts, label_of):
    lines = defaultdict(list)
    for case, verdict in verdicts.items():
        if label := label_of(case):
            lines[label].append(verdict)
    if not lines:
        return
    print(f"{title:<33}cases", *FAILURES, sep="  ")
    for label, group in sorted(lines.items()):
        counts = [f"{_failed(group, failure) or '.':>{len(failure)}}" for failure in FAILURES]
        print(f"{label:<33}{len(group):>5}", *counts, sep="  ")
    print()
