import traceback

import pytest

import thresher
from thresher.source.load import load_stored

START = "start: https://shop.example/\n"
PAGES = "pages: {page: {}}\n"
SECRET = "s3cr3t-value"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    monkeypatch.delenv("UNSET", raising=False)


def stored(source):
    return repr((source, source.text, source.starts, source.secrets, source.warnings))


@pytest.mark.parametrize(
    "text",
    [
        "start: https://shop.example/${TOKEN}?key=${TOKEN}",
        "start: https://ann:${TOKEN}@shop.example/",
        "start: {url: 'https://shop.example/', query: {key: '${TOKEN}'}}",
        "start: {url: 'https://shop.example/', form: {key: '${TOKEN}'}}",
        "start: {url: 'https://shop.example/', json: {a: ['${TOKEN}']}}",
        START + "fetch: {headers: {Authorization: 'Bearer ${TOKEN}'}, cookies: {a: '${TOKEN}'}}",
        START + "fetch: {proxy: 'http://ann:${TOKEN}@proxy.example'}",
    ],
)
def test_a_request_keeps_the_name_until_it_is_sent(load, text):
    source = load(PAGES + text)
    assert SECRET not in stored(source) + repr(source.spec)
    assert source.text == PAGES + text
    assert source.secrets.expand("${TOKEN}") == SECRET


def test_a_whole_url_in_a_variable_keeps_its_query_and_password_back(load, monkeypatch):
    monkeypatch.setenv("URL", f"https://ann:{SECRET}@shop.example/a?key={SECRET}")
    source = load(PAGES + "start: ${URL}")
    assert SECRET not in stored(source)
    assert source.secrets.expand(source.starts[0].request.url).endswith(f"/a?key={SECRET}")
    assert source.authorizations == {"shop.example:443": "Basic YW5uOnMzY3IzdC12YWx1ZQ=="}


@pytest.mark.parametrize(
    "text",
    [
        "start: https://ann:hunter22@shop.example/",
        "start: https://hunter22:hunter22@shop.example/?a=${TOKEN}",
        "start: {url: 'https://shop.example/', headers: {X-Api-Key: hunter22}}",
        START + "fetch: {proxy: 'http://ann:hunter22@proxy.example'}",
        START + "fetch: {cookies: {a: hunter22, b: 2222222}}",
        START + "fetch: {headers: {X-Api-Key: 2222222}}",
        START + "fetch: {headers: {X-Token: 'it''s hunter22', X-Key: \"\\\"hunter22\"}}",
        START + "fetch: {headers: {X-Token: &key hunter22}, cookies: {a: *key}}",
        START
        + "fetch:\n  headers:\n    Authorization: >-\n      Bearer\n      hunter22\n  retries: 1",
    ],
)
def test_a_credential_written_out_is_not_stored(load, text):
    source = load(f"{text}\n{PAGES}")
    assert ":hunter22" not in stored(source)
    # Its folder's name may have any digits.
    assert "22" not in stored(source).replace("//hunter22:", "").replace(str(source.path), "")
    assert source.text.count("\n") == f"{text}\n{PAGES}".count("\n")
    source.require_secrets()
    with pytest.raises(thresher.SourceError, match="not stored"):
        load_stored("shop", source.text, {}).require_secrets()


@pytest.mark.parametrize(
    "text",
    [
        PAGES + "start: ${TOKEN}",
        PAGES + "start: ftp://ann:${TOKEN}@shop.example",
        PAGES + "start: https://${TOKEN}:port/",
        PAGES + START + "locale: ${TOKEN}",
        PAGES + START + "mode: x${TOKEN}x",
        PAGES + START + "fetch: {proxy: '${TOKEN}'}",
        START + "pages: {a: {follow: '${TOKEN}['}}",
        START + "pages: {a: {parser: '${TOKEN}:f'}}",
    ],
)
@pytest.mark.parametrize("value", [SECRET, "s3cr3t" * 30])
def test_errors_never_show_a_value(load, monkeypatch, text, value):
    monkeypatch.setenv("TOKEN", value)
    with pytest.raises(thresher.SourceError) as caught:
        load(text)
    assert "s3cr3t" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("fetch: {rate: '${UNSET}'}", "${UNSET} is not set"),
        ("fetch: {headers: {A: '${THRESHER_S3_SECRET_KEY}'}}", "thresher's own"),
        ("fetch: {headers: {A: '${TOKEN:-none}'}}", "Write ${TOKEN}"),
        ("fetch: {headers: {A: '${ TOKEN }'}}", "Write ${TOKEN}"),
        ("fetch: {headers: {A: ${TOKEN}}}", "in quotes"),
        ("name: ${TOKEN}", "is stored"),
    ],
)
def test_a_variable_that_cannot_be_used_is_one_error(refusal, text, cause):
    (message,) = refusal(START + PAGES + text).splitlines()
    assert message.startswith("shop.yaml:3: ")
    assert cause in message


@pytest.mark.parametrize("rule", ["value: '${TOKEN}'", "css: p, map: {a: ['${TOKEN}']}"])
def test_a_variable_cannot_become_data(refusal, rule):
    assert "is stored" in refusal(f"{START}pages: {{a: {{record: {{fields: {{x: {{{rule}}}}}}}}}}}")


def test_settings_take_their_value_at_once(load, monkeypatch):
    monkeypatch.setenv("HOST", "shop.example:81")
    monkeypatch.setenv("N", "4")
    fields = "{name: 'h${N}', x: {value: '$${N}'}}"
    source = load(
        "start: http://${HOST}/\ndepth: ${N}\npages: {a: {record: {fields: " + fields + "}}}"
    )
    assert (source.starts[0].request.url, source.spec.depth) == ("http://shop.example:81/", 4)
    assert thresher.parse(source, "<h4>a").records == [{"name": "a", "x": "${N}"}]


def test_only_sending_needs_a_requests_variables(load, refusal, monkeypatch):
    text = START + PAGES + "fetch: {headers: {A: '${UNSET}'}}"
    with pytest.raises(thresher.SourceError, match=r"shop\.yaml:3: .* is not set"):
        load(text).require_secrets()
    monkeypatch.setenv("UNSET", "a\r\nB: c")
    assert "line break" in refusal(text, require_secrets=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_environment_wins_then_the_nearest_dotenv(load, tmp_path, encoding):
    (tmp_path / "in").mkdir()
    (tmp_path / ".env").write_text("V_A=far\nV_B=far\n")
    (tmp_path / "in/.env").write_bytes("export V_B='n $é#'\r\nTOKEN=near\r\n".encode(encoding))
    (tmp_path / "in/a.yaml").write_text(PAGES + "start: https://a.example/${V_A}${V_B}${TOKEN}")
    secrets = thresher.load("in/a.yaml").secrets
    assert secrets.expand("${V_A}|${V_B}|${TOKEN}") == f"far|n $é#|{SECRET}"
