import json

import pytest
from warcio.archiveiterator import ArchiveIterator

import thresher
from thresher import ThresherError
from thresher.api.archives import export_archive, import_archive, verify_archive
from thresher.ops.warc.exporter import Exporter

from support.hoard import FILES, flip, move, rows, segments, shop_with_files
from support.services import with_services
from support.site import Reply, links, product, redirect


def read_by_warcio(path):
    """Each response's URL and body. Every digest holds, and every revisit has its original."""
    bodies, ids = [], set()
    with path.open("rb") as file:
        for record in ArchiveIterator(file, check_digests="raise"):
            fields, body = record.rec_headers, record.content_stream().read()
            assert fields["WARC-Record-ID"] not in ids and not fields["WARC-Truncated"]
            ids.add(fields["WARC-Record-ID"])
            assert record.rec_type != "revisit" or fields["WARC-Refers-To"] in ids
            if record.rec_type == "response":
                assert record.http_headers["Content-Length"] == str(len(body))
                bodies.append(("/" + fields["WARC-Target-URI"].split("/", 3)[3], body))
    return bodies


@pytest.mark.parametrize(
    ("back_end", "name"), [("embedded", "a.warc"), with_services("fleet", "a.warc.gz")]
)
def test_an_export_replays_to_the_same_rows(site, project, request, monkeypatch, back_end, name):
    move(request, monkeypatch, back_end)
    source = shop_with_files(site, project)
    site["/"] = links("/p/1", "/p/2", "/p/3", "/old", "/p/4")
    site["/old"], site["/p/5"], site["/p/4"] = redirect("/p/5"), product("S5"), product("S4")
    thresher.run(source)
    site["/"] = links("/p/1", "/p/2", "/p/3", "/old")
    site["/p/5"] = product("S5", "5.00")
    thresher.run(source)
    site["/p/6"] = product("S6")
    thresher.run(source, url=f"{site.url}/p/6")
    expected, files = rows(), rows(table="files")
    assert sorted(row["sku"] for row in expected) == ["S1", "S2", "S3", "S5", "S6"]
    exported = export_archive(None, name)
    assert (exported["captures"], exported["downloads"]) == (verify_archive()["captures"], 3)
    assert FILES.items() <= set(read_by_warcio(project.folder / name))
    assert import_archive(source, name)["imported"] == 0

    move(request, monkeypatch, back_end)
    site.seen.clear()
    imported = import_archive(source, name)
    assert (imported["imported"], imported["skipped"]) == (exported["captures"], {})
    replayed = thresher.replay("shop")
    assert replayed.status == "ok", replayed.gaps
    assert (rows(), rows(table="files"), site.seen) == (expected, files, [])
    assert verify_archive("shop")["problems"] == []
    thresher.run(source)
    # A sample follows some.
    first = {request.path: request.status for request in reversed(site.requests)}
    assert {status for path, status in first.items() if path != "/old"} == {304}


def test_searches_survive_an_export_without_their_headers(site, project, request, monkeypatch):
    def search(sent):
        page = json.loads(sent.body)["page"]
        found = json.dumps({"items": [{"sku": f"S{page}"}] if page < 3 else []})
        return Reply(found, headers={"Content-Type": "application/json"})

    site["/api"] = search
    start = {"url": f"{site.url}/api", "json": {"page": 1}, "headers": {"X-Key": "hush-hush"}}
    record = {"each": {"json": "items"}, "key": "sku", "fields": {"sku": {"json": "sku"}}}
    pages = {"api": {"paginate": {"param": "page"}, "record": record}}
    source = project.source(site, start=[start], pages=pages)
    thresher.run(source)
    export_archive(source, "a.warc")
    assert b"hush-hush" not in (project.folder / "a.warc").read_bytes()
    move(request, monkeypatch, "embedded")
    import_archive(source, "a.warc")
    assert thresher.replay(source).status == "ok"
    assert sorted(row["sku"] for row in rows()) == ["S1", "S2"]


def test_each_source_takes_its_own_part_of_an_export(site, project, request, monkeypatch):
    site.stock(2)
    site["/other"], site["/p/9"] = links("/p/9"), product("S9")
    sources = [project.source(site), project.source(site, "other", start=f"{site.url}/other")]
    for source in sources:
        thresher.run(source)
    export_archive(None, "all.warc")
    move(request, monkeypatch, "embedded")
    for source in sources:
        assert "of another source" in import_archive(source, "all.warc")["skipped"]
        thresher.replay(source)
    assert (sorted(project.prices()), list(project.prices("other"))) == (["S1", "S2"], ["S9"])


def test_gc_before_and_during_an_export(site, project, request, monkeypatch):
    site.stock(20)
    site["/p/20"] = Reply(product("S20"))  # with no ETag, so that each visit is a revisit
    source = project.source(site)
    for price in ("1.01", "1.02", "1.03", "1.04"):
        site.pages |= {f"/p/{n}": product(f"S{n}", price) for n in range(1, 15)}
        thresher.run(source)
    expected, before, capture = rows(), set(segments()), Exporter._export_capture

    def after_a_gc(*arguments):
        monkeypatch.setattr(Exporter, "_export_capture", capture)
        thresher.gc(keep_jobs="0s", keep_archive="0s")
        return capture(*arguments)

    monkeypatch.setattr(Exporter, "_export_capture", after_a_gc)
    export_archive(source, "a.warc")
    assert before - set(segments())
    assert ("/p/20", product("S20").encode()) in read_by_warcio(project.folder / "a.warc")
    move(request, monkeypatch, "embedded")
    import_archive(source, "a.warc")
    assert thresher.replay(source).status == "ok"
    assert rows() == expected


def test_verify_sees_a_flip_in_any_byte_of_a_record(site, project):
    site["/p/1"] = product("S1")
    source = project.source(site, start=f"{site.url}/p/1")
    thresher.run(source)
    thresher.run(source)
    spans = project.sql("SELECT segment, start, length FROM thresher_captures WHERE status <> 404")
    assert len(spans) == 3  # the page, its 304 and a sample
    for name, start, length in spans:
        for at in range(start, start + length, 7):
            flip(path := project.home / "archive" / name, at)
            assert name in [problem["part"] for problem in verify_archive()["problems"]], at - start
            flip(path, at)
    assert verify_archive()["problems"] == []


def test_damage_is_named_and_stops_an_export(site, project):
    thresher.run(shop_with_files(site, project))
    assert "nothing is missing" in project.cli("archive", "verify").stderr
    flip(segments()[0], b'"sku">S2')
    next((project.home / "archive/files").glob("??/*")).unlink()
    listed = project.cli("archive", "verify", "shop", code=1).stdout
    assert all(word in listed for word in ("damaged", "/p/2", "missing", ".bin"))
    with pytest.raises(ThresherError, match="--skip-damaged"):
        export_archive("shop", "a.warc")
    assert not (project.folder / "a.warc").exists()
    [report] = project.json("archive", "export", "-o", "a.warc", "--skip-damaged")
    assert report["damaged"] == 2
    assert len(read_by_warcio(project.folder / "a.warc")) == report["captures"]
