import io
import tracemalloc
import wave
import zipfile
from decimal import Decimal

import pytest
from PIL import Image

from thresher.extract.files import describe_file
from thresher.model.filenames import OFFICE, UNKNOWN_TYPE

from support.pdfs import pdf

SIZE = {"width": 30, "height": 20}
MP3 = (b"\xff\xfb\x90\x00" + bytes(413)) * 100


def image(format):
    Image.new("RGB", (30, 20)).save(out := io.BytesIO(), format)
    return out.getvalue()


def wav():
    with wave.open(out := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 1, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(12_000))
    return out.getvalue()


def zipped(name, data=b"x"):
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr(name, data)
    return out.getvalue()


@pytest.fixture
def describe(tmp_path):
    def run(body, content_type=None, disposition=None, url="https://a.example/get", size=None):
        with (tmp_path / "body").open("wb") as file:
            file.write(body)
            file.truncate(size)
        return describe_file(tmp_path / "body", url, content_type, disposition)

    return run


@pytest.mark.parametrize(
    ("disposition", "name"),
    [
        (None, "é 1.csv"),
        ("inline", "é 1.csv"),
        ('attachment; filename=""', "é 1.csv"),
        ("attachment; FileName=my plan.pdf; size=3", "my plan.pdf"),
        (r'attachment; filename="a; \"b\".pdf"', 'a; "b".pdf'),
        ("attachment; filename=x; filename*=UTF-8'en'%E2%82%AC.pdf", "€.pdf"),
        ("attachment; filename*=iso-8859-1''%A3.pdf", "£.pdf"),
        ("attachment; filename*=nonsense''%A3; filename=x", "x"),
        ('attachment; filename="BÃ¼ro"', "Büro"),
        ('attachment; filename="B\udcfcro"', "Büro"),
        ('attachment; filename="../../100%.txt"', "../../100%.txt"),
    ],
)
def test_the_name_is_the_one_the_site_gave(describe, disposition, name):
    assert describe(b"", None, disposition, "https://a.example/%C3%A9%201.csv?a=/b")["name"] == name


@pytest.mark.parametrize(
    ("body", "mime_type", "metadata"),
    [
        *[(image(f), f"image/{f}", SIZE) for f in ("png", "jpeg", "gif", "webp", "tiff", "bmp")],
        (pdf("a", "", title="Plan"), "application/pdf", {"pages": 2, "title": "Plan"}),
        (wav(), "audio/wav", {"seconds": Decimal("1.5")}),
        (MP3, "audio/mpeg", {"seconds": pytest.approx(Decimal("2.6"), abs=Decimal("0.05"))}),
        (zipped("xl/workbook.xml"), f"{OFFICE}spreadsheetml.sheet", {}),
        (zipped("a.xlsx", zipped("xl/workbook.xml")), "application/zip", {}),
        (b"\n<!-- x --><!DOCTYPE html><p>Log in", "text/html", {}),
        (b"<?xml version='1.0'?><svg xmlns=''/>", "image/svg+xml", {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_content_outranks_the_header(describe, body, mime_type, metadata):
    found = describe(body, "application/msword")
    assert (found["mime_type"], found["metadata"]) == (mime_type, metadata)


@pytest.mark.parametrize(
    ("header", "name", "mime_type"),
    [
        ("Text/CSV; charset=utf-8", "a.txt", "text/csv"),
        (UNKNOWN_TYPE, "a.CSV", "text/csv"),
        ("nonsense", "a", UNKNOWN_TYPE),
    ],
)
def test_the_header_outranks_the_name(describe, header, name, mime_type):
    assert describe(b"BMW,ID3\n", header, f"inline; filename={name}")["mime_type"] == mime_type


@pytest.mark.parametrize(
    "body", [image("png")[:20], image("jpeg")[:30], pdf("a")[:200], wav()[:20], b""], ids=len
)
def test_a_damaged_file_says_so(describe, body):
    assert list(describe(body, "image/png")["metadata"]) == ["error"]


@pytest.mark.parametrize(
    "start",
    [b"", b"%PDF-1.4\n", pdf("a"), image("png"), image("webp"), wav(), MP3, zipped("a")],
    ids=len,
)
def test_a_gigabyte_takes_little_memory(describe, start, monkeypatch):
    monkeypatch.setattr("thresher.extract.files.READS", 20_000)  # tracing makes each one slow
    monkeypatch.setattr("thresher.extract.files.READ_BYTES", 500_000)
    describe(start)  # loads the reader
    tracemalloc.start()
    try:
        describe(start, size=2**30)
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()
