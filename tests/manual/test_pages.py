"""Every page can be found, and all that it points to is there."""

import os
import re
import tomllib

import pytest

from support import manual
from support.manual import GUIDES, PAGES, ROOT

PACKAGE = ROOT / "src" / "thresher"
TEXT_FILES = (".py", ".md", ".yaml", ".yml", ".html")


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


def test_the_home_page_links_to_every_guide():
    assert set(GUIDES) - {path for path, _ in targets("docs/index.md")} == set()


@pytest.mark.parametrize("page", PAGES)
def test_no_two_headings_have_one_anchor(page):
    """The site and the repository would number them differently."""
    assert len(set(manual.anchors(page))) == len(manual.anchors(page))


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
    folders |= {path.stem for path in PACKAGE.glob("[a-z]*.py")}
    assert {name for names in listed for name in names} == folders


def test_the_architecture_has_the_parts_of_the_store():
    rows = manual.rows("docs/architecture.md#folders", header="In `store`")
    parts = {path.parent.name for path in (PACKAGE / "store").glob("*/__init__.py")}
    assert {name for row in rows for name in row[0]} == parts


def test_the_files_that_pages_name_exist():
    folders = ["tests", "bench", "docs", "src", "deploy", "examples"]
    tops = "|".join([*folders, *(path.name for path in PACKAGE.iterdir())])
    named = {span for page in PAGES for span in manual.spans(page)}
    named -= {"deploy/.env", "deploy/sources.env"}  # the reader writes these
    paths = [span for span in named if re.fullmatch(rf"({tops})/[\w/.-]*\w", span)]
    assert paths
    assert [one for one in paths if not ((ROOT / one).exists() or (PACKAGE / one).exists())] == []


def test_the_pages_that_other_files_name_exist():
    folders = ("src", "deploy", "examples", "bench")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*")]
    texts = [path.read_text("utf-8") for path in files if path.suffix in TEXT_FILES]
    named = {page for text in texts for page in re.findall(r"docs/[\w/-]+\.md", text)}
    assert named
    assert named - set(PAGES) == set()
