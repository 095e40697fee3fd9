import gzip
import random
import re
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from warcio.archiveiterator import ArchiveIterator

import thresher

from support.project import SHOP_PAGES, counts, wait_until
from support.site import Reply, links, product, raw, redirect

META = '<meta name="robots" content="index, NOARCHIVE">'


def segments(project):
    return sorted(project.home.glob("archive/*/*.warc"))


def stored(project):
    return b"".join(path.read_bytes() for path in segments(project))


def records(project, *types):
    """As warcio reads them, with every digest checked."""
    found = []
    for path in segments(project):
        with path.open("rb") as file:
            for record in ArchiveIterator(file, check_digests="raise"):
                fields, body = record.rec_headers, record.content_stream().read()
                record.raw_stream.read()
                assert record.digest_checker.passed or record.rec_type != "response"
                url = "/" + fields.get_header("WARC-Target-URI", "///").split("/", 3)[3]
                parsed = {"fields": fields, "http": record.http_headers, "body": body, "path": url}
                found += [SimpleNamespace(**parsed)] if record.rec_type in types else []
    return found


def test_warcio_reads_every_response_as_it_came(project, site):
    page = product("é").encode()
    chunks = b"%x\r\n%s\r\n0\r\n\r\n" % (len(page), page)
    pages = {
        "/p/plain": Reply(page),
        "/p/gzip": Reply(gzip.compress(page), headers={"Content-Encoding": "gzip"}),
        "/p/chunked": raw(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", chunks),
        "/p/error": Reply(page, 403),
        "/p/moved": redirect("/p/plain"),
    }
    site.pages |= pages | {"/": links(*pages)}
    thresher.run(project.source(site, start={"url": site.url, "form": {"q": "a b"}}))
    responses = {record.path: record for record in records(project, "response")}
    assert responses.keys() == {*pages, "/", "/robots.txt"}
    assert [responses[path].body for path in pages] == [page] * 4 + [b""]
    assert [responses[path].http.get_statuscode() for path in pages] == [*["200"] * 3, "403", "302"]
    requests = records(project, "request")
    assert sorted(record.path for record in requests) == sorted(responses)
    for request in requests:
        assert (
            request.fields["WARC-Concurrent-To"] == responses[request.path].fields["WARC-Record-ID"]
        )
        assert request.body == (b"q=a+b" if request.path == "/" else b"")


def test_an_unchanged_body_is_stored_once(project, site):
    def zipped(request):  # the same page, in other bytes each time
        body = gzip.compress(product("S3").encode(), mtime=len(site.seen))
        return Reply(body, headers={"Content-Encoding": "gzip"})

    site.stock(3)
    site["/p/2"], site["/p/3"] = Reply(product("S2")), zipped
    source = project.source(site, fetch={"robots": False})
    for _ in range(3):
        thresher.run(source)
    originals = {
        record.fields["WARC-Record-ID"]: record.path for record in records(project, "response")
    }
    assert sorted(originals.values()) == ["/", "/p/1", "/p/2", "/p/3"]
    revisits = records(project, "revisit")
    assert len(revisits) == 4 + 4 + 2  # two pages that answered 304 are sampled once
    for record in revisits:
        assert (originals[record.fields["WARC-Refers-To"]], record.body) == (record.path, b"")
        is_304 = record.http.get_statuscode() == "304"
        profile = "server-not-modified" if is_304 else "identical-payload-digest"
        assert record.fields["WARC-Profile"].endswith(profile)
    site.seen.clear()
    assert (counts(thresher.replay(source).records), site.seen) == ({"unchanged": 3}, [])


def test_a_304_is_archived_in_brief_and_exported_in_full(project, site):
    def page(request):
        is_known = "If-None-Match" in request.headers
        headers = {"ETag": '"one"', "Cache-Control": f"max-age={len(site.seen)}"}
        return Reply(b"" if is_known else product("S1"), 304 if is_known else 200, headers=headers)

    site["/p/1"] = page
    source = project.source(site, start=f"{site.url}/p/1", fetch={"robots": False})
    for force in (False, False, True, False):
        thresher.run(source, force=force)
    [original] = records(project, "response")
    brief = [
        record for record in records(project, "revisit") if record.http.get_statuscode() == "304"
    ]
    assert {record.fields["WARC-Refers-To"] for record in brief} == {
        original.fields["WARC-Record-ID"]
    }
    assert [record.http["Cache-Control"] for record in brief] == ["max-age=2", "max-age=5"]
    assert [record.http["ETag"] for record in brief] == [None, None]
    assert len(records(project, "request")) == 3  # the first, a sample and the forced one
    project.cli("archive", "verify")

    project.cli("archive", "export", "-o", "all.warc")
    with Path("all.warc").open("rb") as file:
        exported = [
            record.rec_headers for record in ArchiveIterator(file) if record.rec_type == "revisit"
        ]
    digest, date = original.fields["WARC-Payload-Digest"], original.fields["WARC-Date"]
    found = [(record["WARC-Payload-Digest"], record["WARC-Refers-To-Date"]) for record in exported]
    assert found == [(digest, date)] * 4


def test_no_cookie_or_credential_is_archived(project, site):
    site.stock(1)
    site["/"] = Reply(links("/p/1"), headers={"Set-Cookie": "id=PRIVATE", "X-Kept": "yes"})
    fetch = {"headers": {"X-Mine": "PRIVATE"}, "cookies": {"mine": "PRIVATE"}}
    thresher.run(project.source(site, start=f"http://me:PRIVATE@{site.host}/", fetch=fetch))
    assert site.requests[1].headers["Cookie"] == "mine=PRIVATE; id=PRIVATE"
    assert b"X-Kept" in stored(project)
    assert not re.search(rb"(?i)PRIVATE|cookie|authorization", stored(project))


def test_a_noarchive_page_gives_its_parts_and_is_not_stored(project, site):
    site.stock(5)
    site["/p/1"] = META + product("S1") + "<p>UNSTORED"
    site["/p/2"] = Reply(product("S2") + "<p>UNSTORED", headers={"X-Robots-Tag": "noarchive"})
    site["/p/3"] = Reply(product("S3"), headers={"X-Robots-Tag": "otherbot: noarchive"})
    site["/p/4"], site["/p/5"] = Reply(META + "UNSTORED", 404), Reply(META + "UNSTORED", 403)
    source = project.source(site)
    thresher.run(source)
    assert thresher.run(source).pages.not_modified == 2
    assert {record.path for record in records(project, "response")} == {"/robots.txt", "/", "/p/3"}
    assert not [p for p in project.home.rglob("*") if p.is_file() and b"UNSTORED" in p.read_bytes()]

    summary = thresher.replay(source := project.source(site, version=2))
    assert (summary.pages.carried, counts(summary.records)) == (2, {"unchanged": 3})
    # Its parts are stale and it cannot be read again, so a 304 would be of no use.
    site.seen.clear()
    thresher.run(source)
    assert [request.status for request in site.requests if request.path == "/p/1"] == [200]

    thresher.run(project.source(site, fetch={"noarchive": "ignore"}))
    assert stored(project).count(b"UNSTORED") == 4


def test_a_noarchive_page_that_hangs_its_parser_is_not_stored(project, site):
    site["/p/1"] = META + "UNSTORED"
    (project.folder / "hang.py").write_text("import time\ndef parse(page): time.sleep(60)")
    pages = {"product": SHOP_PAGES["product"] | {"parser": "hang:parse"}}
    limits = {"extract_time": "200ms"}
    summary = thresher.run(
        project.source(site, start=f"{site.url}/p/1", pages=pages, limits=limits)
    )
    assert summary.pages.failed == 1 and b"UNSTORED" not in stored(project)


def test_a_torn_tail_is_cut(project, site):
    gate = threading.Event()
    site.stock(1)
    site["/p/1"] = lambda request: gate.wait(60) and product("S1")
    process = project.start("run", source := project.source(site))
    wait_until(lambda: "/p/1" in site.paths)
    command = psutil.Process(process.pid)
    for victim in [command, *reversed(command.children(recursive=True))]:
        victim.kill()
    process.communicate()
    gate.set()
    [segment] = segments(project)
    whole = segment.read_bytes()
    segment.write_bytes(whole + whole[whole.rindex(b"WARC/1.1") : -20])
    assert thresher.run(source).resumed and segment.read_bytes() == whole
    assert sorted(record.path for record in records(project, "response")) == [
        "/",
        "/p/1",
        "/robots.txt",
    ]


def damage_each_product(segment):
    start = rb"(?=WARC/1.1\r\nWARC-Type: response)"
    *before, one, two, three, four, five, six = re.split(start, segment.read_bytes())
    damaged = [
        one.replace(b">1.00", b">7.00"),
        two.replace(b"=utf-8", b"=cp866"),
        random.Random(0).randbytes(len(three)),
        five,  # whole, but each lies where the other should
        four,
        six[: six.index(b">S6<")],
    ]
    segment.write_bytes(b"".join(before + damaged))


@pytest.mark.parametrize("damage", [damage_each_product, Path.unlink])
def test_a_damaged_or_missing_record_is_fetched_again_and_never_misread(project, site, damage):
    site.stock(6)
    thresher.run(project.source(site, fetch={"concurrency": 1}))
    prices = project.prices()
    damage(*segments(project))
    source = project.source(site, version=2)
    replayed = thresher.replay(source)
    assert replayed.pages.failed >= 6 and "missing or damaged" in "".join(replayed.reasons)
    assert project.prices() == prices
    site.seen.clear()
    summary = thresher.run(source)
    assert (summary.status, counts(summary.records)) == ("ok", {"unchanged": 6})
    assert [request.status for request in site.requests if "/p/" in request.path] == [200] * 6


def test_a_page_whose_record_vanishes_before_its_304_is_fetched_again(project, site):
    def vanish(request):
        for path in old:
            path.unlink(missing_ok=True)
        return product("S1")

    site.stock(1)
    thresher.run(project.source(site))
    old, site["/p/1"] = segments(project), vanish
    summary = thresher.run(project.source(site, version=2, fetch={"retries": 0}))
    asked = [request.status for request in site.requests if request.path == "/p/1"]
    assert (summary.status, asked) == ("ok", [200, 304, 200])
