import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

import thresher
from thresher.source.bases import inherited_tables
from thresher.source.load import load_known, load_stored
from thresher.source.schema import json_schema

BASE = """\
name: platform
start: {url: "https://a.example/", page: listing, query: {n: 100}}
deny: /cart
schedule: {every: 6h, timezone: Europe/Berlin}
fetch: {rate: 2/s, headers: {Accept: text/html}}
pages:
  product:
    match: /p/
    record:
      table: products
      key: sku
      fields:
        sku: .sku
        price: {css: .p, type: decimal, min: 0}
        image: {css: img, attr: src, type: url}
        stock: {json: stock, type: integer}
        brand: {css: script, json: brand}
  listing:
    follow: [a.product, a.next]
    paginate: {param: page, total: count}
"""
FIELDS = ("pages", "product", "record", "fields")
LISTING = ("pages", "listing")
SCHEMA = Draft202012Validator(json_schema())
KEY = "sk_live_4eC39HqLyjWDarjtT1zdp7dc"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture(autouse=True)
def base(load):
    write({"base.yaml": BASE})


def nested(at, text):
    return "".join(f"{{{key}: " for key in at[1:]).join([f"{at[0]}: ", text]) + "}" * (len(at) - 1)


def assert_is_stored_whole(source):
    stored = load_stored(source.name, *source.stored_copy)
    assert (stored.revision, stored.inputs) == (source.revision, source.inputs)


@pytest.mark.parametrize(
    ("at", "own", "merged"),
    [
        ((*FIELDS, "price"), ".price", "{css: .price, type: decimal, min: 0}"),
        ((*FIELDS, "price"), "{xpath: //b}", "{xpath: //b, type: decimal, min: 0}"),
        ((*FIELDS, "price"), "{json: cost}", "{json: cost, type: decimal, min: 0}"),
        ((*FIELDS, "price"), "{first: [b, i]}", "{first: [b, i], type: decimal, min: 0}"),
        ((*FIELDS, "price"), "{min: null, max: 9}", "{css: .p, type: decimal, max: 9}"),
        ((*FIELDS, "sku"), "{type: integer}", "{css: .sku, type: integer}"),
        ((*FIELDS, "image"), "img.main", "{css: img.main, attr: src, type: url}"),
        ((*FIELDS, "image"), "'a::attr(href)'", "{css: 'a::attr(href)', type: url}"),
        ((*FIELDS, "image"), "{xpath: //a/@href}", "{xpath: //a/@href, type: url}"),
        ((*FIELDS, "image"), "{meta: 'og:image'}", "{meta: 'og:image', type: url}"),
        ((*FIELDS, "stock"), ".stock", "{css: .stock, type: integer}"),
        ((*FIELDS, "brand"), "{xpath: //script}", "{xpath: //script, json: brand}"),
        ((*FIELDS, "brand"), "{json: maker}", "{css: script, json: maker}"),
        ((*FIELDS, "brand"), "{value: Acme}", "{value: Acme}"),
        (
            (*FIELDS, "brand"),
            "{map: {none: null}}",
            "{css: script, json: brand, map: {none: null}}",
        ),
        ((*FIELDS, "brand"), "null", None),
        ((*LISTING, "follow"), "[a.item]", "[a.item]"),
        ((*LISTING, "follow"), "[a.top, ..., a.end]", "[a.top, a.product, a.next, a.end]"),
        ((*LISTING, "paginate"), "{next: a.more}", "{next: a.more, total: count}"),
        (("deny",), "/login", "[/cart, /login]"),
        (("deny",), "[/login, '...']", "[/login, /cart]"),
        (("deny",), "[]", "[]"),
        ((*FIELDS, "sku"), "{nulls: ['...']}", "{css: .sku, nulls: ['...']}"),
        (("drop_params",), "[..., sid]", "[sid]"),
        (("schedule",), "'@daily'", "{cron: '@daily', timezone: Europe/Berlin}"),
        (("fetch", "headers"), "{accept: '*/*'}", "{accept: '*/*'}"),
        (
            ("start",),
            "'https://b.example/'",
            "{url: 'https://b.example/', page: listing, query: {n: 100}}",
        ),
        (
            ("start",),
            "['https://b.example/']",
            "[{url: 'https://b.example/', page: listing, query: {n: 100}}]",
        ),
    ],
)
def test_a_file_means_what_the_whole_source_would(load, at, own, merged):
    yaml = YAML(typ="safe")
    whole = holder = yaml.load(BASE)
    del whole["name"]
    for key in at[:-1]:
        holder = holder[key]
    if merged is None:
        del holder[at[-1]]
    else:
        holder[at[-1]] = yaml.load(merged)
    expected = load(json.dumps(whole))

    source = load(text := f"extends: base.yaml\n{nested(at, own)}")
    assert source.spec.model_copy(update={"extends": None}) == expected.spec
    assert source.extractor_versions == expected.extractor_versions
    assert not source.warnings
    assert_is_stored_whole(source)
    SCHEMA.validate(yaml.load(text))


