import gzip
import hashlib
import io
import random

import pytest
from PIL import Image

import thresher

from support.pdfs import pdf
from support.project import json_lines, wait_until
from support.site import Reply, in_turn, links, raw, redirect

PAGES = {
    "listing": {
        "follow": "link",
        "record": {
            "each": "a",
            "key": "file",
            "fields": {"file": {"attr": "href", "type": "file"}},
        },
    }
}
BIG = random.Random(0).randbytes(300_000)


def files():
    return {row["url"].rpartition("/")[2]: row for row in thresher.records("shop", "files")}


def stored(project):
    return [path for path in (project.home / "archive" / "files").rglob("*") if path.is_file()]


def test_files_are_described_stored_once_and_exported(project, site):
    image, report = io.BytesIO(), pdf("One", "Two", title="Report")
    Image.new("RGB", (3, 2)).save(image, "PNG")
    site["/"] = links("/get", "/copy.pdf", "/moved", "/logo", "/a.txt") + "<link href=/more>"
    site["/more"] = links("/logo", "/A.txt")
    site["/get"] = site["/copy.pdf"] = site["/new"] = Reply(
        report, headers={"Content-Disposition": 'attachment; filename="../../report.exe"'}
    )
    site["/moved"], site["/logo"] = redirect("/new"), Reply(image.getvalue())
    site["/a.txt"] = Reply(b"small", headers={"Content-Type": "text/plain"})
    zipped = {"Content-Type": "text/plain", "Content-Encoding": "gzip"}
    site["/A.txt"] = Reply(gzip.compress(b"CAPITAL"), headers=zipped)
    source = project.source(site, pages=PAGES)
    assert thresher.run(source).status == "ok"
    rows = files()
    assert {row["file"] for row in thresher.records("shop")} == {r["url"] for r in rows.values()}
    assert (len(rows), len(stored(project)), site.paths.count("/logo")) == (6, 4, 1)
    assert rows["moved"] == {
        "url": f"{site.url}/moved",
        "name": "../../report.exe",
        "mime_type": "application/pdf",
        "size": len(report),
        "sha256": hashlib.sha256(report).hexdigest(),
        "pages": [f"{site.url}/"],
        "metadata": {"pages": 2, "title": "Report"},
    }
    assert rows["logo"]["metadata"] == {"width": 3, "height": 2}
    assert sorted(rows["logo"]["pages"]) == [f"{site.url}/", f"{site.url}/more"]
    assert len(json_lines(project.cli("export", source, "--table", "files").stdout)) == 6
    for _ in range(2):
        project.cli("export", source, "--files", "out")
    out = {path.name.lower(): path.read_bytes() for path in (project.folder / "out").iterdir()}
    assert sorted(out.values()) == sorted([report, image.getvalue(), b"small", b"CAPITAL"])
    assert {"report.exe.pdf", "logo.png", "a.txt"} < out.keys()

    thresher.replay(source)
    assert files() == rows
    site["/more"] = links("/logo")
    thresher.run(source)
    assert files().keys() == rows.keys() - {"A.txt"}


@pytest.mark.parametrize("has_changed", [False, True])
def test_a_broken_download_carries_on_only_if_the_file_is_the_same(project, site, has_changed):
    def the_rest(request):
        assert request.headers["If-Range"] == '"1"'
        start = int(request.headers["Range"].removeprefix("bytes=").rstrip("-"))
        span = f"bytes {start}-{len(BIG) - 1}/{len(BIG)}"
        if has_changed:
            return Reply(BIG[::-1], 200, {"ETag": '"2"'})
        return Reply(BIG[start:], 206, {"ETag": '"1"', "Content-Range": span})

    def broken(request):
        raw(b'HTTP/1.1 200 OK\r\nETag: "1"\r\nContent-Length: 300000\r\n\r\n', BIG[:200_000])(
            request
        )
        wait_until(lambda: any(path.stat().st_size > 100 for path in stored(project)))

    site["/"] = links("/big")
    site["/big"] = lambda request: (the_rest if request.headers["Range"] else broken)(request)
    assert thresher.run(project.source(site, pages=PAGES, fetch={"max_size": "1KB"})).status == "ok"
    [path] = stored(project)
    assert path.read_bytes() == (BIG[::-1] if has_changed else BIG)
    assert (files()["big"]["sha256"], site.paths.count("/big")) == (path.name, 2)


def test_a_damaged_download_is_not_exported(project, site):
    site["/"], site["/big"] = links("/big"), Reply(BIG)
    source = project.source(site, pages=PAGES)
    thresher.run(source)
    stored(project)[0].write_bytes(BIG[::-1])
    with pytest.raises(thresher.ThresherError, match=r"is damaged.*--force"):
        thresher.export_files("shop", "out")
    assert not list((project.folder / "out").iterdir())
    thresher.run(source, force=True)
    thresher.export_files("shop", "out")
    assert [path.read_bytes() for path in (project.folder / "out").iterdir()] == [BIG]


def test_a_file_that_cannot_be_had_is_a_dead_letter(project, site):
    site["/"] = links("/big", "/zipped", "/gone", "/page.pdf", "https://elsewhere.example/a")
    site["/big"], site["/page.pdf"] = Reply(BIG), "<html><body>Please sign in"
    site["/zipped"] = Reply(gzip.compress(BIG), headers={"Content-Encoding": "gzip"})
    summary = thresher.run(project.source(site, pages=PAGES, fetch={"max_file_size": "100KB"}))
    assert (summary.status, summary.records.created, files()) == ("partial", 5, {})
    dead = {letter["url"].rpartition("/")[2]: letter["reason"] for letter in project.dead()}
    causes = {"big": "max_file_size", "zipped": "max_file_size", "gone": "404", "a": "scope"}
    for name, cause in (causes | {"page.pdf": "a web page"}).items():
        assert cause in dead[name]


def test_heavy_pages_are_read_by_scrape_jobs_and_retried_like_others(project, site):
    site["/"] = links("/p/1", "/p/2")
    site["/p/1"], site["/p/2"] = "<p>One", in_turn("<p class=error>Busy", "<p>Two")
    record = {"key": "text", "fields": {"text": {"page": "text"}}}
    pages = {
        "text": {"match": "/p/", "error_if": ".error", "record": record},
        "all": {"follow": "a"},
    }
    assert thresher.run(project.source(site, pages=pages)).status == "ok"
    assert sorted(row["text"] for row in thresher.records("shop")) == ["One", "Two"]
    kinds = project.sql("SELECT page_kind, kind FROM thresher_jobs ORDER BY id")
    assert kinds == [("all", "crawl"), ("text", "scrape"), ("text", "scrape")]
