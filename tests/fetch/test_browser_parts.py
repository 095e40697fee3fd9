"""Frames, shadow roots and style sheets, in a real Chromium."""

import pytest

from thresher.extract.markup import Markup

from support.chromium import Browsing, listing, rows_in, slowly
from support.site import Reply, drip, raw, redirect

REMEDY = ". If the page is whole without it, list it in fetch.browser.ignore"
FAR_DOWN = "<div style='height: 20000px'>.</div>"


def rows(*names):
    return "".join(f"<div class=row><b>{name}</b></div>" for name in names)


def shadow(inner, light="", tag="div"):
    return f"<{tag}><template shadowrootmode=open>{inner}</template>{light}</{tag}>"


def reading(**fields):
    return {"record": {"key": next(iter(fields)), "fields": fields}}


def value_of(answer, css):
    markup = Markup(answer.body, "utf-8", xml=False)
    return markup.text(next(iter(markup.preferred(markup.root, css))))


@pytest.fixture(scope="module")
def browser(services):
    with Browsing(ignore="/ignored") as browsing:
        yield browsing


@pytest.fixture
def get(browser, site):
    def visit(html, page=None, **keys):
        site["/"] = f"<!doctype html><title>Shop</title>{html}"
        return browser.get(site.url, page=page or listing(), **keys)

    site["/in/frame"] = rows("B")
    return visit


@pytest.mark.parametrize(
    "part",
    [
        "<iframe src=/in/frame></iframe>",
        "<iframe src=/slow></iframe>",
        "<iframe id=job-ads src=/in/frame></iframe>",
        "<iframe src=/moved></iframe>",
        "<iframe src=/outer></iframe>",
        "<iframe sandbox src=/in/frame></iframe>",
        "<object data=/in/frame></object>",
        f"<iframe srcdoc='{rows('B')}'></iframe>",
        f"<iframe id=f></iframe><script>f.contentDocument.write('{rows('B')}')</script>",
        f"<iframe id=f></iframe><script>f.contentDocument.body.innerHTML = '{rows('B')}'</script>",
        f"{FAR_DOWN}<iframe loading=lazy src=/in/frame></iframe>",
        f"{FAR_DOWN}<iframe data-src=/in/frame></iframe>",
        f"{FAR_DOWN}<iframe id=f></iframe><script>new IntersectionObserver(([seen]) =>"
        " seen.isIntersecting && (f.src = '/in/frame')).observe(f)</script>",
        "<div hidden><iframe loading=lazy src=/in/frame></iframe></div>",
        shadow("<iframe src=/in/frame></iframe>"),
        shadow(rows("B")),
        shadow(shadow("<style>b {color: red}</style>" + rows("B"))),
        f"<p id=p></p><script>p.attachShadow({{mode: 'open'}}).innerHTML = '{rows('B')}'</script>",
        shadow("<div class=row><slot name=a>No</slot></div>", "<b slot=a>B</b><i>No</i>No"),
        shadow("<div class=row><slot name=a>B</slot></div>"),
        shadow(shadow("<div class=row><slot></slot></div>", "<slot></slot>"), "<b>B</b>"),
        shadow(rows("B"), rows("unslotted")),
    ],
)
def test_rows_in_a_part_stand_in_its_place(get, site, part):
    site["/slow"], site["/moved"] = slowly(rows("B"), 1), redirect("/in/frame")
    site["/outer"] = "<iframe src=in/frame></iframe>"
    answer = get(rows("A") + part + rows("C"), listing() | {"wait_for": ".row"})
    assert (rows_in(answer), answer.unfinished) == (["A", "B", "C"], None)


def test_a_page_with_a_strict_policy(browser, site):
    policy = {"Content-Security-Policy": "script-src 'none'; require-trusted-types-for 'script'"}
    site["/"] = Reply(shadow(rows("A")) + "<iframe src=/b></iframe>", 200, policy)
    site["/b"] = Reply(
        f"<script src=/a.js></script><a href=c onclick=go()>{rows('B')}</a>", 200, policy
    )
    assert rows_in(browser.get(site.url, page=listing())) == ["A", "B"]


