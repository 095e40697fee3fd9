import gzip
from base64 import b64decode

import pytest

import thresher
from thresher.fetch import robots
from thresher.model import limits, urls

from support.cases import load_cases
from support.project import counts
from support.site import Reply, drip, in_turn, links, product, raw, redirect

NOT_2 = "User-agent: *\nDisallow: /p/2\n"
ONE_AND_THREE = {"S1": "1.00", "S3": "1.00"}


def read(body, agent="thresher/1"):
    return robots.Robots(robots.decode(body), agent, 0)


def asked(site):
    return sum(request.path == "/robots.txt" for request in site.seen)


def test_every_standard_public_case():
    def allowed(case):
        body = b64decode(case["robots_b64"]) if "robots_b64" in case else case["robots"].encode()
        url = urls.absolute(case["url"])
        return read(body, case["user_agent"]).allows(url)

    cases = [case for case in load_cases("robots") if case["kind"] == "standard"]
    assert len(cases) == 250
    assert [case["id"] for case in cases if allowed(case) != case["expected"]["allowed"]] == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("line_end", ["\n", "\r"])
def test_the_start_of_a_file_past_the_limit_applies(encoding, line_end):
    text = NOT_2 + "# more\n" * (limits.ROBOTS_BYTES // 7)
    rules = read(text.replace("\n", line_end).encode(encoding))
    assert [rules.allows(f"http://shop.example/p/{n}") for n in (1, 2)] == [True, False]


@pytest.mark.parametrize(
    ("written", "delay"), [("0.5", 0.5), ("301", 301), ("-1", 0), ("soon", 0), ("inf", 86_400)]
)
def test_a_crawl_delay_lasts_no_longer_than_its_file(written, delay):
    assert read(f"User-agent: *\nCrawl-delay: {written}".encode()).crawl_delay == delay


@pytest.mark.parametrize(
    ("text", "delay"),
    [
        ("User-agent: *\nCrawl-delay: 5\n\nUser-agent: other\nCrawl-delay: 50", 5),
        ("User-agent: other\nCrawl-delay: 50\n\nUser-agent: *\nCrawl-delay: 5", 5),
        ("User-agent: *\nDisallow: /a\nUser-agent: other\nCrawl-delay: 50", 0),
        ("User-agent: *\nCrawl-delay: 50\nUser-agent: Thresher\nUser-agent: b\nCrawl-delay: 5", 5),
        ("User-agent: thresher\nDisallow: /a\nUser-agent: *\nCrawl-delay: 5 # seconds", 5),
    ],
)
def test_a_crawl_delay_is_that_of_our_name_or_else_of_all(text, delay):
    assert read(text.encode()).crawl_delay == delay


@pytest.mark.parametrize(
    ("line", "forbidden", "allowed"),
    [
        ("Disallow: /~joe/é", "/%7ejoe/%c3%a9", "/joe/é"),
        ("Disallow: /%62az", "/baz", "/Baz"),
        ("Disallow: /a b", "/a%20b", "/a"),
        ("Disallow: /?q='a'", "/?q='a'", "/?q=a"),
        ("Disallow: /a%2Fb", "/a%2fb", "/a/b"),
        ("Disallow: /a%2A", "/a*", "/ab"),
        ("Disallow: /a$b", "/a$b", "/a"),
        ("Disallow: /a$", "/a#top", "/a$"),
        ("Disallow: /*?", "/a?", "/a#?"),
        ("Disallow: /*.pdf$", "/a.pdf.pdf", "/a.pdf?b"),
        ("Disallow: /ab*b", "/abb", "/ab"),
        ("Disallow: /50%", "/50%", "/50"),
        ("Dissallow: /a", "/a", "/b"),
        ("\tdisallow /a # no colon", "/a", "/b"),
    ],
)
def test_a_rule_fits_each_spelling_of_its_paths_and_no_other(line, forbidden, allowed):
    rules = read(f"User-agent: *\n{line}".encode())
    paths = [urls.absolute(f"http://shop.example{path}") for path in (forbidden, allowed)]
    assert [rules.allows(url) for url in paths] == [False, True]


def test_no_file_of_wildcards_makes_matching_run_away():
    long = "http://shop.example/" + "a" * 7000
    assert read(b"User-agent: *\nDisallow: /" + b"*a" * 3000 + b"b\n").allows(long)
    assert read(b"User-agent: *\n" + b" " * 900_000 + b"x\n").allows(long)
    many = read(b"User-agent: *\n" + b"".join(b"Disallow: /*aa%d\n" % n for n in range(50_000)))
    assert [many.allows(url) for url in (long[:100], long[:100] + "7", long)] == [1, 0, 0]


def test_each_way_of_serving_the_file(project, new_site):
    elsewhere = new_site()
    elsewhere["/rules"] = NOT_2
    long = NOT_2 + "# more\n" * 400_000
    obeyed = [
        Reply(NOT_2.encode("utf-8-sig")),
        Reply(gzip.compress(long.encode()), headers={"Content-Encoding": "gzip"}),
        long,
        redirect("/rules"),
        redirect(f"{elsewhere.url}/rules", 301),
        in_turn(500, 429, NOT_2),
    ]
    absent = [404, 401, 403, "<html>Welcome</html>", redirect("/robots.txt")]
    sites = [new_site() for _ in obeyed + absent]
    for site, file in zip(sites, obeyed + absent, strict=True):
        site.stock(2)
        site["/robots.txt"], site["/rules"] = file, NOT_2
    start = [site.url for site in sites]
    summary = thresher.run(project.source(sites[0], start=start, hosts=[elsewhere.host]))
    assert (summary.status, summary.pages.disallowed) == ("ok", len(obeyed))
    assert ["/p/2" in site.paths for site in sites] == [False] * len(obeyed) + [True] * len(absent)
    assert asked(sites[-1]) == 1 + limits.ROBOTS_REDIRECTS


def test_one_copy_serves_every_source_for_a_day(project, site, each_database):
    site.stock(3)
    site["/robots.txt"] = NOT_2 + "User-agent: examplebot\nDisallow: /p/3\n"
    agent = "Mozilla/5.0 (compatible; ExampleBot/2)"
    thresher.run(project.source(site))
    thresher.run(project.source(site, "other", {"user_agent": agent}))
    assert (project.prices(), sorted(project.prices("other"))) == (ONE_AND_THREE, ["S1", "S2"])
    assert asked(site) == 1

    project.sql("UPDATE thresher_robots SET fetched_at = fetched_at - 86401")
    site["/robots.txt"] = "User-agent: *\nDisallow: /p/1"
    summary = thresher.run("shop")
    assert (asked(site), summary.pages.disallowed) == (2, 1)
    assert counts(summary.records).keys() <= {"created", "unchanged"}
    assert sorted(project.prices()) == ["S1", "S2", "S3"]


def test_a_file_that_cannot_be_read_stops_its_host_and_removes_nothing(project, new_site):
    sites = [new_site() for _ in range(6)]
    for number, site in enumerate(sites):
        site["/"], site["/p/1"] = links("/p/1"), product(f"S{number}")
    start = [site.url for site in sites]
    thresher.run(project.source(sites[0], start=start, fetch={"robots": False}))
    assert not any(map(asked, sites))

    cut = raw(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nUser-agent: *\n")
    for site, file in zip(sites, [503, 429, 500, 408, drip(sites[4]), cut], strict=True):
        site.seen.clear()
        site["/robots.txt"] = file
    source = project.source(sites[0], start=start, fetch={"retries": 1, "timeout": "1s"})
    [summary] = project.json("run", source, code=1)
    assert [(site.paths, asked(site)) for site in sites] == [([], 2)] * 6
    assert (summary["status"], summary["pages"]["pending"]) == ("partial", 6)
    assert summary["gave_up"].keys() == {site.host for site in sites}
    assert all("robots.txt cannot be read" in why for why in summary["gave_up"].values())
    assert (len(project.prices()), project.dead()) == (6, [])


def test_rules_apply_to_what_is_sent_not_to_its_variables(project, site, monkeypatch):
    monkeypatch.setenv("AGENT", "examplebot")
    monkeypatch.setenv("SHORT", "old")
    monkeypatch.setenv("LONG", "members-only")
    site.stock(1)
    site["/robots.txt"] = "User-agent: examplebot\nDisallow: /old\nDisallow: /members-only/\n"
    start = [site.url, site.url + "/${SHORT}/", site.url + "/${LONG}/"]
    summary = thresher.run(project.source(site, start=start, fetch={"user_agent": "${AGENT}"}))
    assert (site.paths, summary.pages.disallowed) == (["/", "/p/1"], 2)


def test_a_long_crawl_delay_is_obeyed_and_explained(project, site):
    site.stock(2)
    site["/robots.txt"] = "User-agent: *\nCrawl-delay: 301\n"
    process = project.start("run", project.source(site))
    assert any("Crawl-delay: 301" in line and site.paths for line in process.stderr)
    assert site.paths == ["/"]
    process.terminate()
    process.communicate()

    [summary] = project.json("run", project.source(site, "other", {"max_wait": "5s"}), code=1)
    assert "an earlier Crawl-delay" in summary["gave_up"][site.host]
    assert site.paths == ["/"]
