"""How hard the tests in `tests/torture` try: a quick slice, or in full under `--torture`."""

from collections import Counter

import pytest

_is_full = False


def effort(quick, full):
    return full if _is_full else quick


def pytest_addoption(parser):
    parser.addoption("--torture", action="store_true", help="run tests/torture in full")


def pytest_configure(config):
    global _is_full
    _is_full = config.getoption("--torture")


def pytest_collection_modifyitems(items):
    for item in items if _is_full else ():
        item.add_marker(pytest.mark.timeout(3600))


@pytest.fixture
def tally(record_property):
    """What a test has tried, by name. A full run prints the sums."""
    counts = Counter()
    yield counts
    record_property("tally", dict(counts))


def pytest_terminal_summary(terminalreporter):
    sums = Counter()
    for report in terminalreporter.stats.get("", ()):
        if report.when == "teardown":
            sums.update(dict(report.user_properties).get("tally", {}))
    if _is_full and sums:
        terminalreporter.section("tried")
        for name, count in sorted(sums.items()):
            terminalreporter.line(f"{count:>10,}  {name}")
