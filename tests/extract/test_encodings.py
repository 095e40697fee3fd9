"""Bytes to text: what is read rightly, what is a dead letter, and `fetch.encoding`."""

import gzip
import re

import pytest

import thresher
from thresher.model.errors import SourceError

from support import chromium
from support.cases import CASES, load_cases
from support.documents import document
from support.site import Reply, links, product

NAMES = "record: {each: li, fields: {name: b}}"
FORMATS = {
    "html": (NAMES, "text/html", "<ul><li><b>%s</b><li><b>Tea</b></ul>"),
    "json": (
        "record: {each: {json: '@'}, fields: {name: {json: n}}}",
        "application/json",
        '[{"n": "%s"}, {"n": "Tea"}]',
    ),
    "xml": (NAMES, "text/xml", "<ul><li><b>%s</b></li><li><b>Tea</b></li></ul>"),
    "csv": (
        "record: {each: {table: t}, fields: {name: {column: name}}}",
        "text/csv",
        "name,n\n%s,1\nTea,2\n",
    ),
}
RUSSIAN, CHINESE = "Чайник из нержавеющей стали", "北京烤鸭礼盒"


@pytest.fixture
def read(source_of):
    def read(kind, body, content_type="text/html", encoding=None):
        source = source_of(kind, f"fetch: {{encoding: {encoding}}}" if encoding else "")
        return thresher.parse(source, body, content_type=content_type)

    return read


def names(page):
    return [row["name"] for row in page.records]


def reasons(page):
    return [letter.reason for letter in page.dead]