def test_a_frameset(get, site):
    site["/a"], site["/c"] = rows("A"), "<frameset><frame src=/d></frameset>"
    site["/d"] = rows("C")
    inner = "<frameset rows=*,*><frame src=/in/frame><frame src=/c></frameset>"
    answer = get(f"<frameset cols=*,*><frame src=/a>{inner}<noframes>No</noframes></frameset>")
    assert (rows_in(answer), rows_in(answer, "body")) == (["A", "B", "C"], ["A B C"])
    assert len(rows_in(answer, "frameset > frame[src]")) == 4


@pytest.mark.parametrize("tag", ["p", "a", "li", "span"])
@pytest.mark.parametrize("part", ["<iframe srcdoc='{}'></iframe>", shadow("{}", tag="x-price")])
def test_a_field_in_a_part_stays_in_its_row(get, tag, part):
    price = part.format("<div><a class=price>5</a></div>")
    assert rows_in(get(f"<{tag} class=row><b>A</b>{price}</{tag}>"), ".row .price") == ["5"]


def test_links_keep_their_meaning(get, site):
    links = ["a", "/b", "../c?d", "#", "javascript:go()"]
    site["/in/deep/frame"] = "".join(f"<a href='{link}'>link</a>" for link in links)
    site["/based"] = "<base href=/other/><a href=e>link</a>"
    answer = get("<iframe src=/in/deep/frame></iframe><iframe src=/based></iframe>")
    markup = Markup(answer.body, "utf-8", xml=False)
    found = [link.attr("href").removeprefix(site.url) for link in markup.root.select("a")]
    assert found == ["/in/deep/a", "/b", "/in/c?d", "#", "javascript:go()", "/other/e"]
    assert markup.base is None


def test_a_frame_displaces_none_of_the_pages_own_values(get, site):
    data = "<script type=application/ld+json>{}</script>"
    site["/in/frame"] = f"<p class=price>9</p><title>No</title><meta name=a><h1>No</h1>{data}"
    own = f"<h1>Mug</h1><p class=price>5</p><noscript><img src=/a.png></noscript>{data}"
    answer = get(f"<iframe src=/in/frame></iframe>{own}", reading(price=".price"))
    assert [value_of(answer, css) for css in ("h1", ".price")] == ["Mug", "5"]
    counts = [len(rows_in(answer, css)) for css in ("title", "script", "meta", "noscript img")]
    assert counts == [1, 1, 0, 1]


def test_a_frame_does_not_shift_the_pages_elements(get):
    answer = get("<iframe src=/in/frame></iframe><p>5</p>", reading(price="iframe + p"))
    assert (rows_in(answer, "iframe + p"), rows_in(answer)) == (["5"], ["B"])


def test_frames_that_are_no_part_of_the_page(get, site, new_site):
    other = new_site("127.0.0.2")
    other["/"] = site["/ignored"] = rows("No")
    site["/away"] = redirect(other.url)
    frames = [f"src={other.url}", f"src={other.url}/absent", "src=/away", "src=/ignored"]
    frames += ["hidden src=/in/frame", "width=0 height=0 src=/absent"]
    frames += [f"id=google_ads_iframe_1 srcdoc='{rows('No')}'"]
    html = "".join(f"<iframe {frame}></iframe>" for frame in frames)
    answer = get(f"{rows('A')}{html}<div class=ad-slot><iframe src=/in/frame></iframe></div>")
    assert (rows_in(answer), answer.unfinished) == (["A"], None)


def test_a_frame_of_another_origin_needs_to_be_in_scope(get, browser, new_site):
    other = new_site()
    other["/"] = Reply(rows("Café"), 200, {"Content-Type": "text/html"})
    answer = get(f"<iframe src={other.url}></iframe>")
    assert rows_in(answer) == [] and f"Add {other.host} to `hosts`" in answer.unfinished
    browser.named.append(other)
    answer = get(f"<iframe src={other.url}></iframe>")
    assert (rows_in(answer), answer.unfinished) == (["Café"], None)


