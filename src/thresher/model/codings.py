"""Undo a Content-Encoding, never inflating past a cap."""

import zlib
from typing import Any

import brotli
from isal import isal_zlib

ACCEPTED = "gzip, deflate, br"
_GZIP_MAGIC = b"\x1f\x8b"
_DAMAGED: tuple[Any, ...] = (zlib.error, isal_zlib.error, brotli.error)


class TooLarge(Exception):
    """The body passes its cap."""


class BadCoding(Exception):
    """The body is cut short, damaged, or in a coding that was not asked for."""


def decode(wire: bytes, content_encoding: str | None, cap: int) -> bytes:
    body = wire
    for coding in reversed((content_encoding or "").lower().replace(",", " ").split()):
        try:
            body = _undo(coding, body, cap) if body else body
        except _DAMAGED as error:
            raise BadCoding(f"the body is not valid {coding}") from error
    if len(body) > cap:
        raise TooLarge
    return body


def _undo(coding: str, data: bytes, cap: int) -> bytes:
    if coding in ("gzip", "x-gzip"):
        return gunzip(data, cap)
    if coding == "deflate":
        wrapped = data[0] & 0x0F == 8 and int.from_bytes(data[:2], "big") % 31 == 0
        inflater = zlib.decompressobj(15 if wrapped else -15)
        return _whole(inflater.decompress(data, cap + 1), inflater.eof, cap)
    if coding == "br":
        unpacker = brotli.Decompressor()
        body = unpacker.process(data, output_buffer_limit=cap + 1)
        return _whole(body, unpacker.is_finished(), cap)
    if coding in ("zstd", "compress"):
        raise BadCoding(f"the body is in {coding}; remove it from the Accept-Encoding header")
    # Sites write all sorts here ("utf-8", "none"), and browsers ignore it.
    return data


def gunzip(data: bytes, cap: int) -> bytes:
    members: list[bytes] = []
    while not members or data.startswith(_GZIP_MAGIC):
        inflater = isal_zlib.decompressobj(31)
        members.append(_whole(inflater.decompress(data, cap + 1), inflater.eof, cap))
        cap -= len(members[-1])
        data = inflater.unused_data
        if len(members) > 10_000:
            raise TooLarge
    return b"".join(members)


def _whole(body: bytes, finished: bool, cap: int) -> bytes:
    if len(body) > cap:
        raise TooLarge
    if not finished:
        raise BadCoding("the compressed body is cut short")
    return body
