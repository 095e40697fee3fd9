import gzip
import hashlib
import io
import json
import subprocess
import threading
from uuid import uuid4

import pytest
from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

import thresher
from thresher import AlreadyRunning, UsageError
from thresher.api.archives import import_archive, verify_archive
from thresher.home import Home
from thresher.ops.warc import writer as import_writer
from thresher.store.pages import staging

from support import servers
from support.hoard import FILES, move, rows, segments, shop_with_files
from support.project import wait_until
from support.site import Reply, links, product, raw, redirect

DAY = "2024-03-0{}T10:00:00Z".format


def record(kind, url, block, date=DAY(1), **more):  # noqa: B008
    block = block.encode() if isinstance(block, str) else block
    fields = {"Type": kind, "Target-URI": url, "Date": date, "Record-ID": f"<{uuid4().urn}>"}
    fields |= {"Block-Digest": f"sha256:{hashlib.sha256(block).hexdigest()}"}
    fields |= {name.replace("_", "-"): value for name, value in more.items()}
    head = "".join(f"WARC-{name}: {value}\r\n" for name, value in fields.items())
    return f"WARC/1.0\r\n{head}Content-Length: {len(block)}\r\n\r\n".encode() + block + b"\r\n\r\n"


def page(url, body, date=DAY(1), status=200, headers="", **more):  # noqa: B008
    head = f"HTTP/1.1 {status} X\r\nContent-Type: text/html\r\n{headers}\r\n".encode()
    body = body.encode() if isinstance(body, str) else body
    return record("response", url, head + body, date, **more)


@pytest.fixture
def take(site, project):
    """Import these records, and replay."""

    def take(*records, source=None, **options):
        source = source or project.source(site)
        (project.folder / "in.warc").write_bytes(b"".join(records))
        report = import_archive(source, "in.warc", **options)
        report["replay"] = thresher.replay(source)
        assert verify_archive()["problems"] == []
        return report

    return take


@pytest.mark.services
def test_what_wget_saved_replays_to_what_a_run_gives(site, project, request, monkeypatch):
    def wget(name, *more):
        command = [
            servers.need("wget"),
            "--no-config",
            "--no-proxy",
            "-q",
            "-r",
            "--delete-after",
            *more,
        ]
        subprocess.run([*command, f"--warc-file={name}", f"{site.url}/"], check=False, timeout=60)

    source = shop_with_files(site, project, fetch={"max_size": "100KB"})
    site["/"] = Reply(links("/p/1", "/p/2", "/p/3", "/p/4", "/old"), 200, {"Set-Cookie": "s=hush"})
    site["/old"], site["/p/5"] = redirect("/p/5", 301), product("S5")
    body = product("S4", "4.00").encode()
    chunks = (b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in (body[:30], body[30:], b""))
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n"
    site["/p/4"] = raw(head, b"Connection: close\r\n\r\n", *chunks)
    thresher.run(source)
    expected = rows()
    wget("first", "--warc-cdx")
    wget("second", "--warc-dedup=first.cdx", "--no-warc-compression")
    assert b"WARC-Type: revisit" in (project.folder / "second.warc").read_bytes()
    assert b"hush" in gzip.decompress((project.folder / "first.warc.gz").read_bytes())

    home = move(request, monkeypatch, "embedded")
    site.seen.clear()
    [report] = project.json("archive", "import", source, "second.warc", "first.warc.gz")
    assert set(report["skipped"]) == {"not http or https"}  # its own log
    assert thresher.replay("shop").status == "ok", project.dead()
    assert (len(expected), rows(), site.seen) == (5, expected, [])
    assert [path.read_bytes() for path in home.glob("archive/files/??/*")].count(FILES["/f/1.bin"])
    assert not any(b"hush" in path.read_bytes() for path in home.rglob("*") if path.is_file())
    state = "SELECT count(*) FROM thresher_captures UNION ALL SELECT count(*) FROM thresher_runs"
    before = project.sql(state), segments()
    assert import_archive(source, "first.warc.gz", "second.warc")["imported"] == 0
    assert (project.sql(state), segments()) == before


