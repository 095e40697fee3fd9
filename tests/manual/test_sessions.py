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
TUTORIAL = "docs/tutorial.md"


def scene(place):
    """Sets up what the reader of that section has by then. It may return more that is chance."""
    return lambda function: SCENES.setdefault(place, function)


def stock(site, html, count=30):
    site["/"] = links(*(f"/p/{number}" for number in range(count)))
    site.pages |= {f"/p/{number}": html(number) for number in range(count)}


@scene("README.md#")
def _(project, fixture):
    Path("grain.yaml").write_text(fixture("here")(manual.only("yaml", "README.md")))


@scene("docs/guides/failures.md#")
def _(project, fixture):
    thresher.run(fixture("demo_shop"))


@scene("docs/guides/drafting.md#test-a-source-offline")
def _(project, fixture):
    source, url = fixture("demo_shop"), "http://127.0.0.1:8765/shop/products/amber-wheat"
    thresher.run(source, url=[fixture("here")(url)])
    project.cli("freeze", source)
    source.write_text(source.read_text().replace("name: h1", "name: main .eyebrow"))


@scene("docs/guides/schedules.md#")
def _(project, fixture):
    source = manual.only("yaml", "docs/guides/schedules.md#")
    Path("catalog.yaml").write_text(fixture("here")(source))


@scene("docs/guides/failures.md#decide-on-a-held-run")
def _(project, fixture):
    site, fields = fixture("site"), {"sku": ".sku", "brand": {"css": ".brand", "required": False}}
    pages = SHOP_PAGES | {"product": {"match": "/p/", "record": {"key": "sku", "fields": fields}}}
    stock(site, lambda n: f"<p class=sku>S{n}<p class=brand>Mill {n}")
    thresher.run(project.source(site, pages=pages))
    stock(site, lambda n: f"<p class=sku>S{n}")
    return {r"/p/\d+": "/p/N"}


@scene("docs/guides/failures.md#accept-or-reject-suspect-values")
def _(project, fixture):
    site, fields = fixture("site"), {"sku": ".sku", "price": {"css": ".price", "type": "decimal"}}
    pages = SHOP_PAGES | {"product": {"match": "/p/", "record": {"key": "sku", "fields": fields}}}
    stock(site, lambda n: f"<p class=sku>S{n}<p class=price>£{9 + n}.00")
    thresher.run(project.source(site, pages=pages))
    stock(site, lambda n: f"<p class=sku>S{n}<p class=price>${(9 + n) * 1.27:.2f}")


@scene("docs/guides/drafting.md#repair-a-source-after-a-redesign")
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


@scene("docs/guides/shared-tables.md#decide-on-near-matches")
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


def play(project, block, chance):
    """Run each command of a session. In what it should print, three dots stand for any lines."""
    for step in re.split(r"^\$ ", block.text, flags=re.MULTILINE)[1:]:
        line, _, shown = step.partition("\n")
        real = without(chance, printed(project, shlex.split(line)))
        pattern = r"(?:.*\n)*".join(map(re.escape, without(chance, shown).split("...\n")))
        assert re.fullmatch(pattern, real), real


@pytest.mark.parametrize(
    "block", [block for block in manual.blocks("console") if block.page != TUTORIAL], ids=str
)
def test_a_session_prints_what_the_page_shows(project, request, block):
    play(project, block, CHANCE | (SCENES[block.place](project, request.getfixturevalue) or {}))


def test_the_tutorial_works_as_written(project, here):
    source = Path("grain.yaml")
    for block in manual.blocks(place=TUTORIAL):
        if block.language == "console":
            play(project, block, CHANCE | {r"^1\d passed": "N passed"})  # `freeze` takes a sample
        elif block.language == "yaml" and block.text.startswith(" "):
            source.write_text(re.sub(r" +price: .*\n", block.text, source.read_text()))
        elif block.language == "yaml":
            with source.open("a") as file:
                file.write(here(block.text))
    assert len(project.dead("grain")) == 1
    Path("grain.csv").unlink()
    for command in manual.blocks("sh", TUTORIAL)[-1].text.split("&&"):  # the line for cron
        project.cli(*shlex.split(command)[1:])
    assert len(Path("grain.csv").read_text().splitlines()) == 36
