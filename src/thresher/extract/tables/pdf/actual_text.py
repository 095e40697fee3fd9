"""Lay out a PDF's page with the text that it states for its glyphs, which pdfminer ignores.

A writer states it, as ActualText, where a font's own table would give other characters.
"""

from typing import Any

from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import LTChar
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.utils import decode_text

_CLUSTER = 4  # the most glyphs that are taken for one letter or syllable


class _Device(PDFPageAggregator):
    def __init__(self, resources: PDFResourceManager, number: int) -> None:
        super().__init__(resources, number)
        self._open_tags: list[tuple[object, int]] = []  # the text of each, and where it starts

    def begin_tag(self, tag: object, props: object = None) -> None:
        stated = props.get("ActualText") if isinstance(props, dict) else None
        self._open_tags.append((stated, len(self.cur_item)))

    def end_tag(self) -> None:
        stated, start = self._open_tags.pop() if self._open_tags else (None, 0)
        if not isinstance(stated, bytes):
            return
        glyphs = [item for item in self.cur_item._objs[start:] if isinstance(item, LTChar)]
        text = decode_text(stated)
        if len(glyphs) == len(text):
            for glyph, character in zip(glyphs, text, strict=True):
                glyph._text = character
        elif len(glyphs) <= _CLUSTER:
            for at, glyph in enumerate(glyphs):
                glyph._text = "" if at else text


def lay_out(page: Any) -> None:
    """Give a page of pdfplumber its layout, before it makes one of its own."""
    device = _Device(page.pdf.rsrcmgr, page.page_number)
    PDFPageInterpreter(page.pdf.rsrcmgr, device).process_page(page.page_obj)
    page._layout = device.get_result()
