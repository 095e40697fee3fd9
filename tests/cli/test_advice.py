"""What the commands say puts the cause first, and names a remedy that fits."""

import re
import shlex

import pytest

import thresher

from support.site import product


@pytest.mark.parametrize("options", [(), ("--dry-run",)], ids=["real", "dry"])
def test_a_stop_at_the_limit_says_only_that(project, site, options):
    site.stock(8)
    source = project.source(site)
    for _ in range(2):  # with no table yet, and with one
        said = project.cli("run", source, "--limit", 3, *options).stderr
        assert "It stopped at --limit 3" in said
        assert "Gap" not in said and "Mend" not in said
        thresher.run(source)


def test_a_wrong_password_is_the_first_line_under_the_headline(project, site):
    site.stock(1)
    site["/login"] = "<form method=post><input name=user><input name=pw type=password></form>"
    login = {"url": f"{site.url}/login", "fill": {"user": "a", "pw": "b"}, "success": ".out"}
    said = project.cli("run", project.source(site, login=login), code=1).stderr
    assert re.search(r"run 1: failed.*\n  Gave up on .*login", said)
    assert "Mend what stopped" not in said


def test_dead_list_prints_the_command_that_lists_the_rest(project, site):
    site.stock(8)
    site.pages |= {f"/p/{n}": product(f"S{n}", "ask") for n in range(2, 9)}
    thresher.run(project.source(site))
    for options in ((), ("--closed",)):
        said = project.cli("dead", "list", "shop", *options).stdout
        [words] = map(shlex.split, re.findall("and 2 more: thresher (.+)", said))
        assert ("--closed" in words) == bool(options)
        assert project.cli(*words).stdout.count("/p/") == 7


def test_dead_list_says_that_a_mended_letter_waits_for_a_publication(project, site):
    site.stock(2)
    site["/p/2"] = product("S2", "ask")
    source = project.source(site)
    thresher.run(source)
    assert "closes when" not in project.cli("dead", "list", "shop").stdout
    site.stock(2)
    thresher.quarantine("shop")
    assert thresher.run(source).held
    said = project.cli("dead", "list", "shop").stdout
    assert "run 2 has read it well, so it closes when a run is published" in said
    thresher.publish(2)
    assert not project.dead()


def test_rollback_tells_its_three_counts_apart(project, site):
    site.stock(3)
    source = project.source(site)
    thresher.run(source)
    site.stock(2)
    site["/p/3"] = 404
    thresher.run(source)
    said = " ".join(project.cli("rollback", 2).stderr.split())
    assert "0 set to their earlier values, 1 brought back, 0 removed" in said


def test_schedules_says_that_last_is_the_last_firing(project, site):
    project.cli("add", project.source(site, schedule="6h"))
    assert "last fired" in project.cli("schedules").stdout


def test_enqueue_names_a_worker_on_postgres(project, site, on_postgres):
    assert "Start one: thresher worker" in project.cli("enqueue", project.source(site)).stderr
