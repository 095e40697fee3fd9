import shutil
from decimal import Decimal
from pathlib import Path

import pytest

import thresher

EXAMPLE = Path(__file__).parents[2] / "examples/many-shops"
PLAIN = [f"shop{number:02}" for number in range(17)]
NAMES = ["alder", "birke", "cedar", *PLAIN]
SKUS = range(1, 25)


def stock(site, name, price="price"):
    """Every shop has the same SKUs, under its own name."""
    folder, count = "artikel" if name == "birke" else "products", 24 if name == "alder" else 2
    site["/"] = "".join(f'<a class=product href="/{folder}/{n}">…</a>' for n in SKUS[:count])
    for n in SKUS[:count]:
        shown = {
            "birke": f"<b class=preis>1.00{n},50 €</b>",
            "cedar": f'<meta property="product:price:amount" content="{n}.75"><i class=stock>7</i>',
        }.get(name, f"<b class={price}>${n}.50</b>")
        site[f"/{folder}/{n}"] = f"<h1>{name} {n}</h1><p class=sku>S{n}</p>{shown}"


@pytest.fixture
def sites(project, new_site):
    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True)
    with Path("base.yaml").open("a") as base:
        base.write("name: platform\nfetch: {rate: unlimited}\n")
    for name in PLAIN:
        text = Path("shops/alder.yaml").read_text()
        Path(f"shops/{name}.yaml").write_text(text.replace("alder", name))
    sites = {name: new_site() for name in NAMES}
    for name, site in sites.items():
        file = Path(f"shops/{name}.yaml")
        file.write_text(file.read_text().replace(f"https://{name}.example", site.url))
        stock(site, name)
    return sites


def first(name):
    return next(row for row in thresher.records(name) if row["sku"] == "S1")


def test_one_of_twenty_shops_breaks_and_is_held_while_the_others_publish(project, sites):
    checked = project.json("check", "base.yaml", "shops")
    assert [(one["source"], one["warnings"]) for one in checked] == [(name, []) for name in NAMES]
    runs = project.json("run", "shops", "-o", "{source}.csv")
    assert {run["source"]: run["status"] for run in runs} == dict.fromkeys(NAMES, "ok")
    assert first("birke") == {"sku": "S1", "name": "birke 1", "price": Decimal("1001.50")}
    assert (first("cedar")["price"], first("cedar")["stock"]) == (Decimal("1.75"), 7)
    for name in NAMES:
        assert project.sql(f"SELECT name FROM {name}_products WHERE sku = 'S1'") == [(f"{name} 1",)]
        assert f"S1,{name} 1," in Path(f"{name}.csv").read_text()
    project.cli("freeze", "shops")

    stock(sites["alder"], "alder", price="cost")
    sites["shop03"]["/products/1"] = "<h1>shop03 1</h1><p class=sku>S1</p><b class=price>$2</b>"
    done = project.cli("run", "shops", "--json", code=1)
    assert done.stdout.count('"published":true') == 19
    assert "20 sources: 19 succeeded, and 1 did not (shops/alder.yaml)." in done.stderr
    assert first("alder")["price"] == Decimal("1.50")
    assert (first("shop03")["price"], first("shop04")["price"]) == (2, Decimal("1.50"))
    assert len(project.json("test", "shops")) == 11 + 19 * 3

    before = {file: file.read_text() for file in Path().rglob("*.yaml")}
    project.cli("repair", "alder", "--write")
    [changed] = [file for file in before if file.read_text() != before[file]]
    override = "pages:\n  product:\n    record:\n      fields:\n        price: .cost\n"
    assert changed.read_text() == before[Path("shops/alder.yaml")] + override

    Path("base.yaml").unlink()
    sites["alder"].close()
    assert thresher.replay("alder").status == "ok"
