from zlib import crc32

import pytest

from thresher.model.sketch import NearDuplicates, sketch

from support.cases import load_cases


def words(start, count):
    return " ".join(f"w{number}" for number in range(start, start + count))


def chinese(start, count):
    return "".join(chr(0x4E00 + number) for number in range(start, start + count))


def test_a_sketch_is_the_same_in_every_process():
    assert (len(made := sketch(words(0, 100))), crc32(made.encode())) == (360, 3740829895)


@pytest.mark.parametrize("text", ["", "Page not found", "again " * 500])
def test_a_short_text_repeats_nothing(text):
    seen = NearDuplicates()
    assert sketch(text) == ""
    assert [seen.add(id, "") for id in "ab"] == [None, None]


@pytest.mark.parametrize("text", [words, chinese])
@pytest.mark.parametrize(
    ("start", "count", "repeats"), [(0, 130, "a"), (10, 100, "a"), (60, 100, None)]
)
def test_most_of_a_text_must_be_shared(text, start, count, repeats):
    seen = NearDuplicates()
    seen.add("a", sketch(text(0, 100)))
    assert seen.add("b", sketch(text(start, count).upper())) == repeats


def test_the_earliest_is_named_and_nothing_repeats_itself():
    seen, same = NearDuplicates(), sketch(words(0, 100))
    assert [seen.add(id, same) for id in "abcdefghijklab"] == [None, *"a" * 11, None, "a"]


def test_public_articles():
    texts = [case["expected"]["articleBody"] for case in load_cases("articles")]
    seen = NearDuplicates()
    assert not any(seen.add(str(n), sketch(text)) for n, text in enumerate(texts))
    found = 0
    for n, text in enumerate(texts):
        edited = (
            f"{words(100 * n, 15)}\n{text.replace(' said ', ' says ')}\n{words(100 * n + 20, 50)}"
        )
        found += seen.add(f"copy {n}", sketch(edited)) == str(n)
    print(f"{found} of {len(texts)}")
    assert found >= 0.97 * len(texts)
