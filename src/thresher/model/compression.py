"""Decompress a response's body by its Content-Encoding, never inflating it past a cap."""

import zlib
from typing import Any

import brotli
from isal import isal_zlib

ACCEPTED = "gzip, deflate, br"
GZIP_MAGIC = b"\x1f\x8b"
_MAX_LAYERS = 5  # each may take as long to undo as a whole page
_MAX_MEMBERS = 10_000
_CHUNK = 256 * 1024
_DAMAGED: tuple[Any, ...] = (zlib.error, isal_zlib.error, brotli.error)


class TooLarge(Exception):
    """The body is larger than its cap."""


class BadCoding(Exception):
    """The body is cut short, damaged, or in a coding that was not asked for."""


def decompress(wire: bytes, content_encoding: str | None, cap: int) -> bytes:
    """Undo each coding that the header lists. Raise TooLarge past `cap` bytes, or BadCoding."""
    body, layers = wire, (content_encoding or "").lower().replace(",", " ").split()
    if len(layers) > _MAX_LAYERS:
        raise BadCoding(f"the body is compressed more than {_MAX_LAYERS} times")
    for coding in reversed(layers):
        try:
            body = _decompress_layer(coding, body, cap) if body else body
        except _DAMAGED as error:
            raise BadCoding(f"the body is not valid {coding}") from error
    if len(body) > cap:
        raise TooLarge
    return body


def _decompress_layer(coding: str, data: bytes, cap: int) -> bytes:
    if coding in ("gzip", "x-gzip"):
        return gunzip(data, cap)
    if coding == "deflate":
        wrapped = data[0] & 0x0F == 8 and int.from_bytes(data[:2], "big") % 31 == 0
        inflater = zlib.decompressobj(15 if wrapped else -15)
        return _check_complete(inflater.decompress(data, cap + 1), inflater.eof, cap)
    if coding == "br":
        unpacker = brotli.Decompressor()
        body = unpacker.process(data, output_buffer_limit=cap + 1)
        return _check_complete(body, unpacker.is_finished(), cap)
    if coding in ("zstd", "compress"):
        raise BadCoding(f"the body is in {coding}; remove it from the Accept-Encoding header")
    # Sites write all sorts here ("utf-8", "none"), and browsers ignore it.
    return data


def gunzip(data: bytes, cap: int) -> bytes:
    """Inflate every member of a gzip stream. What follows the last is ignored, as browsers do."""
    pieces: list[bytes] = []
    view, at = memoryview(data), 0
    for _ in range(_MAX_MEMBERS):
        inflater = isal_zlib.decompressobj(31)
        while not inflater.eof:
            # In chunks, since an inflater copies all that follows its member.
            chunk = view[at : at + _CHUNK]
            try:
                pieces.append(inflater.decompress(chunk, cap + 1))
            except _DAMAGED as error:
                raise BadCoding("the body is not valid gzip") from error
            _check_complete(pieces[-1], inflater.eof or bool(chunk), cap)
            cap -= len(pieces[-1])
            at += len(chunk) - len(inflater.unused_data)
        if not data.startswith(GZIP_MAGIC, at):
            return b"".join(pieces)
    raise BadCoding(f"the body has more than {_MAX_MEMBERS:,} gzip members")


def _check_complete(body: bytes, finished: bool, cap: int) -> bytes:
    if len(body) > cap:
        raise TooLarge
    if not finished:
        raise BadCoding("the compressed body is cut short")
    return body