def test_the_schema_still_finds_a_wrong_key_in_a_file_that_extends():
    assert not SCHEMA.is_valid({"extends": "base.yaml", "pages": {"a": {"folow": "a"}}})


def test_a_new_kind_goes_first_unless_it_fits_every_url(load):
    source = load(
        "extends: base.yaml\npages: {rest: {follow: a}, listing: {match: /c/}, sale: {match: /p/s}}"
    )
    assert list(source.spec.pages) == ["sale", "product", "listing", "rest"]


def test_one_link_in_place_of_several_is_warned_of(load):
    [warning] = load("extends: base.yaml\npages:\n  listing: {follow: a.item}").warnings
    assert str(warning).startswith("shop.yaml:3: this replaces all of the base's `follow`")


def test_records_are_merged_by_their_table(load, refusal):
    one = "{table: a, key: x, fields: {x: {css: b, type: integer}}}"
    records = f"[{one}, {{table: b, key: y, fields: {{y: i}}}}]"
    write({"base.yaml": f"start: https://a.example/\npages: {{p: {{record: {records}}}}}"})
    text = "extends: base.yaml\npages:\n  p:\n    record: "

    [first, _] = load(text + "{table: a, fields: {x: u}}").records
    assert (first.fields["x"].css, first.fields["x"].type) == ("u", "integer")
    changed = load(text + "[{table: c, key: z, fields: {z: u}}, {table: a, fields: null}]")
    assert list(changed.tables) == ["b", "c"]
    assert refusal(text + "{fields: {x: u}}") == (
        "shop.yaml:4: the base has several records here. Name one with `table`: a, b."
    )


LINES, NOTES = "each: li, key: n, fields: {n: {css: b, type: integer}}", "each: p, fields: {t: i}"


@pytest.mark.parametrize(
    "children",
    [
        f"{{lines: {{{LINES}}}, notes: {{{NOTES}}}}}",
        f"[{{table: lines, {LINES}}}, {{table: notes, {NOTES}}}]",
    ],
    ids=["by table", "listed"],
)
@pytest.mark.parametrize(
    "own",
    [
        "{lines: {fields: {n: u}}, notes: null}",
        "[{table: lines, fields: {n: u}}, {table: notes, fields: null}]",
    ],
    ids=["by table", "listed"],
)
def test_children_are_merged_however_they_are_written(load, children, own):
    record = f"{{key: id, fields: {{id: h1}}, transform: 'code:tidy', children: {children}}}"
    write(
        {
            "common/base.yaml": f"start: https://a.example/\npages: {{p: {{record: {record}}}}}",
            "common/code.py": "def tidy(row):\n    return row | {'id': row['id'].upper()}",
        }
    )
    source = load(f"extends: common/base.yaml\npages: {{p: {{record: {{children: {own}}}}}}}")
    tables = thresher.parse(source, b"<h1>a</h1><li><b>1</b><u>2</u></li><p><i>x</i>").tables
    assert (list(source.tables), tables["shop"]) == (["shop", "lines"], [{"id": "A"}])
    assert [row["n"] for row in tables["lines"]] == [2]
    assert "lines" in inherited_tables(source.bases)
    assert_is_stored_whole(source)


def test_in_a_chain_the_nearest_file_wins_and_no_name_is_inherited(load):
    write(
        {"eu/de.yaml": "extends: ../base.yaml\nname: de\nlocale: de\ndepth: 3\nfetch: {retries: 7}"}
    )
    source = load("extends: eu/de.yaml\ndepth: 4")
    spec = source.spec
    assert (source.name, spec.locale, spec.depth) == ("shop", "de", 4)
    assert (spec.fetch.retries, spec.fetch.interval) == (7, 0.5)
    assert_is_stored_whole(source)


def test_errors_and_warnings_name_the_file_that_has_them(load, refusal):
    write({"base.yaml": BASE.replace("min: 0", "mni: 0").replace("2/s", "fast")})
    lines = refusal("extends: base.yaml\n" + nested((*FIELDS, "price"), "'p['") + "\nlocale: xx")
    places = [line.partition(": ")[0] for line in lines.splitlines()]
    assert places == ["base.yaml:5", "base.yaml:14", "shop.yaml:2", "shop.yaml:3"]

    write({"base.yaml": BASE.replace("      key: sku\n", "")})
    assert [(one.file, one.line) for one in load("extends: base.yaml").warnings] == [
        ("base.yaml", 9)
    ]


