"""Bytes that cost little to make, and far more than the cap on memory to believe."""

import gzip
import io
import struct
import zipfile
import zlib
from functools import cache

import brotli
import openpyxl

from support.pdfs import pdf_of_streams

BOMB_BYTES = 4_000_000_000
_BLOCK = b" " * 4_000_000
_BLOCKS = BOMB_BYTES // len(_BLOCK)


@cache
def deflate_bomb(bits=15, start=b""):
    """A flushed block can be repeated. The stream has no end, as nobody should get that far."""
    packer = zlib.compressobj(wbits=bits)
    first, block = (
        packer.compress(block) + packer.flush(zlib.Z_FULL_FLUSH) for block in (start, _BLOCK)
    )
    return first + block * _BLOCKS


def gzip_bomb(start=b""):
    return deflate_bomb(31, start)


@cache
def brotli_bomb():
    packer = brotli.Compressor(quality=4)
    *first, block = (packer.process(_BLOCK) + packer.flush() for _ in range(3))
    return b"".join(first) + block * _BLOCKS + packer.finish()


def zstd_bomb(window_log=17):
    def run_of_spaces(is_last):
        return (is_last | 1 << 1 | 2**17 << 3).to_bytes(3, "little") + b" "

    head = b"\x28\xb5\x2f\xfd\0" + bytes([window_log - 10 << 3])
    return head + run_of_spaces(False) * (BOMB_BYTES // 2**17) + run_of_spaces(True)


def gzipped(body, times):
    for _ in range(times):
        body = gzip.compress(body, 1)
    return body


def laughs(root):
    """A DOCTYPE in which &e9; stands for ten thousand million letters."""
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 10))
    return f'<?xml version="1.0"?><!DOCTYPE {root} [<!ENTITY e0 "hahahahaha">{entities}]>'


def external(root, url):
    """A DOCTYPE that names the URL in each of the three ways. &e9; is its content."""
    entities = f'<!ENTITY e9 SYSTEM "{url}"><!ENTITY % more SYSTEM "{url}">%more;'
    return f'<?xml version="1.0"?><!DOCTYPE {root} SYSTEM "{url}" [{entities}]>'


def workbook(rows="", prologue="", padding=0):
    """Its sheet has a header and then these rows, in XML."""
    plain, result = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(plain)
    head = '<row r="1"><c r="A1" t="inlineStr"><is><t>sku</t></is></c></row>'
    namespace = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    sheet = f'{prologue}<worksheet xmlns="{namespace}"><sheetData>{head}{rows}</sheetData>'
    with (
        zipfile.ZipFile(plain) as old,
        zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            is_sheet = name.endswith("sheet1.xml")
            own = f"{sheet}{' ' * padding}</worksheet>" if is_sheet else old.read(name)
            new.writestr(name, own)
    return result.getvalue()


def zipped(files):
    result = io.BytesIO()
    with zipfile.ZipFile(result, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return result.getvalue()


def understated(archive):
    """The zip says that each of its members inflates to at most 10,000 bytes."""
    archive = bytearray(archive)
    at = zipfile.ZipFile(io.BytesIO(archive)).start_dir
    while (at := archive.find(b"PK\x01\x02", at) + 24) > 23:
        struct.pack_into("<I", archive, at, min(struct.unpack_from("<I", archive, at)[0], 10_000))
    return bytes(archive)


def pdf_bomb():
    return pdf_of_streams(deflate_bomb(), pack=bytes)


def png(width, height, *chunks):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    head = (b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    parts = (head, *chunks, (b"IDAT", deflate_bomb()), (b"IEND", b""))
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts)
