"""An export says when it changes a cell lest a spreadsheet run it."""

import warnings

import pytest

import thresher

from support.site import links, product


@pytest.fixture
def phones(project, site):
    skus = ("+44 20 7946 0000", "@shop", "-5", "plain")
    site["/"] = links(*(f"/p/{n}" for n in range(len(skus))))
    site.pages |= {f"/p/{n}": product(sku) for n, sku in enumerate(skus)}
    thresher.run(source := project.source(site))
    return source


@pytest.mark.parametrize("where", [("-o", "a.csv"), ("--format", "csv")])
def test_the_command_says_how_many_on_stderr(project, phones, where):
    done = project.cli("export", "shop", *where)
    assert "2 cells in sku" in done.stderr
    assert "--raw" in done.stderr
    assert "cells" not in done.stdout
    assert "cells" not in project.cli("export", "shop", *where, "--raw").stderr
    assert "cells" not in project.cli("export", "shop", "-o", "a.jsonl").stderr


@pytest.mark.parametrize("flags", [(), ("--dry-run",)])
def test_a_run_that_exports_says_so_too(project, phones, flags):
    assert "2 cells in sku" in project.cli("run", phones, "-o", "a.csv", *flags).stderr


def test_the_function_warns(project, phones):
    path = project.folder / "a.csv"
    with pytest.warns(UserWarning, match="2 cells in sku.*raw=True"):
        assert thresher.export("shop", path) == 4
    with warnings.catch_warnings(action="error", category=UserWarning):
        thresher.export("shop", path, raw=True)
    assert "\n+44 20" in path.read_text()
