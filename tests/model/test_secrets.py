import html
import json
from urllib.parse import quote, quote_plus

import pytest

from thresher.model.secrets import Secrets, escape_for_json, escape_for_url

VALUE = 'a b/c&"é"+1'
SECRETS = Secrets({"KEY": VALUE, "LONGER": VALUE + "2345", "PAGE": "2"})


@pytest.mark.parametrize(
    "spell",
    [str, quote, quote_plus, escape_for_url, html.escape, lambda text: json.dumps(text)[1:-1]],
)
def test_every_spelling_is_masked(spell):
    text = f"<{spell(VALUE)}> <{spell(VALUE + '2345')}> page 2"
    assert SECRETS.mask(text) == "<${KEY}> <${LONGER}> page 2"
    assert SECRETS.mask_bytes(text.encode()) == SECRETS.mask(text).encode()


@pytest.mark.parametrize(
    "spelling",
    [
        r"a b\/c\u0026\"\u00E9\"\u002b1",
        "a b&#x2F;c&#38;&quot;&eacute;&#034;&plus;1",
        escape_for_url(escape_for_url(VALUE)),
        escape_for_url(VALUE).lower(),
    ],
)
def test_each_character_may_be_escaped_in_its_own_way(spelling):
    assert SECRETS.mask(f"<{spelling}>") == "<${KEY}>"
    for encoding in ("utf-8", "utf-16-le", "utf-16-be"):
        masked = SECRETS.mask_bytes(f"\ufeff<{spelling}>".encode(encoding))
        assert masked.decode(encoding) == "\ufeff<${KEY}>"


def test_a_short_value_is_masked_only_as_a_whole_parameter():
    text = "k3y9 /?key=k3y9&other=k3y90"
    assert Secrets({"KEY": "k3y9"}).mask(text) == "k3y9 /?key=${KEY}&other=k3y90"


def test_only_the_sources_own_names_expand(monkeypatch):
    monkeypatch.setenv("OTHER", "private")
    assert SECRETS.expand("/$%7BPAGE%7D?${OTHER}&$PAGE") == "/2?${OTHER}&$PAGE"
    assert Secrets({"A": "${B}", "B": "b"}).expand("${A}") == "${B}"


def test_a_value_cannot_break_out_of_its_place():
    assert json.loads(SECRETS.expand('["${KEY}"]', escape_for_json)) == [VALUE]
    assert not set(SECRETS.expand("${KEY}", escape_for_url)) & set("/& ")


def test_repr_shows_names_alone():
    assert repr(SECRETS) == "Secrets(KEY, LONGER, PAGE)"
