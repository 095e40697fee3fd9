"""Every page can be found, and all that it points to is there."""

import os
import re
import tomllib

import pytest

from support import manual
from support.manual import PAGES, ROOT

PACKAGE = ROOT / "src" / "thresher"


def targets(page):
    for link in manual.links(page):
        if not link.startswith("https://"):
            path, _, anchor = link.partition("#")
            yield os.path.relpath((ROOT / page).parent / path, ROOT) if path else page, anchor


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_lead_somewhere(page):
    for path, anchor in targets(page):
        assert (ROOT / path).exists()
        assert not anchor or anchor in manual.anchors(path), path


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) - {path for path, _ in targets("README.md")} == set()


def test_every_block_is_of_a_kind_that_is_run_or_checked():
    checked = {"sh", "console", "yaml", "python", "json", "sql", "promql", "mermaid"}
    assert [str(block) for block in manual.blocks() if block.language not in checked] == []


@pytest.mark.parametrize("block", manual.blocks("mermaid"), ids=str)
def test_a_diagram_joins_only_what_it_labels(block):
    node = r"(\w+)(\[\([\w ,]+\)\]|\[[\w ,]+\]|\{[\w ]+\})?"
    first, *lines = (line.strip() for line in block.text.splitlines())
    assert first in ("flowchart LR", "flowchart TD")
    labelled = set()
    for line in lines:
        if not re.fullmatch(f"subgraph {node}|end", line):
            edge = re.fullmatch(rf"{node} -->(?:\|[\w ]+\|)? {node}", line)
            assert edge, line
            labelled |= {edge[number] for number in (1, 3) if edge[number + 1]}
            assert {edge[1], edge[3]} <= labelled, line


def test_the_architecture_has_every_folder_in_the_order_of_imports():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]
    listed = [row[0] for row in manual.rows("docs/architecture.md#folders", header="Folder")]
    assert listed == [layer.split(" | ") for layer in layers]
    folders = {path.parent.name for path in PACKAGE.glob("*/__init__.py")}
    assert {name for names in listed for name in names} == folders


@pytest.mark.parametrize("folder", ["run", "store"])
def test_the_architecture_has_the_parts_of_a_large_folder(folder):
    rows = manual.rows("docs/architecture.md#folders", header=f"In `{folder}`")
    parts = {path.parent.name for path in (PACKAGE / folder).glob("*/__init__.py")}
    assert {name for row in rows for name in row[0]} == parts


def test_the_files_that_pages_name_exist():
    tops = "|".join(["tests", "bench", "docs", "src", *(one.name for one in PACKAGE.iterdir())])
    named = {span for page in PAGES for span in manual.spans(page)}
    paths = [span for span in named if re.fullmatch(rf"({tops})/[\w/.]*\w", span)]
    assert paths
    assert [one for one in paths if not ((ROOT / one).exists() or (PACKAGE / one).exists())] == []
