"""Each guide opens with an example, and the example runs."""

import re
import shlex
from pathlib import Path

import pytest
from ruamel.yaml import YAML

import thresher

from support import chromium, manual
from support.manual import DEMO_SITE, GUIDES, ROOT
from support.pdfs import pdf
from support.site import Reply

MOST_WORDS_BEFORE_THE_EXAMPLE = 60
FEED = """<rss version="2.0"><channel><title>News</title>
<item><title>Harvest</title><link>/harvest</link></item></channel></rss>"""
ARTICLE = "<article><h1>Harvest</h1>" + "<p>The grain came in dry enough to store as it was." * 9
SCRIPT = "<html><script>const products = [{sku: 'M1', price: 12.50}]</script></html>"
REGISTER = """<table id=register><tr><th>Licence<th>Holder<th>Valid from<th>Decision
<tr><td>01<td>Acme<td>03/04/2026<td><a href=/01.pdf>PDF</a></table>"""
ORDERS = '{"orders": [{"id": 1, "email": "a@b", "lines": [{"qty": 2, "price": 1.5}]}]}'

# The pages of a stand-in site, for a guide whose subject the demo site lacks.
STAND_INS = {
    "docs/guides/child-tables.md": {"/api/orders": ORDERS},
    "docs/guides/requests.md": {
        "/api/ids": '{"depot": "north", "ids": [1, 2]}',
        "/api/item": '{"name": "Mug"}',
    },
    "docs/guides/embedded.md": {"/shop": SCRIPT},
    "docs/guides/feeds.md": {"/feed.rss": FEED, "/harvest": ARTICLE},
    "docs/guides/files.md": {
        "/licences": REGISTER,
        "/01.pdf": Reply(pdf("Granted"), headers={"Content-Type": "application/pdf"}),
    },
}
# Other tests run these, with the servers that they need.
RUN_ELSEWHERE = {
    "docs/guides/console.md",  # tests/console
    "docs/guides/fleet.md",  # tests/fleet
    "docs/guides/login.md",  # tests/examples
    "docs/guides/proxies.md",  # tests/examples
}


def needs_a_browser(block):
    return block.language == "yaml" and re.search(r"levels: .*browser", block.text)


def case(value, blocks):
    marks = [pytest.mark.services] if any(map(needs_a_browser, blocks)) else []
    return pytest.param(value, marks=marks, id=str(value))


def opening(guide):
    return manual.blocks(place=f"{guide}#")


def run_line(project, monkeypatch, line):
    words = shlex.split(line, comments=True)
    with monkeypatch.context() as patch:
        while words[0] != "thresher":
            patch.setenv(*words.pop(0).split("="))
        project.cli(*words[1:])


def assert_is_clean(source):
    summary = thresher.run(source)
    assert (summary.status, summary.published) == ("ok", True)
    assert all(next(thresher.records(source, table=table)) for table in summary.tables or [None])


@pytest.mark.parametrize("guide", GUIDES)
def test_a_guide_opens_with_a_source_or_a_command(guide):
    first = manual.blocks(place=guide)[0]
    assert (first.section, first.language in ("yaml", "sh", "console")) == ("", True)
    introduction = (ROOT / guide).read_text("utf-8").splitlines()[1 : first.line - 1]
    assert len(" ".join(introduction).split()) <= MOST_WORDS_BEFORE_THE_EXAMPLE


@pytest.mark.parametrize(
    "guide", [case(guide, opening(guide)) for guide in GUIDES if guide not in RUN_ELSEWHERE]
)
def test_the_opening_of_a_guide_runs(project, site, here, demo_shop, monkeypatch, guide):
    """test_sessions.py runs the blocks that show their output."""
    site.pages |= STAND_INS.get(guide, {})
    text = (ROOT / guide).read_text("utf-8").partition("\n## ")[0]
    named = re.search(r"Save it as `(.*?)`", text)
    source = Path(named[1] if named else "source.yaml")
    if opening(guide)[0].language == "sh":
        thresher.run(demo_shop)
    for block in opening(guide):
        if needs_a_browser(block):
            chromium.require()
        if file := re.match(r"# (\S+\.yaml)\n", block.text):  # a later command runs it
            Path(file[1]).parent.mkdir(exist_ok=True)
            Path(file[1]).write_text(here(block.text))
        elif block.language == "yaml":
            source.write_text(re.sub(r"https://\w+\.example", site.url, here(block.text)))
            assert_is_clean(source)
        elif block.language == "sh":
            for line in here(block.text).splitlines():
                run_line(project, monkeypatch, line)


@pytest.mark.parametrize(
    "block",
    [
        case(block, [block])
        for block in manual.blocks("yaml")
        if DEMO_SITE in block.text
        and block.page not in ("README.md", "docs/tutorial.md")  # these show rows that fail
        and not (block.page in GUIDES and block in opening(block.page))
    ],
)
def test_every_other_source_for_the_demo_site_runs(project, here, block):
    if needs_a_browser(block):
        chromium.require()
    Path("source.yaml").write_text(here(block.text))
    assert_is_clean("source.yaml")


@pytest.mark.parametrize(
    ("place", "example"),
    [
        ("login.md#", "supplier-portal"),
        ("proxies.md#", "proxy-pool"),
        ("forms.md#submit-a-search-form", "postcode-search"),
    ],
)
def test_a_source_that_is_said_to_be_an_example_is_that_example(place, example):
    yaml = YAML(typ="safe")
    shown = yaml.load(manual.only("yaml", f"docs/guides/{place}"))
    assert shown == yaml.load(ROOT / "examples" / example / "source.yaml")