@pytest.mark.parametrize(
    ("format", "name", "encoding", "label", "hint"),
    [
        *(
            (format, "Café ’24", "utf-8", label, "UTF-8")
            for format in ("html", "json", "xml")
            for label in ("iso-8859-1", "windows-1251")
        ),
        ("csv", "Café ’24", "utf-8", "windows-1251", "UTF-8"),
        ("html", "สวัสดีครับ ชาเขียว", "cp874", "", "windows-874"),
        ("html", "Příliš žluťoučký kůň úpěl ódy", "cp1250", "", "windows-1250"),
        *(
            (format, "Café", "latin1", "utf-8", "windows-1252")
            for format in ("html", "json", "xml")
        ),
        *((format, CHINESE, "gbk", "utf-8", "GBK") for format in FORMATS),
        *((format, RUSSIAN, "cp1251", "iso-8859-1", "windows-1251") for format in FORMATS),
    ],
)
def test_a_wrong_or_missing_label_costs_only_the_rows_that_did_not_decode(
    read, format, name, encoding, label, hint
):
    kind, media_type, template = FORMATS[format]
    sent = (kind, (template % name).encode(encoding), f"{media_type}; charset={label}")
    page = read(*sent)
    assert names(page) == ["Tea"]
    [reason] = reasons(page)
    assert "`fetch.encoding`" in reason
    assert reason.endswith(hint)
    assert names(read(*sent, encoding=hint)) == [name, "Tea"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("label", ["utf-8", ""])
@pytest.mark.parametrize("chosen", [None, "shift_jis"])
def test_the_setting_leaves_alone_what_is_rightly_utf8(read, format, label, chosen):
    kind, media_type, template = FORMATS[format]
    body = (template % "Café ’24").encode()
    assert names(read(kind, body, f"{media_type}; charset={label}", chosen)) == ["Café ’24", "Tea"]


@pytest.mark.parametrize(
    ("name", "encoding", "label"),
    [
        ("a \ufffd b", "utf-8", "utf-8"),
        ("CafÃ©", "utf-8", "utf-8"),
        ("Café", "utf-16", "utf-8"),
        ("„groß“ ÄÖÜäöüß", "cp1252", "latin1"),
        ("£9.00", "cp1252", ""),
        ("Målselv Tromsø", "cp1252", ""),
        (RUSSIAN, "cp1251", "windows-1251"),
        (CHINESE, "gbk", "gbk"),
    ],
)
def test_what_the_site_wrote_is_no_fault(read, name, encoding, label):
    body = f"<li><b>{name}</b>".encode(encoding)
    assert names(read(NAMES, body, f"text/html; charset={label}")) == [name]


@pytest.mark.parametrize(
    "footer", [b"\xa9 2020", b"Soci\xe9t\xe9 G\xe9n\xe9rale \xa9", b"\xff\xfe"]
)
def test_bad_bytes_in_a_footer_fail_no_row(read, footer):
    body = "<li><b>Café</b></li><footer>".encode() + footer
    page = read(NAMES, body, "text/html; charset=utf-8")
    assert (names(page), page.dead) == (["Café"], [])


@pytest.mark.parametrize(("name", "encoding"), [("茅台", "gbk"), ("groß“", "cp1252")])
def test_a_page_that_is_utf8_by_chance_is_read_once_its_encoding_is_chosen(read, name, encoding):
    sent = (NAMES, f"<li><b>{name}</b>".encode(encoding), f"text/html; charset={encoding}")
    assert ["`fetch.encoding`" in reason for reason in reasons(read(*sent))] == [True]
    assert names(read(*sent, encoding=encoding)) == [name]


def test_a_wrong_meta_does_not_decide_the_hint(read):
    [reason] = reasons(read(NAMES, f"<meta charset=utf-8><li><b>{CHINESE}</b>".encode("gbk")))
    assert reason.endswith("GBK")


def test_no_remedy_is_offered_against_a_byte_order_mark(read):
    [reason] = reasons(read(NAMES, b"\xef\xbb\xbf<li><b>Caf\xe9</b>"))
    assert reason.endswith("cannot mend it")


def test_a_countrys_domain_tells_latin_code_pages_apart(source_of):
    body = "<li><b>Třebíč</b>".encode("cp1250")
    page = thresher.parse(source_of(NAMES), body, "https://shop.example.cz/", "text/html")
    assert [reason.endswith("windows-1250") for reason in reasons(page)] == [True]


def test_a_name_that_is_utf8_by_chance_fails_with_the_rest(read):
    body = f"<li><b>茅台</b><li><b>{CHINESE}</b><li><b>上海小笼包</b>".encode("gbk")
    page = read(NAMES, body, "text/html; charset=utf-8")
    assert (names(page), len(page.dead)) == ([], 3)


def test_utf8_values_in_a_western_template(read):
    body = "<h1>Société Générale à Orléans</h1>".encode("latin1") + "<li><b>Café</b>".encode()
    [reason] = reasons(read(NAMES, body, "text/html; charset=latin1"))
    assert reason.endswith("UTF-8")
    assert names(read(NAMES, body, "text/html; charset=latin1", "utf-8")) == ["Café"]


@pytest.mark.parametrize(
    "field",
    [
        "{page: text}",
        "{page: title}",
        "{css: p, type: html}",
        "{css: p, many: true}",
        "{css: a, type: url}",
        "{css: p, regex: '\\w+'}",
        "{css: script, json: '@', type: json}",
    ],
)
def test_every_kind_of_value_is_checked(read, field):
    body = b'<title>Caf\xe9</title><p>Caf\xe9<a href="/\xe9"></a><script>{"n": ["\xe9"]}</script>'
    [reason] = reasons(read(f"record: {{fields: {{a: {field}}}}}", body, "text/html;charset=utf-8"))
    assert "`fetch.encoding`" in reason


def test_a_file_in_windows_1252_is_read_although_its_server_says_utf8(read):
    kind, _, template = FORMATS["csv"]
    for media_type in ("text/csv", "text/plain", "application/vnd.ms-excel"):
        page = read(kind, (template % "Café").encode("cp1252"), f"{media_type}; charset=utf-8")
        assert names(page) == ["Café", "Tea"]


def test_a_sign_within_a_word_shows_another_latin_code_page(read):
    body = "<li><b>Wrocław</b>".encode("cp1250")
    [reason] = reasons(read(NAMES, body))
    assert "`fetch.encoding`" in reason
    assert names(read(NAMES, body, encoding="cp1250")) == ["Wrocław"]


def test_the_setting_decides_a_links_query_but_leaves_text_alone(read):
    page = read("follow: a", b"<a href='/s?q=&#20013;'>", "text/html; charset=utf-8", "gbk")
    assert page.links[0].endswith("/s?q=%D6%D0")
    assert names(read(NAMES, "<li><b>Café</b>", encoding="gbk")) == ["Café"]


def test_the_setting_is_checked_and_counts_only_when_set(source_of):
    def version(top):
        return source_of(NAMES, top).extractor_versions["page"]

    spellings = {version(f"fetch: {{encoding: {name}}}") for name in ("latin-1", "CP1252")}
    assert len(spellings) == 1
    assert version("") == version("fetch: {encoding: null}") not in spellings
    for name in ("klingon", "rot13", "iso-2022-kr", "1252x", "''"):
        with pytest.raises(SourceError, match=r"unknown encoding .* such as utf-8"):
            version(f"fetch: {{encoding: {name}}}")


def wrongly_labelled(text, media_type="text/html"):
    return Reply(text.encode("gbk"), headers={"Content-Type": f"{media_type}; charset=utf-8"})


def test_a_replay_mends_the_rows_with_no_request(project, site):
    site["/"] = links("/p/1", "/p/2")
    site["/p/1"], site["/p/2"] = wrongly_labelled(product(CHINESE)), product("Thé 茶")
    thresher.run(project.source(site))
    assert list(project.prices()) == ["Thé 茶"]
    assert ["`fetch.encoding`" in letter["reason"] for letter in project.dead()] == [True]
    asked = len(site.seen)
    project.cli("replay", project.source(site, fetch={"encoding": "gbk"}))
    assert (set(project.prices()), project.dead()) == ({CHINESE, "Thé 茶"}, [])
    assert len(site.seen) == asked


def test_a_form_is_read_and_sent_in_the_chosen_encoding(project, site):
    form = "<form method={}><input type=hidden name=in value=北京><input name=q></form><p>Found"
    site.pages |= {f"/{how}": wrongly_labelled(form.format(how)) for how in ("get", "post")}
    search = {"from_form": "form", "form": {"q": "中"}}
    start = [{"url": f"{site.url}/{how}", **search} for how in ("get", "post")]
    pages = {"all": {"record": {"fields": {"said": "p"}}}}
    thresher.run(project.source(site, start=start, pages=pages, fetch={"encoding": "gbk"}))
    assert "/get?in=%B1%B1%BE%A9&q=%D6%D0" in site.paths
    assert [seen.body for seen in site.requests if seen.body] == [b"in=%B1%B1%BE%A9&q=%D6%D0"]


@pytest.mark.services
@pytest.mark.parametrize(
    ("encoding", "label"),
    [("gbk", "; charset=utf-8"), ("utf-8", "; charset=iso-8859-1"), ("gb18030", "")],
)
def test_a_page_that_a_browser_decoded(project, site, encoding, label):
    chromium.require()
    headers = {"Content-Type": f"text/html{label}"}
    site["/"] = Reply(f"<li><b>Café {CHINESE}</b><li><b>Tea</b>".encode(encoding), headers=headers)
    pages = {"all": {"record": {"each": "li", "key": "name", "fields": {"name": "b"}}}}

    def run(**fetch):
        source = project.source(site, pages=pages, fetch={"levels": "browser", **fetch})
        thresher.run(source, force=True)
        return {row["name"] for row in thresher.records("shop")}

    assert run() == {"Tea"}
    assert ["`fetch.encoding`" in letter["reason"] for letter in project.dead()] == [True]
    assert (run(encoding=encoding), project.dead()) == ({"Tea", f"Café {CHINESE}"}, [])


def test_the_table_of_pages(project, site):
    site["/"] = wrongly_labelled(f"<p>{CHINESE}")
    pages = {"any": {"follow": "a"}}
    thresher.run(project.source(site, pages=pages))
    [row] = thresher.records("shop", "pages")
    assert (row["text"], "`fetch.encoding`" in row["error"]) == (None, True)
    project.cli("replay", project.source(site, pages=pages, fetch={"encoding": "gbk"}))
    assert [row["text"] for row in thresher.records("shop", "pages")] == [CHINESE]


def test_a_feeds_entry_is_a_letter_if_a_value_that_is_used_did_not_decode(project, site):
    items = [(CHINESE, "a"), ("Tea", CHINESE)]
    feed = "".join(
        f"<item><link>/p/{n}</link><title>{title}</title><description>{about}</description></item>"
        for n, (title, about) in enumerate(items)
    )
    site["/feed"] = wrongly_labelled(f"<rss><channel>{feed}</channel></rss>", "text/xml")
    site["/p/0"], site["/p/1"] = product("S0"), product("S1")
    pages = {"post": {"record": {"fields": {"name": {"entry": "title"}}}}}
    keys = {"start": None, "feeds": f"{site.url}/feed", "pages": pages}
    assert thresher.run(project.source(site, **keys)).status != "ok"
    assert [row["name"] for row in thresher.records("shop")] == ["Tea"]
    assert ["`fetch.encoding`" in letter["reason"] for letter in project.dead()] == [True]
    assert thresher.run(project.source(site, fetch={"encoding": "gbk"}, **keys)).status == "ok"
    assert {row["name"] for row in thresher.records("shop")} == {CHINESE, "Tea"}


def test_a_sitemaps_address_that_did_not_decode_is_a_letter(project, site):
    listed = "".join(f"<url><loc>/p/{name}</loc></url>" for name in (CHINESE, "1"))
    site["/map"] = wrongly_labelled(f"<urlset>{listed}</urlset>", "text/xml")
    site["/p/1"] = product("S1")
    thresher.run(project.source(site, start=None, sitemaps=f"{site.url}/map"))
    assert list(project.prices()) == ["S1"]
    assert ["`fetch.encoding`" in letter["reason"] for letter in project.dead()] == [True]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(RUSSIAN, "cp1251"), (RUSSIAN, "koi8-r"), (CHINESE, "gbk"), ("こんにちは世界", "shift_jis")],
)
def test_a_page_with_no_label_is_read_by_its_script(text, encoding):
    page = document(f"<h1>{text}</h1>".encode(encoding), "text/html")
    assert (page.markup.root.text, page.decoding_fault(text)) == (text, None)