def test_posts_as_warcio_writes_them(site, project, take, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "a-long-secret-key")
    url, out = f"{site.url}/api", io.BytesIO()
    writer = WARCWriter(out, gzip=True)

    def post(to, sent, answer):
        headers = StatusAndHeaders("200 OK", [("Content-Type", "application/json")], "HTTP/1.1")
        asked = StatusAndHeaders("POST / HTTP/1.1", [("Authorization", "hush")], "", 0, True)
        made = (
            writer.create_warc_record(to, kind, io.BytesIO(body), len(body), http_headers=head)
            for kind, body, head in (
                ("request", json.dumps(sent).encode(), asked),
                ("response", json.dumps({"items": answer}).encode(), headers),
            )
        )
        writer.write_request_response_pair(*made)

    post(f"{site.url}/login", {"password": "hush"}, [])
    for number, items in enumerate(([{"sku": "A"}], [{"sku": "B"}], []), 1):
        post(url, {"page": number, "key": "a-long-secret-key"}, items)
    record = {"each": {"json": "items"}, "key": "sku", "fields": {"sku": {"json": "sku"}}}
    start = {"url": url, "json": {"key": "${SHOP_KEY}", "page": 1}, "headers": {"X-App": "1"}}
    pages = {"api": {"paginate": {"param": "page"}, "record": record}}
    report = take(out.getvalue(), source=project.source(site, start=[start], pages=pages))
    assert report["skipped"] == {"a POST that the source does not send": 1}
    assert (report["replay"].status, sorted(row["sku"] for row in rows())) == ("ok", ["A", "B"])
    kept = b"".join(segment.read_bytes() for segment in segments())
    assert b"hush" not in kept and b"a-long-secret-key" not in kept


def test_the_habits_of_crawlers_and_browsers(site, project, take):
    url, same = site.url, product("S4", "4.00")
    digest = f"sha256:{hashlib.sha256(same.encode()).hexdigest()}"
    as_sent = "Content-Encoding: gzip\r\nTransfer-Encoding: chunked\r\nX-Orig-Set-Cookie: hush\r\n"
    report = take(
        record("warcinfo", "", "software: x"),
        record("response", "dns:example.com", "20240301 example.com. 60 IN A 192.0.2.1"),
        record("resource", f"urn:pageinfo:{url}/", "{}"),
        record("metadata", f"{url}/", "outlink: x"),
        page(f"<{url}/>", links(*(f"/p/{n}" for n in range(1, 6)))),
        page(f"{url}/p/1", product("S1"), "2024-03-01T10:00:00.123456789Z", headers=as_sent),
        page(f"{url}/p/2", gzip.compress(product("S2").encode()), headers=as_sent),
        page(url.replace("//", "//me:hush@") + "/p/3#top", product("S3")),
        record("revisit", f"{url}/p/4", "", DAY(2), Payload_Digest=digest),
        page(f"{url}/copy", same, Payload_Digest=digest),
        record("response", f"{url}/p/5", "HTTP/1.1 100 Continue\n\nHTTP/2 200\n\n" + product("S5")),
        record("revisit", f"{url}/p/6", "", Refers_To="<urn:uuid:1>"),
        page(f"{url}/p/1", "sorry", DAY(3), status=503),
        page(f"{url}/p/2", "<html>", DAY(3), Truncated="length"),
        page(f"{url}/p/2", "<html>", DAY(3), headers="Content-Length: 900\r\n"),
        page(f"{url}/p/2", "90\r\n<html>", DAY(3), headers="Transfer-Encoding: chunked\r\n"),
        page(f"{url}/p/2", product("S2", "9.00"), "2999-01-01T00:00:00Z"),
        page(f"{url}/p/7", product("S7"), headers="X-Robots-Tag: noarchive\r\n"),
        page("https://example.com/p/1", product("S8")),
    )
    assert report["skipped"] == {
        "cut short": 3,
        "not http or https": 2,
        "a revisit whose original is not here": 1,
        "no date, or one in the future": 1,
        "it says noarchive": 1,
        "out of scope": 1,
    }
    assert project.prices() == dict.fromkeys(("S1", "S2", "S3", "S5"), "1.00") | {"S4": "4.00"}
    assert not any(b"hush" in segment.read_bytes() for segment in segments())
    again = {"Refers_To_Target_URI": f"{url}/copy", "Refers_To_Date": DAY(1)}
    assert take(record("revisit", f"{url}/p/4", "", DAY(4), **again))["imported"] == 1