CUT = b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\nContent-Type: text/html"


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (Reply(rows("No"), 503), "answered HTTP 503"),
        (404, "answered HTTP 404"),
        (raw(b""), "failed"),
        (raw(CUT, b"\r\n\r\n<p>"), "failed"),
        (raw(CUT, b"; charset=utf-8\r\n\r\n<p>"), "failed"),
        (Reply(rows("No"), 200, {"X-Frame-Options": "DENY"}), "failed"),
    ],
)
def test_a_frame_that_fails(get, site, reply, fault):
    site["/in/frame"] = reply
    answer = get(rows("A") + "<iframe src=/in/frame?key=1></iframe>")
    assert rows_in(answer) == ["A"]
    assert answer.unfinished == f"the frame {site.url}/in/frame {fault}{REMEDY}"


def test_a_frame_that_never_ends(get, site):
    site["/in/frame"] = drip(site)
    page = listing() | {"wait_for": ".row"}
    html = rows("A") + "<iframe src=/in/frame></iframe>"
    answer = get(html, page, times_out=lambda visit: "/in/frame" in site.paths)
    assert answer.unfinished.startswith(f"the frame {site.url}/in/frame got no answer in time")


def test_a_refused_frame_counts_where_a_value_could_go_unnoticed(get, site):
    def why(page):
        html = "<h1>Mug</h1><iframe src=/in/frame></iframe>"
        return get(html, page, allows=lambda url: "/in/" not in url).unfinished

    assert why(reading(name="h1")) is None
    assert "is disallowed by robots.txt" in why(listing())
    assert "is disallowed" in why(reading(name="h1", note={"css": "p", "required": False}))
    assert "/in/frame" not in site.paths


BUTTON = "<div id=list>" + rows("A") + "</div><button onclick='{}'>More</button>"
ADDS = "this.previousSibling.append(this.previousSibling.firstChild.cloneNode(1)); this.remove()"


@pytest.mark.parametrize("part", ["<iframe src=/in/frame></iframe>", shadow(BUTTON.format(ADDS))])
def test_wait_for_and_click_see_into_a_part(get, site, part):
    site["/in/frame"] = BUTTON.format(ADDS)
    answer = get(part, listing() | {"wait_for": ".row", "click": "button"})
    assert (rows_in(answer), answer.unfinished, answer.notes) == (["A", "A"], None, ())


def test_a_click_that_leads_a_frame_to_another_page(get, site):
    site["/in/frame"], site["/next"] = BUTTON.format('location = "/next"'), rows("B")
    answer = get("<iframe src=/in/frame></iframe>", listing() | {"click": "button"})
    assert "leads to another page" in answer.unfinished


def test_a_components_style_stays_in_it(get):
    answer = get(shadow("<style>.price {display: none}</style>Mug") + "<p class=price>5</p>")
    assert b"<style" not in answer.body and rows_in(answer, "body") == ["Mug 5"]


def test_selectors_of_a_components_own_children_still_find_them(get):
    light = "<b slot=a>Mug</b><i>S1</i>"
    card = shadow("<h2><slot name=a></slot></h2><u>5</u>", light, "x-card")
    for name in ("b", "> b"):
        answer = get(card, listing("x-card", name=name, sku="i", price="u"))
        found = [rows_in(answer, f"x-card {css}") for css in (name, "i", "u")]
        assert found == [["Mug"], ["S1"], ["5"]]


@pytest.mark.parametrize(
    ("html", "value"),
    [
        ("<b class='price x1'>20</b><b class=price>15</b>", "15"),
        ("<p class=x1><b class=price>20</b></p><b class=price>15</b>", "15"),
        ("<p class=x2><b class=price>20</b></p><b class=price>15</b>", "15"),
        ("<b class=price><i class=x2>20</i><i class=x1>9</i> 15</b>", "15"),
        ("<p class=x1><b class=price><i>15</i></b></p>", "15"),
        (f"<p class=price>A <i class=x1>{'long' * 30}</i></p>", f"A {'long' * 30}"),
    ],
)
def test_what_only_a_style_sheet_hides_or_strikes(get, site, html, value):
    css = ".x1 {display: none} .x2 {text-decoration: line-through}"
    site["/a.css"] = Reply(css, 200, {"Content-Type": "text/css"})
    answer = get(f"<link rel=stylesheet href=/a.css>{html}", reading(price=".price"))
    assert value_of(answer, ".price") == value
