"""The `services` mark, which parts the tests that need other software from `make test`."""

import os

import pytest

_running = None


@pytest.fixture(scope="session")
def services():
    """A fixture that asks for this one gives the mark to every test that uses it."""


@pytest.hookimpl(tryfirst=True)  # before `-m` selects
def pytest_collection_modifyitems(items):
    for item in items:
        if "services" in item.fixturenames:
            item.add_marker("services")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    global _running
    _running = item


def with_services(*values):
    """One case of `parametrize` that has the mark."""
    return pytest.param(*values, marks=pytest.mark.services)


def require(program, is_installed):
    """Without it a test is skipped, or fails under CI. One that lacks the mark always fails."""
    if _running and not _running.get_closest_marker("services"):
        pytest.fail(f"it needs {program}, so give it `@pytest.mark.services`")
    if not is_installed:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