def test_real_pages_in_windows_1252_with_no_label():
    """Signs such as £ and § are all that many have, and a detector takes them for letters."""
    refused, count = [], 0
    for name in ("articles", "listings", "details"):
        for case in load_cases(name):
            text = gzip.decompress((CASES / name / case["file"]).read_bytes()).decode(
                "utf-8", "ignore"
            )
            body = re.sub(r"(?i)<meta[^>]*charset[^>]*>", "", text).encode("cp1252", "ignore")
            if (
                not body.isascii() and "Ã" not in text and "Â" not in text
            ):  # or it was misread before
                count += 1
                page = document(body, "text/html")
                assert page.text == body.decode("cp1252"), case["id"]
                if page.decoding_fault(page.text):
                    refused.append(case["id"])
    print("windows-1252 with no label:", count, "pages, of which refused in part:", refused)
    assert len(refused) <= count / 100


@pytest.mark.parametrize("padding", range(3))
def test_a_long_page_in_utf8_keeps_the_sites_own_replacement_character(read, padding):
    body = " " * padding + f"<li><b>\ufffd</b><p>{CHINESE * 10_000}"
    assert names(read(NAMES, body.encode(), "text/html; charset=utf-8")) == ["\ufffd"]
    assert names(read(NAMES, body.encode()[:-1], "text/html; charset=utf-8")) == []
