import html
import json
from urllib.parse import quote, quote_plus

import pytest

from thresher.model.secrets import Secrets, for_json, for_url

VALUE = 'a b/c&"é"+1'
SECRETS = Secrets({"KEY": VALUE, "LONGER": VALUE + "2345", "PAGE": "2"})


@pytest.mark.parametrize(
    "spell", [str, quote, quote_plus, for_url, html.escape, lambda text: json.dumps(text)[1:-1]]
)
def test_every_spelling_is_masked(spell):
    text = f"<{spell(VALUE)}> <{spell(VALUE + '2345')}> page 2"
    assert SECRETS.mask(text) == "<${KEY}> <${LONGER}> page 2"
    assert SECRETS.mask_bytes(text.encode()) == SECRETS.mask(text).encode()


def test_only_the_sources_own_names_expand(monkeypatch):
    monkeypatch.setenv("OTHER", "private")
    assert SECRETS.expand("/$%7BPAGE%7D?${OTHER}&$PAGE") == "/2?${OTHER}&$PAGE"
    assert Secrets({"A": "${B}", "B": "b"}).expand("${A}") == "${B}"


def test_a_value_cannot_break_out_of_its_place():
    assert json.loads(SECRETS.expand('["${KEY}"]', for_json)) == [VALUE]
    assert not set(SECRETS.expand("${KEY}", for_url)) & set("/& ")


def test_repr_shows_names_alone():
    assert repr(SECRETS) == "Secrets(KEY, LONGER, PAGE)"
