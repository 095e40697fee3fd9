import gzip
import io
import re
import subprocess
import sys
from collections import Counter
from functools import partial
from statistics import harmonic_mean, mean

import pypdf
import pytest

from thresher.extract.document import BadPage, Document
from thresher.extract.main_content import main_text, title_of
from thresher.model.capture import Response
from thresher.model.errors import Unreadable

from support.cases import CASES, load_cases
from support.pdfs import pdf, pdf_of_streams

PROSE = "The council voted on Tuesday to rebuild the old bridge, closed since the floods. " * 3
main_markdown = partial(main_text, markdown=True)
ARTICLE = f"""<html><head><title>Bridge</title><base href="/news/"></head><body>
<nav><a href="/">Home</a></nav><article><h1>Bridge to reopen</h1>
<p>{PROSE}See <a href="plan">the plan</a>.</p><h2>Costs</h2><p>Second. {PROSE}</p>
<ul><li>Steel</li><li>Stone</li></ul><table><tr><th>Year<th>Sum<tr><td>2026<td>40</table>
</article><div id="comments"><p>A reader writes. {PROSE}</p></div><footer>Imprint</footer>"""


def page(body, content_type="text/html; charset=utf-8", url="https://news.example/a/b"):
    body = body.encode() if isinstance(body, str) else body
    return Document(Response(url, 200, [("content-type", content_type)], body, 0))


def encrypted(password):
    writer, out = pypdf.PdfWriter(clone_from=io.BytesIO(pdf("Secret"))), io.BytesIO()
    writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(out)
    return out.getvalue()


@pytest.mark.parametrize("read", [main_text, main_markdown])
def test_an_article_is_read_without_what_surrounds_it_however_often(read):
    (text,) = {read(page(ARTICLE)) for _ in range(5)}
    assert "\nSecond. The council" in text
    assert not re.search("Home|Imprint|A reader", text)


def test_markdown_keeps_structure_and_absolute_links():
    text = main_markdown(page(ARTICLE))
    for part in ("## Costs", "- Steel", "| 2026 | 40 |", "(https://news.example/news/plan)"):
        assert part in text


@pytest.mark.parametrize(
    ("body", "content_type", "expected"),
    [
        ("<p>Hi</p>", "text/html", "Hi"),
        ("<nav>Home</nav><h1>Shut</h1><p>Back <b>soon</b>.", "text/html", "Shut\n\nBack soon."),
        ("<div>Menu</div><main>Shut</main>", "text/html", "Shut"),
        ("<nav>Only this</nav>", "text/html", "Only this"),
        ("<script>x()</script>", "text/html", ""),
        ("", "text/html", ""),
        (b"<meta charset=koi8-r><p>\xc4\xc1", "text/html", "да"),
        (b"a <b> c\r\n\r\n  caf\xe9", "text/plain; charset=latin-1", "a <b> c\n\n  café"),
        ("<html><p>Mislabelled", "text/plain", "Mislabelled"),
        ("<a><b>One</b><b>Two</b></a>", "text/xml", "One\nTwo"),
        (pdf("One\nTwo", "", "Café"), "application/octet-stream", "One\nTwo\n\nCafé"),
        (encrypted(""), "application/pdf", "Secret"),
    ],
    ids=range(12),
)
def test_short_and_plain_pages_give_their_text(body, content_type, expected):
    assert main_text(page(body, content_type)) == expected


def test_a_short_page_keeps_its_structure_in_markdown():
    text = main_markdown(page("<h1>Shut</h1><p>See <a href=c>this</a>.<ul><li>One</ul>"))
    assert text == "# Shut\n\nSee [this](https://news.example/a/c).\n\n- One"


