import shutil
from contextlib import ExitStack
from functools import cache

import pytest

import applications
import thresher

from support import services


@pytest.fixture(scope="package")
def started():
    """Gives the application of that name, which is started once for all its tests."""
    with ExitStack() as stack:

        @cache
        def start(name):
            application = applications.every()[name]
            for one in application.needs:
                services.require(one.name, one.is_installed())
            return stack.enter_context(application())

        yield start


@pytest.fixture
def app(request, started, project):
    """The application that the test's `xdist_group` names, with the items that it began with."""
    application = started(*request.node.get_closest_marker("xdist_group").args)
    application.reset()
    return application


@pytest.fixture(scope="package")
def first_runs():
    """By source: a copy of the home that its first run left, and that run's summary."""
    return {}


@pytest.fixture
def collect(app, project, first_runs, tmp_path_factory):
    """Leaves the project as after the first run of that source. Gives its path and summary."""

    def collect(name):
        path = app.source(name)
        if path not in first_runs:
            home = tmp_path_factory.mktemp("first-run") / "home"
            first_runs[path] = home, thresher.run(path, home=home)
        home, summary = first_runs[path]
        shutil.copytree(home, project.home)
        return path, summary

    return collect
