"""The command line, given a shared table's name."""

import pytest

from support.project import json_lines


def test_provenance_and_conflicts_name_the_sources(project, feed):
    feed("a", ("S", "Acme", "Kettle", 10), priority=1)
    feed("b", ("S", "Acme", "Kettle", 12))
    project.cli("export", "products", "--provenance", "-o", "out.jsonl")
    [row] = json_lines((project.folder / "out.jsonl").read_text())
    assert row["_sources"]["price"] == {"source": "a", "url": "http://a.example/S"}
    [conflict] = project.json("conflicts", "products")
    assert (conflict["field"], conflict["source"], conflict["value"]) == ("price", "a", 10)
    assert "http://b.example/S" in project.cli("conflicts", "products").stdout


@pytest.mark.parametrize("command", ["gaps", "quality", "snapshot", "pause", "quarantine on"])
def test_commands_for_sources_refuse_it(project, feed, command):
    feed("a", ("S", "Acme", "Kettle"))
    name, *rest = command.split()
    assert "is a shared table, not a source" in project.cli(name, "products", *rest, code=2).stderr
