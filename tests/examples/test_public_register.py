import io
from datetime import date
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest

import thresher

from support.pdfs import pdf
from support.project import counts
from support.site import Reply

EXAMPLE = Path(__file__).parents[2] / "examples" / "public-register" / "source.yaml"
NAME = "public-register"
HEAD = (
    "<tr><th rowspan=2>Holder<th rowspan=2>Licence<th colspan=2>Valid<th rowspan=2>Decision"
    "<tr><th>From<th>Until"
)
DOWNLOADS = "<a class=download href=/2025.csv>CSV</a><a class=download href=/2026.xlsx>Excel</a>"


def register(*rows, head=HEAD, downloads=""):
    return f"<html><body><table id=register>{head}{''.join(rows)}</table>{downloads}"


def row(number, file=None, holder="<td>Birch"):
    link = f"<a href=/{file}>PDF</a>" if file else "none"
    return f"<tr>{holder}<td>{number}<td>03/04/2026<td><td>{link}"


def served(body, media_type="application/pdf"):
    etag = f'"{hash(body)}"'
    headers = {"Content-Type": media_type, "ETag": etag}
    return lambda request: (
        Reply(b"", 304, headers)
        if request.headers["If-None-Match"] == etag
        else Reply(body, 200, headers)
    )


def workbook(*rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Fees")
    for cells in rows:
        sheet.append(cells)
    book.save(file)
    return file.getvalue()


@pytest.fixture
def source(project, site):
    text = EXAMPLE.read_text().replace("https://register.example", site.url)
    path = project.folder / "source.yaml"
    path.write_text(text.replace("rate: 1/s", "rate: unlimited, backoff: 10ms"))
    return path


def licences():
    return {one["number"]: one for one in thresher.records(NAME, "licences")}


def decisions():
    return {number: one["decision"] for number, one in licences().items()}


def test_the_register_its_pdfs_and_its_spreadsheets(each_database, project, site, source):
    shared = [row(f"0{n}", "all.pdf", "" if n else "<td rowspan=10>Acme<br>Ltd") for n in range(10)]
    site["/licences"] = register(*shared, row("10"), row("11", "scan.pdf"), downloads=DOWNLOADS)
    site["/all.pdf"], site["/scan.pdf"] = served(pdf("Granted", title="Ten")), served(pdf(""))
    site["/2025.csv"] = served(b'Year;Licence;Fee\r\n2025;01;"1,200.50"\r\n', "text/csv")
    sheet = workbook(["Licence", "Fee", "Year"], ["01", 0.1, 2026])
    site["/2026.xlsx"] = served(sheet, "application/octet-stream")

    summary = thresher.run(source)
    rows = licences()
    assert (summary.status, counts(summary.records)) == ("partial", {"created": 13, "rejected": 1})
    assert len(site.paths) == len(set(site.paths)) == summary.pages.fetched == 5
    assert rows["09"] == {
        "number": "09",
        "holder": "Acme Ltd",
        "valid_from": date(2026, 4, 3),
        "valid_until": None,
        "pdf": f"{site.url}/all.pdf",
        "decision": "Granted",
    }
    assert decisions() == {f"0{n}": "Granted" for n in range(10)} | {"10": None}
    [letter] = project.dead(NAME)
    assert letter["url"].endswith("/scan.pdf") and "may be a scan" in letter["reason"]
    fees = {(one["number"], one["year"]): one["fee"] for one in thresher.records(NAME, "fees")}
    assert fees == {("01", 2025): Decimal("1200.50"), ("01", 2026): Decimal("0.1")}
    files = {one["name"]: one["metadata"] for one in thresher.records(NAME, "files")}
    assert files == {
        "all.pdf": {"pages": 1, "title": "Ten"},
        "scan.pdf": {"pages": 1, "title": None},
    }

    site.seen.clear()
    again = thresher.run(source)
    assert counts(again.records) == {"unchanged": 13, "rejected": 1}
    assert [one.status for one in site.requests] == [304] * 5 + [200] * 3  # and a sample
    site.seen.clear()
    assert counts(thresher.replay(source).records) == counts(again.records)
    assert (licences(), site.seen, len(project.dead(NAME))) == (rows, [], 1)


def test_columns_may_move_and_a_pdf_may_change(site, source):
    site["/licences"] = register(row("1", "a.pdf"), row("2", "a.pdf"))
    site["/a.pdf"] = served(pdf("Granted"))
    thresher.run(source)
    head = HEAD.replace("Holder", "X").replace("Licence", "Holder").replace("X", "Licence")
    moved = [row("Birch", "a.pdf", f"<td>{number}") for number in (1, 2)]
    site["/licences"] = register(*moved, head=head)
    assert counts(thresher.run(source).records) == {"unchanged": 2}
    site["/a.pdf"] = served(pdf("Revoked"))
    assert counts(thresher.run(source).records) == {"updated": 2}
    assert decisions() == {"1": "Revoked", "2": "Revoked"}


def test_pdfs_that_are_gone_broken_or_failing(project, site, source):
    names = ("gone", "broken", "failing", "page")
    site["/licences"] = register(*(row(name, f"{name}.pdf") for name in names), row("0", "no.pdf"))
    site.pages |= {f"/{name}.pdf": served(pdf(name)) for name in names}
    thresher.run(source)
    assert decisions() == {name: name for name in names} | {"0": None}

    site["/gone.pdf"], site["/failing.pdf"] = 404, 500
    site["/broken.pdf"] = served(pdf("broken")[:150])
    site["/page.pdf"] = "<html><body><p>We are down for maintenance.</p>"
    assert thresher.run(source).status == "partial"
    assert decisions() == {name: name for name in names} | {"0": None, "gone": None}
    dead = " ".join(f"{one['url']} {one['reason']}" for one in project.dead(NAME))
    for cause in ("no.pdf HTTP 404", "gone.pdf HTTP 404", "failing.pdf HTTP 500", "malformed"):
        assert cause in dead
    assert "page.pdf the site sent a web page" in dead


def test_a_dry_run_and_then_a_retry_of_the_one_failed_pdf(project, site, source):
    site["/licences"] = register(row("1", "a.pdf"), row("2", "b.pdf"), row("3", "b.pdf"))
    site["/a.pdf"], site["/b.pdf"] = served(pdf("A")), 500
    assert thresher.run(source, dry_run=True).records.created == 1
    thresher.run(source)
    site["/b.pdf"] = served(pdf("B"))
    site.seen.clear()
    project.cli("dead", "retry", source)
    assert (decisions(), project.dead(NAME)) == ({"1": "A", "2": "B", "3": "B"}, [])
    assert (site.paths, len(list(thresher.records(NAME, "files")))) == (["/b.pdf"], 2)


def test_exporting_the_files_needs_no_table(project, site, source):
    site["/licences"], site["/a.pdf"] = register(row("1", "a.pdf")), served(pdf("A"))
    thresher.run(source)
    project.cli("export", NAME, "--files", "out")
    assert (project.folder / "out" / "a.pdf").read_bytes() == pdf("A")
