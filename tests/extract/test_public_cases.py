"""Public test sets, through `thresher.parse`. With -s, each prints its figures."""

import gzip
import json
from base64 import b64decode
from collections import Counter
from decimal import Decimal
from html import escape

import thresher
from thresher.model.charsets import decode

from support.cases import CASES, load_cases


def test_prices_without_a_locale(source_of):
    source = source_of("record: {fields: {price: {css: p, type: decimal}}}")
    counts = Counter()
    for case in load_cases("prices"):
        amount = case["expected"]["amount"]
        expected = [] if amount is None else [{"price": Decimal(amount)}]
        page = thresher.parse(source, f"<p>{escape(case['text'] or '')}</p>")
        assert page.records or page.dead
        counts["right" if page.records == expected else "misread" if page.records else "dead"] += 1
    print("prices", dict(counts))
    assert counts["right"] >= 0.90 * counts.total()
    assert counts["misread"] < 0.01 * counts.total()


def test_links(source_of):
    source = source_of("follow: {json: link}")
    cases = [case for case in load_cases("urls") if case["input"].strip()]
    wrong = []
    for case in cases:
        # An http base would make "http:a" relative.
        base = case["base"] if (case["base"] or "").startswith("http") else None
        other = "http" if case["input"].strip().lower().startswith("https") else "https"
        body = json.dumps({"link": case["input"]})
        page = thresher.parse(source, body, url=base or f"{other}://base.example/")
        if page.links != ([case["expected"]["href"]] if "href" in case["expected"] else []):
            wrong.append((case["id"], case["input"], page.links))
    print("links", len(cases))
    assert wrong == []


def test_encodings(source_of):
    source = source_of("record: {fields: {text: {regex: 'PROBE(.*)END'}}}")
    probe, counts = b"\xa4\xb1\xe6\xf8", Counter()
    for case in load_cases("encodings"):
        body = b64decode(case["bytes_b64"]) + b"PROBE" + probe + b"END"
        page = thresher.parse(source, body, content_type="text/html")
        # The probe is not UTF-8, so a page that declares that gives a dead letter.
        read = [row["text"] for row in page.records] + [letter.value for letter in page.dead]
        assert read == [decode(probe, case["expected"]["encoding"])], case["id"]
        assert bool(page.dead) == ("\ufffd" in read[0]), case["id"]
        counts[case["decided_by"]] += 1
    print("encodings", dict(counts))


def test_json_ld(source_of):
    for case in load_cases("structured"):
        if case["syntax"] == "json-ld" and (name := case["expected"][0].get("@type")):
            body = (CASES / "structured" / case["file"]).read_bytes()
            body = gzip.decompress(body) if case["file"].endswith(".gz") else body
            source = source_of(f"record: {{fields: {{thing: {{jsonld: {name}}}}}}}")
            page = thresher.parse(source, body.decode())
            things = [json.loads(row["thing"]) for row in page.records]
            assert things == case["expected"][:1], (case["id"], page.dead)
