import re
import shlex
from pathlib import Path

import thresher
from thresher.demo.site import serve

ROOT = Path(__file__).parents[2]


def test_the_walk_through_works_as_written(project):
    page = (ROOT / "docs" / "adding-a-source.md").read_text()
    source = Path("grain.yaml")
    with serve() as origin:
        for language, block in re.findall(r"```(\w*)\n(.*?)```", page, re.DOTALL):
            block = block.replace("http://127.0.0.1:8765", origin)
            if language == "yaml":
                source.write_text(block)
            elif language == "sh":
                for line in block.splitlines():
                    project.cli(*shlex.split(line, comments=True)[1:])
            else:
                assert len(project.dead("grain")) == 2
                source.write_text(re.sub(r" +price: .*\n", block, source.read_text()))
    assert len(project.dead("grain")) == 1


def test_every_public_name_is_in_the_manual():
    page = (ROOT / "docs" / "python.md").read_text()
    assert [name for name in thresher.__all__ if not re.search(rf"`(await )?{name}\b", page)] == []


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
