"""What the manual shows a command printing is what it prints."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

import thresher

from support import manual
from support.project import SHOP_PAGES
from support.site import links

# What differs from one run to the next.
CHANCE = {
    r"http://127\.0\.0\.1:\d+|https://\w+\.example": "SITE",
    r"\d{4}-\d\d-\d\dT[\d:]+Z": "TIME",
    r"\b[\d.]+ (s|min)\b": "DURATION",
    r"-[0-9a-f]{8}$": "-DIGEST",
    r"^ +\d+(?=  SITE)|(?<=dead show )\d+": "ID",
    r"^\w+: [\d,]+ pages? done.*\n": "",  # progress, on a slow machine
    r" +$": "",
}
SCENES = {}


def scene(page):
    """Sets up what the reader of that page has by then. It may return more that is chance."""
    return lambda function: SCENES.setdefault(page, function)


def stock(site, html, count=30):
    site["/"] = links(*(f"/p/{number}" for number in range(count)))
    site.pages |= {f"/p/{number}": html(number) for number in range(count)}


@scene("README.md")
def _(project, fixture):
    Path("grain.yaml").write_text(fixture("here")(manual.only("yaml", "README.md")))


@scene("docs/dead-letters.md")
def _(project, fixture):
    thresher.run(fixture("demo_shop"))


@scene("docs/testing.md")
def _(project, fixture):
    source, url = fixture("demo_shop"), "http://127.0.0.1:8765/shop/products/amber-wheat"
    thresher.run(source, url=[fixture("here")(url)])
    project.cli("freeze", source)
    source.write_text(source.read_text().replace("name: h1", "name: main .eyebrow"))


@scene("docs/schedules.md")
def _(project, fixture):
    fixture("site").stock(3)
    project.source(fixture("site"), schedule="6h")


@scene("docs/checks.md")
def _(project, fixture):
    site, fields = fixture("site"), {"sku": ".sku", "brand": {"css": ".brand", "required": False}}
    pages = SHOP_PAGES | {"product": {"match": "/p/", "record": {"key": "sku", "fields": fields}}}
    stock(site, lambda n: f"<p class=sku>S{n}<p class=brand>Mill {n}")
    thresher.run(project.source(site, pages=pages))
    stock(site, lambda n: f"<p class=sku>S{n}")
    return {r"/p/\d+": "/p/N"}


@scene("docs/suspects.md")
def _(project, fixture):
    site, fields = fixture("site"), {"sku": ".sku", "price": {"css": ".price", "type": "decimal"}}
    pages = SHOP_PAGES | {"product": {"match": "/p/", "record": {"key": "sku", "fields": fields}}}
    stock(site, lambda n: f"<p class=sku>S{n}<p class=price>£{9 + n}.00")
    thresher.run(project.source(site, pages=pages))
    stock(site, lambda n: f"<p class=sku>S{n}<p class=price>${(9 + n) * 1.27:.2f}")


@scene("docs/repair.md")
def _(project, fixture):
    def page(number, name, cut):
        price = f"<p class={name}>{20 + number - cut}.50"
        return f"<h1>Rye {number}</h1><p class=sku>S{number}{price}<p class=tag>t{number}"

    site, source = fixture("site"), fixture("demo_shop")
    text = re.sub(r" +stock:.*\n", "", source.read_text()).replace("/shop/products/", "/p/")
    text = re.sub(r"start: .*", f"start: {site.url}/", text).replace("match: /shop/", "match: /")
    source.write_text(text.replace("a.product", "a"))
    stock(site, lambda n: page(n, "price", 0), 40)
    thresher.run(source)
    stock(site, lambda n: page(n, "amount", n in (5, 15, 25)), 40)
    thresher.run(source)
    # It learns from a sample of the pages, and does not count those.
    return {r"; \d+ look.* real change.*": "", r"\b\d+\b": "N"}


@scene("docs/shared-tables.md")
def _(project, fixture):
    site, shared = fixture("site"), {"table": "products", "match": ["brand", "model"]}
    record = {"key": "model", "fields": {"brand": "b", "model": "i"}, "shared": shared}
    for name, path, html in (
        ("shop", "/p/7", "<b>ACME</b><i>Deluxe Kettle</i>"),
        ("outlet", "/k", "<b>Acme</b><i>Delux Kettle</i>"),
    ):
        site[path] = html
        pages = {"product": {"record": record}}
        thresher.run(project.source(site, name, start=site.url + path, pages=pages))


def printed(project, words):
    if words[0] == "thresher":
        return project.start(*words[1:], stderr=subprocess.STDOUT).communicate(timeout=150)[0]
    return subprocess.check_output(words, text=True)


def without(chance, text):
    for pattern, mask in chance.items():
        text = re.sub(pattern, mask, text, flags=re.MULTILINE)
    return text


@pytest.mark.parametrize("block", manual.blocks("console"), ids=str)
def test_a_session_prints_what_the_page_shows(project, request, block):
    """A line of three dots stands for any lines."""
    chance = CHANCE | (SCENES[block.page](project, request.getfixturevalue) or {})
    for step in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
        line, _, shown = step.partition("\n")
        real = without(chance, printed(project, shlex.split(line)))
        pattern = r"(?:.*\n)*".join(map(re.escape, without(chance, shown).split("...\n")))
        assert re.fullmatch(pattern, real), real


def test_the_walk_through_works_as_written(project, here):
    source, results = Path("grain.yaml"), {}
    for block in manual.blocks(page="docs/adding-a-source.md"):
        if block.language == "sh":
            for line in here(block.text).splitlines():
                words = shlex.split(line, comments=True)[1:]
                results[" ".join(words)] = project.cli(*words)
        elif source.exists():
            assert len(project.dead("grain")) == 2
            source.write_text(re.sub(r" +price: .*\n", block.text, source.read_text()))
        else:
            source.write_text(here(block.text))
    assert len(project.dead("grain")) == 1
    assert results["run grain"].stderr.count("grain, run 3: partial") == 1