@pytest.mark.parametrize("read", [main_text, main_markdown])
def test_an_article_of_any_length_keeps_its_paragraphs(read):
    for words in range(20, 60):
        body = f"Keep it {'warm ' * words}today."
        html = f"""<article><p>Seed store · <time>April 3, 2025</time><h1>A test</h1><p>Count them.
        <div class="body"><p>{body}</p></div><p><a href="/news/">All news</a></article>"""
        assert body in read(page(f"<html><body><main>{html}</main>")).splitlines()


@pytest.mark.parametrize("read", [main_text, main_markdown])
@pytest.mark.parametrize("trap", ["</body></html>", "<div>" * 300, "<b>" * 50_000, "\0"], ids=len)
def test_bad_markup_loses_no_text(read, trap):
    assert "The end" in read(page(f"<html><body><p>{PROSE * 2}</p>{trap}<p>The end. {PROSE}</p>"))


@pytest.mark.parametrize(
    ("body", "error", "reason"),
    [
        (pdf("", ""), Unreadable, "the PDF has no text: it may be a scan"),
        (pdf("One")[:300], BadPage, "malformed"),
        (b"<html>Log in", BadPage, "malformed"),
        (pdf("One", "Two").replace(b"stream\nx\x9c", b"stream\nxx", 1), BadPage, "malformed"),
        (pdf("One", "Two").replace(b"/Contents 8", b"/Contents 9"), BadPage, "malformed"),
        (pdf("One", "Two").replace(b"7 0 R]", b"9 0 R]"), BadPage, "malformed"),
        (encrypted("password"), BadPage, "encrypted"),
        (pdf_of_streams(b" " * 21_000_000), BadPage, "too large"),
    ],
    ids=["scan", "cut", "html", "bad stream", "lost content", "lost page", "encrypted", "bomb"],
)
def test_a_pdf_that_cannot_be_read_says_why(body, error, reason):
    with pytest.raises(error, match=reason):
        main_text(page(body, "application/pdf"))


@pytest.mark.parametrize("limit", ["PDF_INFLATED_BYTES", "PDF_OPERATORS"])
def test_a_pdf_is_capped_as_a_whole(monkeypatch, limit):
    monkeypatch.setattr(f"thresher.extract.pdf.{limit}", 100)
    with pytest.raises(BadPage, match="too large"):
        main_text(page(pdf(*["Words"] * 50)))


def test_an_image_has_no_text():
    with pytest.raises(Unreadable, match="not HTML"):
        main_text(page(b"\x89PNG", "image/png"))


@pytest.mark.parametrize(
    ("body", "title"),
    [(ARTICLE, "Bridge"), (pdf("", title="Büro"), "Büro"), (pdf("x"), ""), (b"\x89PNG", "")],
    ids=range(4),
)
def test_titles(body, title):
    assert title_of(page(body)) == title


def test_the_libraries_load_late_and_print_nothing():
    script = f"""
import logging, sys
from thresher.extract.main_content import *
from thresher.model.capture import Response
assert not {{"trafilatura", "pypdf"}} & set(sys.modules)
logging.basicConfig(level="DEBUG")
for body in b"<p>", {ARTICLE.encode()}, {pdf("x").replace(b"%PDF-1.4", b"%PDF-1.4 moved")!r}:
    main_text(Document(Response("https://a.example/", 200, [], body, 0)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).stderr == b""


def runs(text):
    words = re.findall(r"\w+", text)
    return Counter(tuple(words[at : at + 4]) for at in range(max(len(words) - 3, bool(words))))


def test_public_articles():
    precisions, recalls = [], []
    for case in load_cases("articles"):
        body = gzip.decompress((CASES / "articles" / case["file"]).read_bytes())
        found = runs(main_text(page(body, url=case["url"])))
        true = runs(case["expected"]["articleBody"])
        precisions += [(found & true).total() / found.total()] if found else []
        recalls.append((found & true).total() / true.total())
    f1 = harmonic_mean([mean(precisions), mean(recalls)])
    print(f"F1 {f1:.4f}")
    assert f1 >= 0.955