def test_the_newest_capture_stands_in_whatever_order_they_come(site, project, each_database):
    def priced(price, day):
        return page(f"{site.url}/p/1", product("S1", price), DAY(day))

    def price_after(*records):
        (project.folder / "in.warc").write_bytes(b"".join(records))
        import_archive(project.source(site), "in.warc")
        with Home.find().open() as database, database.read() as conn:
            [known] = [
                known for known in staging.known_pages(conn, 1) if "/p/" in known.request.url
            ]
        return Home.find().archive.load(known.capture).body[-8:-4]

    assert price_after(priced("3.00", 3), priced("1.00", 1)) == b"3.00"
    assert price_after(priced("2.00", 2)) == b"3.00"
    for _ in range(2):
        assert price_after(priced("4.00", 4), priced("4.50", 4)) == b"4.50"
    site.stock(1)
    thresher.run("shop")
    assert price_after(priced("5.00", 5)) == b"1.00"


def test_pages_that_no_link_leads_to(site, project, take, request, monkeypatch):
    start, url = page(f"{site.url}/", links("/p/1")), site.url
    products = [page(f"{url}/p/{n}", product(f"S{n}")) for n in (1, 2)]
    take(start, *products)
    assert list(project.prices()) == ["S1"]
    for report in (thresher.pages, thresher.gaps, thresher.status):
        assert list(report("shop")) is not None
    assert thresher.trace(f"{url}/p/2")
    take(start, *products, unlinked=True)
    assert sorted(project.prices()) == ["S1", "S2"]
    move(request, monkeypatch, "embedded")
    take(*products)
    assert sorted(project.prices()) == ["S1", "S2"]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_file_cut_anywhere_gives_only_its_whole_records(site, project, pack):
    source = project.source(site)
    first, last = (pack(page(f"{site.url}/p/{n}", product(f"S{n}") + "x" * 50)) for n in (1, 2))
    for cut in range(2, len(last) - 14, 11):
        (project.folder / "in.warc").write_bytes(first + last[:cut])
        report = import_archive(source, "in.warc")
        assert (report["imported"] + report["known"], report["skipped"]) == (1, {"cut short": 1})


def test_damage_is_reported_and_the_rest_is_imported(site, project, take, monkeypatch):
    monkeypatch.setattr(import_writer, "_MOST_CAPTURES", 1)
    one, two, three = (page(f"{site.url}/p/{n}", product(f"S{n}")) for n in (1, 2, 3))
    report = take(one, two.replace(b"1.00", b"7.00"), two.replace(b"h: ", b"h: -"), three)
    assert (report["skipped"], sorted(project.prices())) == ({"damaged": 2}, ["S1", "S3"])
    packed = gzip.compress(two)
    (project.folder / "bad.warc.gz").write_bytes(packed[:-8] + b"\0" * 8 + packed)
    said = project.cli("archive", "import", "shop", "bad.warc.gz", code=1).stderr
    assert "Imported 0" in said and "the rest is not read" in said


def test_nothing_changes_if_one_file_is_not_warc(site, project):
    (project.folder / "good.warc").write_bytes(page(f"{site.url}/", "x"))
    for data, said in ((b"", "not WARC"), (b"PK\3\4", "WACZ"), (b"\x1f\x8bxx", "not WARC")):
        (project.folder / "bad").write_bytes(data)
        with pytest.raises(UsageError, match=said):
            import_archive(project.source(site), "good.warc", "bad")
    for path in ("absent", "."):
        with pytest.raises(UsageError, match=r"cannot read|not a plain file"):
            import_archive(project.source(site), path)
    assert not project.home.exists()


def test_an_import_and_a_run_keep_each_other_out(site, project, monkeypatch):
    source, go_on = project.source(site), threading.Event()
    (project.folder / "in.warc").write_bytes(page(f"{site.url}/p/1", product("S1")))
    site["/"] = lambda _: go_on.wait(60) and links()
    running = threading.Thread(target=thresher.run, args=(source,))
    running.start()
    wait_until(lambda: site.paths)
    with pytest.raises(AlreadyRunning):
        import_archive(source, "in.warc")
    go_on.set()
    running.join()
    with monkeypatch.context() as patch, pytest.raises(AlreadyRunning):
        patch.setattr(import_writer.ImportWriter, "step", lambda _: thresher.run(source))
        import_archive(source, "in.warc")
    assert import_archive(source, "in.warc")["imported"] == 1
