"""A variable's value is masked in the archive, so a row that holds it cannot be read."""

import pytest

import thresher

from support.site import Reply, links, product, redirect


def letters(project):
    return [letter["reason"] for letter in project.dead()]


@pytest.mark.parametrize("city", ["Manchester", "São Paulo", "SW1A 1AA"])
def test_a_row_that_holds_a_variables_value_is_a_letter_until_it_is_written_out(
    project, site, monkeypatch, city
):
    monkeypatch.setenv("CITY", city)
    site["/"] = links("/p/1", "/p/2")
    site["/p/1"], site["/p/2"] = product(f"{city} United"), product("Leeds ${TOWN}")

    def source(value):
        return project.source(site, start={"url": f"{site.url}/", "query": {"in": value}})

    for command in ("run", "replay"):
        project.cli(command, source("${CITY}"))
        assert list(project.prices()) == ["Leeds ${TOWN}"]
        assert ["${CITY}" in said and "write it out" in said for said in letters(project)] == [True]
    thresher.run(source(city))
    assert (set(project.prices()), letters(project)) == ({f"{city} United", "Leeds ${TOWN}"}, [])


def test_a_replay_after_it_is_written_out_does_not_publish_the_mask(project, site, monkeypatch):
    monkeypatch.setenv("CITY", "Manchester")
    site["/"] = links("/p/1", "/p/2")
    site["/p/1"], site["/p/2"] = product("Manchester United"), product("Leeds")
    thresher.run(project.source(site, fetch={"headers": {"X-City": "${CITY}"}}))
    headers = {"X-City": "Manchester"}
    project.cli("replay", project.source(site, fetch={"headers": headers}, version=2))
    assert list(project.prices()) == ["Leeds"]


def test_a_logins_user_name(project, site, monkeypatch):
    monkeypatch.setenv("LOGIN", "alice_smith99")
    monkeypatch.setenv("PASSWORD", "s3cr3t-Pa55")
    form = "<form method=post><input name=user><input name=password type=password></form>"
    site["/login"] = lambda request: redirect("/") if request.method == "POST" else Reply(form)
    site["/"] = links("/p/1", "/p/2")
    site["/p/1"], site["/p/2"] = product("alice_smith99/notes"), product("Is it s3cr3t-Pa55?")

    def run(user):
        fill = {"user": user, "password": "${PASSWORD}"}
        thresher.run(project.source(site, login={"url": f"{site.url}/login", "fill": fill}))
        return set(project.prices())

    assert run("${LOGIN}") == {"Is it ${PASSWORD}?"}
    assert ["${LOGIN}" in said for said in letters(project)] == [True]
    assert run("alice_smith99") == {"Is it ${PASSWORD}?", "alice_smith99/notes"}
    files = (path for path in project.home.rglob("*") if path.is_file())
    assert not any(b"s3cr3t" in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    ("name", "value", "field", "expected"),
    [
        ("PASSWORD", "Manchester", "h1", None),
        ("AUTHOR", "Manchester", "h1", None),
        ("CITY", "Manchester", "{css: h1, regex: '\\w+'}", None),
        ("CITY", "Manchester", "{css: a, type: url}", None),
        ("CITY", "Manchester", "{css: a + a, type: url}", "https://a.example/?in=${CITY}"),
        ("CITY", "Manchester", "{page: url}", "https://a.example/?in=${CITY}"),
        ("API_KEY", "k-123456789", "h1", "${API_KEY} United"),
    ],
)
def test_where_a_mask_may_stand(tmp_path, monkeypatch, name, value, field, expected):
    monkeypatch.setenv(name, value)
    path = tmp_path / "teams.yaml"
    start = f"start: 'https://a.example/?in=${{{name}}}'"
    path.write_text(f"{start}\npages: {{team: {{record: {{fields: {{it: {field}}}}}}}}}")
    body = f'<h1>{value} United</h1><a href="/{value}-fc"></a><a href="/?in={value}"></a>'
    page = thresher.parse(thresher.load(path), body)
    assert [row["it"] for row in page.records] == ([expected] if expected else [])
    assert [f"${{{name}}}" in letter.reason for letter in page.dead] == [True] * (not expected)
