"""The figures of many verdicts, and the targets that they must meet."""

from collections import defaultdict

from site_faults.judging import ERROR, FAILURES, count_failed


def _is_unmet(verdict):
    return not verdict.is_met and ERROR not in verdict.failures


def _targets(verdicts):
    """A sentence for each target, and whether it is met."""
    for rules in dict.fromkeys(case.rules for case in verdicts):
        cases = [case for case in verdicts if case.rules is rules]
        faults = [verdicts[case] for case in cases if case.is_fault]
        yield from rules.targets(faults, [verdicts[case] for case in cases if not case.is_fault])


def missed_targets(verdicts):
    return [sentence for sentence, is_met in _targets(verdicts) if not is_met]


def describe(case, verdict):
    """A case, its failures, and the command that plays it alone."""
    lines = [f"{failure}: {sentence}" for failure, sentence in verdict.failures.items()]
    command = f"python -m site_faults --case {case}"
    return "\n    ".join([command, verdict.setting, *lines, *verdict.evidence])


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
    print(f"{title:<36}cases", *FAILURES, sep="  ")
    for label, group in sorted(lines.items()):
        counts = [f"{count_failed(group, failure) or '.':>{len(failure)}}" for failure in FAILURES]
        print(f"{label:<36}{len(group):>5}", *counts, sep="  ")
    print()
