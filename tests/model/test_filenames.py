import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thresher.model.filenames import UNKNOWN_TYPE, safe_name

PDF = "application/pdf"


@pytest.mark.parametrize(
    ("name", "mime_type", "expected"),
    [
        ("Büro plan.PDF", PDF, "Büro plan.PDF"),
        ("../../etc/passwd", "text/plain", "passwd.txt"),
        ("C:\\Users\\a.pdf", PDF, "a.pdf"),
        ("..", PDF, "file.pdf"),
        (".bash_profile", UNKNOWN_TYPE, "bash_profile"),
        ("-rf", UNKNOWN_TYPE, "rf"),
        ("nul .a.pdf", PDF, "_nul .a.pdf"),
        ("COM1", PDF, "_COM1.pdf"),
        ("a:b?\0.pdf. ", PDF, "a_b_.pdf"),
        ("a\u202efdp.exe", PDF, "afdp.exe.pdf"),
        ("get.php", "text/plain", "get.php.txt"),
        ("walk.gpx", "application/xml", "walk.gpx"),
        ("a.jpeg", "image/jpeg", "a.jpeg"),
        ("a.pdf", "text/html; charset=utf-8", "a.pdf.html"),
        ("é" * 99 + ".tar.gz", "application/gzip", "é" * 56 + ".tar.gz"),
    ],
)
def test_names(name, mime_type, expected):
    assert safe_name(name, mime_type) == expected


@given(st.text() | st.text("./\\ conul\ud800é", max_size=300), st.sampled_from([PDF, UNKNOWN_TYPE]))
def test_any_name_becomes_safe(name, mime_type):
    safe = safe_name(name, mime_type)
    assert 0 < len(safe.encode()) <= 120
    assert not re.search(r'[\0-\x1f/\\<>:"|?*]|^[. ]|[. ]$|^(con|nul) *(\.|$)', safe)
