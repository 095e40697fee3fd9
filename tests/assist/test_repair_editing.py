import codecs

import pytest

from thresher.assist.repair.editing import NotEditable, edited, edited_file
from thresher.assist.repair.proposal import Change


def change(at, given, drop=()):
    return Change("x", "field", at, given, list(drop), "", 0, 0)


CSS, MOVED = change(["a", 0], {"css": ".new"}), change(["a"], {"meta": "og:x"}, ["css", "attr"])


@pytest.mark.parametrize(
    ("before", "wanted", "after"),
    [
        ("a: .old  # why\nb: 1\n", CSS, "a: .new  # why\nb: 1\n"),
        ("a: p.older     # lined up\n", CSS, "a: .new        # lined up\n"),
        ("a: ['.old', b]\n", CSS, "a: [.new, b]\n"),
        ("a: >-\n  .old\n\nb: 1", CSS, "a: .new\n\nb: 1"),
        ("a: &x .old\n", CSS, "a: &x .new\n"),
        ("a: {type: url,  css: .old}\n", CSS, "a: {type: url,  css: .new}\n"),
        ("a: {type: url}\n", CSS, "a: {css: .new, type: url}\n"),
        ("a: .old\n", change(["a"], {"attr": "x"}), "a: {css: .old, attr: x}\n"),
        ("a: .old\n", change(["a"], {"css": "#a, b"}), 'a: "#a, b"\n'),
        ("a: {css: b, many: true, attr: c}\n", MOVED, "a: {meta: og:x, many: true}\n"),
        (
            "a:\n  css: b  # one\n  attr: c\n  # two\n  min: 0\n",
            MOVED,
            "a:\n  meta: og:x  # one\n  # two\n  min: 0\n",
        ),
        (
            "a:\n  first:\n    - b\n    - c\n  # kept\n  min: 0\n",
            change(["a"], {"css": "d", "regex": r"\d"}, ["first"]),
            "a:\n  css: d\n  regex: '\\d'\n  # kept\n  min: 0\n",
        ),
        ('{"a": {"css": "b", "attr": "c"}}', MOVED, '{"a": {"meta": "og:x"}}'),
    ],
)
def test_only_the_finder_changes(before, wanted, after):
    assert edited(before, [wanted]) == after


def test_what_an_anchor_shares_changes_only_if_every_use_does():
    text = "a: &x {css: .old}\nb: *x\n"
    both = [CSS, change(["b"], {"css": ".new"})]
    assert edited(text, both) == text.replace(".old", ".new")
    with pytest.raises(NotEditable):
        edited(text, [CSS])


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (b"", "utf-16-le"),
        (codecs.BOM_UTF32_LE, "utf-32-le"),
    ],
)
def test_the_encoding_and_each_lines_ending_are_kept(mark, encoding):
    text = "# prix 😀 é\na: .old\r\nb: 1\rc: 2\x1a"
    expected = mark + text.replace(".old", ".new").encode(encoding)
    assert edited_file(mark + text.encode(encoding), [CSS]) == expected
