import gzip
import random
import zlib

import brotli
import pytest

from thresher.model.compression import BadCoding, TooLarge, decompress

BODY = random.Random(1).randbytes(300_000) + b"rye " * 200_000
PACKERS = [
    ("gzip", gzip.compress),
    ("X-GZIP", lambda body: gzip.compress(body[:9]) + gzip.compress(body[9:])),
    ("deflate", zlib.compress),
    ("deflate", lambda body: zlib.compress(body, wbits=-15)),
    ("br", lambda body: brotli.compress(body, quality=1)),
    ("gzip, br", lambda body: brotli.compress(gzip.compress(body), quality=1)),
]


@pytest.mark.parametrize(("coding", "pack"), PACKERS)
def test_a_body_is_whole_or_refused(coding, pack):
    wire = pack(BODY)
    assert decompress(wire, coding, len(BODY)) == BODY
    for cap in (len(BODY) - 1, 10):
        with pytest.raises(TooLarge):
            decompress(wire, coding, cap)
    for damaged in (wire[:-1], wire[: len(wire) // 2], wire[:1], b"<html>not packed</html>"):
        with pytest.raises(BadCoding):
            decompress(damaged, coding, len(BODY))


@pytest.mark.parametrize("coding", [None, "", "identity", "utf-8"])
def test_a_label_that_is_no_coding_is_ignored(coding):
    assert decompress(b"rye", coding, 3) == b"rye"
    with pytest.raises(TooLarge):
        decompress(b"rye", coding, 2)


def test_gzip_edges():
    wire = gzip.compress(b"rye")
    assert decompress(b"", "gzip", 9) == b""
    assert decompress(wire + b"\0\n", "gzip", 9) == b"rye"
    with pytest.raises(BadCoding):
        decompress(wire[:-8] + bytes(4) + wire[-4:], "gzip", 9)
    with pytest.raises(BadCoding, match="10,000 gzip members"):
        decompress(gzip.compress(b"") * 500_000, "gzip", 9)


def test_a_coding_that_was_not_asked_for_is_named():
    with pytest.raises(BadCoding, match="zstd"):
        decompress(b"(\xb5/\xfd", "zstd", 9)
