"""Each scenario prepares a folder, and returns the command that is to meet the faults."""

import hashlib
from pathlib import Path

import thresher

from support.project import SHOP_PAGES
from support.site import Reply, links, product

SCENARIOS = {}


def scenario(prepare):
    SCENARIOS[prepare.__name__] = prepare
    return prepare


def _download(body):
    """It can be asked for from any byte on, as a broken download is."""
    etag = f'"{hashlib.sha256(body).hexdigest()[:8]}"'

    def answer(request):
        headers = {"ETag": etag, "Content-Type": "application/octet-stream"}
        if request.headers["If-None-Match"] == etag:
            return Reply("", 304, headers)
        if request.headers["If-Range"] != etag:
            return Reply(body, 200, headers)
        start = int(request.headers["Range"].removeprefix("bytes=").rstrip("-"))
        if start >= len(body):
            return 416
        span = f"bytes {start}-{len(body) - 1}/{len(body)}"
        return Reply(body[start:], 206, headers | {"Content-Range": span})

    return answer


def _write_source(stage, price=".price"):
    fields = {"sku": ".sku", "price": {"css": price, "type": "decimal"}}
    fields["manual"] = {"css": "a", "type": "file", "required": False}
    record = {"key": "sku", "fields": fields}
    pages = SHOP_PAGES | {"product": {"match": "/p/", "record": record}}
    stage.project.source(stage.site, pages=pages)


def _open_shop(stage):
    """Two listings, so that its pages cannot all be in one commit."""
    site = stage.site
    site["/"], site["/more"] = links("/p/1", "/p/2", "/more"), links("/p/3", "/p/4")
    site["/p/1"], site["/p/3"] = product("A") + "<p class=sale>0.50</p>", product("C")
    site["/p/2"] = product("B") + '<a href="/manual.bin">Manual</a>'
    site["/p/4"] = product("D", "ask us")
    site["/manual.bin"] = _download(bytes(range(256)) * 80)
    _write_source(stage)


def _change_shop(stage):
    """After a run: A stays, B and its manual change, C goes, D is mended, E comes and F fails."""
    _open_shop(stage)
    stage.do("run", "shop.yaml")
    site = stage.site
    site["/more"], site["/p/6"] = links("/p/4", "/p/5", "/p/6"), 400
    site["/p/2"] = product("B", "2.00") + '<a href="/manual.bin">Manual</a>'
    site["/p/4"], site["/p/5"] = product("D", "4.00"), product("E")
    site["/manual.bin"] = _download(bytes(range(255)) * 80)


def _run_twice(stage):
    _change_shop(stage)
    stage.do("run", "shop.yaml")


@scenario
def first_run(stage):
    _open_shop(stage)
    return "run", "shop.yaml"


@scenario
def second_run(stage):
    _change_shop(stage)
    return "run", "shop.yaml"


@scenario
def replay(stage):
    _run_twice(stage)
    _write_source(stage, price=".sale, .sku + .price:last-of-type")
    return "replay", "shop.yaml"


@scenario
def publish(stage):
    _change_shop(stage)
    thresher.quarantine("shop")
    stage.do("run", "shop.yaml", code=1)
    return "publish", 2


@scenario
def rollback(stage):
    _run_twice(stage)
    return "rollback", 2


@scenario
def gc(stage):
    _run_twice(stage)
    return "gc", "--keep-jobs", 0, "--keep-archive", 0


@scenario
def migrate(stage):
    _run_twice(stage)
    stage.do("db", "down", "0013", "--yes")
    return "db", "migrate"


@scenario
def step_down(stage):
    _run_twice(stage)
    return "db", "down", "0013", "--yes"


@scenario
def export(stage):
    _change_shop(stage)
    Path("out").mkdir()
    stage.do(*(command := ("export", "shop", "-o", "out/shop.csv")))
    stage.do("run", "shop.yaml")
    return command


@scenario
def export_files(stage):
    _run_twice(stage)
    return "export", "shop", "--files", "out/files"


@scenario
def export_archive(stage):
    _change_shop(stage)
    Path("out").mkdir()
    stage.do(*(command := ("archive", "export", "-o", "out/shop.warc")))
    stage.do("run", "shop.yaml")
    return command


@scenario
def import_archive(stage):
    _run_twice(stage)
    stage.do("archive", "export", "-o", "shop.warc")
    stage.lose_everything()
    return "archive", "import", "shop.yaml", "shop.warc"


@scenario
def backup(stage):
    _change_shop(stage)
    stage.do("backup", "backups")
    stage.do("run", "shop.yaml")
    return "backup", "backups", "--keep", 1


@scenario
def restore(stage):
    _run_twice(stage)
    stage.do("backup", "backups")
    stage.lose_everything()
    return "restore", "backups"
