"""Small PDFs, written by hand so that no reader is tested against its own writer."""

import zlib


def pdf(*page_texts, title=None):
    """One page for each text, which must fit Windows-1252. A page with "" has no text."""
    return pdf_of_streams(*map(_drawn, page_texts), title=title)


def pdf_of_streams(*streams, title=None, pack=zlib.compress):
    kids = b" ".join(b"%d 0 R" % (5 + 2 * n) for n in range(len(streams)))
    objects = [
        b"<< /Type /Catalog /Pages 2 0 R >>",
        b"<< /Type /Pages /Kids [%s] /Count %d >>" % (kids, len(streams)),
        b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        b"<< /Title <FEFF%s> >>" % title.encode("utf-16-be").hex().encode() if title else b"<< >>",
    ]
    for stream in map(pack, streams):
        objects += [
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents %d 0 R"
            b" /Resources << /Font << /F1 3 0 R >> >> >>" % (len(objects) + 2),
            b"<< /Length %d /Filter /FlateDecode >>\nstream\n%s\nendstream" % (len(stream), stream),
        ]
    body, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % (len(objects) + 1)
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    trailer = b"trailer\n<< /Size %d /Root 1 0 R /Info 4 0 R >>\n" % (len(objects) + 1)
    return body + table + trailer + b"startxref\n%d\n%%%%EOF\n" % len(body)


def _drawn(text):
    if not text:
        return b"72 72 400 600 re f"
    lines = (b"<%s> Tj T*" % line.encode("cp1252").hex().encode() for line in text.split("\n"))
    return b"BT /F1 12 Tf 14 TL 72 770 Td %s ET" % b" ".join(lines)


def table_page(*rows, lefts=(60, 140, 330), pitch=18, ruled=False, top=760):
    """A page's stream, with a line for each row. A text is a line of its own, and None is a gap."""
    stream = b""
    for number, row in enumerate(rows):
        y = top - number * pitch
        cells = [row] if isinstance(row, str) else row or []
        for x, text in zip(lefts, cells, strict=False):
            stream += b"BT /F1 10 Tf %d %d Td <%s> Tj ET " % (
                x,
                y,
                text.encode("cp1252").hex().encode(),
            )
        if ruled and isinstance(row, list):
            for left, right in zip(lefts, [*lefts[1:], 500], strict=True):
                stream += b"%d %d %d %d re S " % (left - 4, y - 5, right - left, pitch)
    return stream