@pytest.mark.parametrize(
    ("files", "text", "error"),
    [
        (
            {},
            "\nextends: bsae.yaml",
            "shop.yaml:2: extends: cannot read bsae.yaml: No such file or directory. "
            'Did you mean "base.yaml"?',
        ),
        (
            {},
            "extends: shop.yaml",
            "shop.yaml:1: extends: this makes a circle: shop.yaml extends shop.yaml.",
        ),
        (
            {"a/a.yaml": "\n\nextends: ../shop.yaml"},
            "extends: a/a.yaml",
            "a/a.yaml:3: extends: this makes a circle: "
            "shop.yaml extends a/a.yaml extends shop.yaml.",
        ),
        ({"a.yaml": "- a"}, "extends: a.yaml", "shop.yaml:1: extends: a.yaml is no mapping."),
        ({"a.yaml": "a: b\n\tc: d"}, "extends: a.yaml", "a.yaml:2: not valid YAML"),
        (
            {f"{n}.yaml": f"extends: {n + 1}.yaml" for n in range(20)},
            "extends: 0.yaml",
            "9.yaml:1: extends: a chain has at most 10 bases.",
        ),
        ({}, "extends: [base.yaml, a.yaml]", "shop.yaml:1: extends: a file has one base."),
        ({}, "extends:", "shop.yaml:1: extends: expected the path of a file"),
        ({}, "extends: ${BASE}", "shop.yaml:1: extends: a base is a file, with no variable"),
        ({}, "extends: base.yaml\nfetch:\n  # rate: 1/s", "shop.yaml:2: `fetch` has no value."),
        (
            {},
            "extends: base.yaml\n" + nested((*FIELDS, "prize"), "null"),
            "shop.yaml:2: `prize` has no value.",
        ),
        (
            {"a.yaml": f"deny: [{'a,' * 400}]"},
            f"extends: a.yaml\ndeny: [{'...,' * 400}]",
            "shop.yaml:2: over 100,000 values",
        ),
    ],
    ids=range(12),
)
def test_a_wrong_file_is_refused_with_its_line(refusal, files, text, error):
    write(files)
    assert refusal(text).startswith(error)


def test_paths_and_variables_are_those_beside_the_file_that_names_them(load, monkeypatch):
    parser = "import words\ndef parse(page):\n    return {'x': words.WORD}"
    kind = "{match: /%s, parser: 'code:parse', record: {key: x, fields: {x: {}}}}"
    write(
        {
            "common/base.yaml": "inputs: {town: towns.csv}\nstart: https://${HOST}/a/{town}\n"
            f"locale: ${{LOCALE}}\npages: {{a: {kind % 'a'}}}",
            "common/towns.csv": "town\nBonn",
            "common/.env": "HOST=base.example\nLOCALE=de",
            "common/code.py": parser,
            "common/words.py": "WORD = 'base'",
            "own/own.yaml": f"extends: ../common/base.yaml\npages: {{b: {kind % 'b'}}}",
            "own/towns.csv": "town\nRome",
            "own/.env": "HOST=own.example",
            "own/code.py": parser,
            "own/words.py": "WORD = 'own'",
        }
    )
    source = thresher.load("own/own.yaml")
    assert [start.request.url for start in source.starts] == ["https://own.example/a/Bonn"]
    assert source.spec.locale == "de"

    for name in ("base.yaml", "towns.csv", "code.py", "words.py"):
        Path("common", name).unlink()
    without_base = load_known(Path("own/own.yaml"), source.files)
    monkeypatch.setenv("HOST", "own.example")
    monkeypatch.setenv("LOCALE", "de")
    for copy in (source, without_base, load_stored("own", *source.stored_copy)):
        assert copy.revision == source.revision
        words = [thresher.parse(copy, b"<p>a", page=page).records for page in "ab"]
        assert words == [[{"x": "base"}], [{"x": "own"}]]


def test_a_certificate_is_beside_the_base(load, authority):
    write({"tls/base.yaml": BASE.replace("rate: 2/s", "tls: {ca: ca.pem}")})
    authority.cert_pem.write_to_path("tls/ca.pem")
    source = load("extends: tls/base.yaml", require_secrets=True)
    assert source.certificates.authorities
    assert load_stored("shop", *source.stored_copy).certificates == source.certificates


@pytest.mark.parametrize(
    "own",
    ["", "start: {query: null}\nfetch: {headers: {Authorization: '${OWN}'}}\nlogin: null"],
    ids=["inherited", "overridden"],
)
def test_a_bases_credentials_are_not_stored(load, own):
    text = BASE.replace("n: 100", f"api_key: {KEY}").replace(
        "Accept: text/html", "Authorization: Basic aGk6eW8"
    )
    write({"base.yaml": text + "login: {url: 'https://a.example/in', fill: {pin: 90817263}}"})
    source = load(f"extends: base.yaml\n{own}")
    stored = json.dumps(source.stored_copy)
    assert [secret for secret in (KEY, "aGk6eW8", "90817263") if secret in stored] == []
    assert bool(own) or source.spec.fetch.headers["Authorization"] == "Basic aGk6eW8"

    Path("base.yaml").unlink()
    assert load_known(Path("shop.yaml"), source.files).stored_copy == source.stored_copy


def test_an_overridden_value_that_was_not_stored_is_never_sent(load):
    files = load("extends: base.yaml\nstart: {query: {n: 5}}").files
    Path("base.yaml").unlink()
    write({"shop.yaml": "extends: base.yaml"})
    with pytest.raises(thresher.SourceError, match="is not stored"):
        load_known(Path("shop.yaml"), files).require_secrets()
