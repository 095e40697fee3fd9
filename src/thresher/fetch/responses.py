"""What every client does with a response: read it within a cap, and make it safe to archive."""

import asyncio
import re
import traceback
from collections.abc import AsyncIterable
from contextlib import AbstractAsyncContextManager, nullcontext
from urllib.parse import quote_from_bytes

from thresher.model import compression, urls
from thresher.model.capture import REDIRECTS, THROTTLING, UNFRAMED
from thresher.model.request import Pairs
from thresher.model.secrets import MASKED, SPELLED, Secrets, disarm
from thresher.source.credential_names import CREDENTIAL_RESPONSE_HEADERS

_UNARCHIVED_HEADERS = CREDENTIAL_RESPONSE_HEADERS | {"transfer-encoding", "content-length"}
_FRAMING = ("content-length", "transfer-encoding", "content-encoding")
_REFUSAL_SECONDS = 0.25
_BLOCK_BYTES = 500_000
_MAX_BYTES_HELD = 200_000_000
_NEVER_WAITING = 4
_PAUSE_SECONDS = 0.05

# For each large body that this process is reading, oldest first: its bytes so far.
_large_bodies: dict[object, int] = {}


async def read_body(
    chunks: AsyncIterable[bytes | memoryview],
    coding: str | None,
    cap: int,
    cut_at: int | None = None,
) -> tuple[bytes, bytes]:
    """Read a body, and return it as it came and decoded. Raises TooLarge or BadCoding."""
    # In blocks, since many large buffers that grow in turn leave the heap full of holes.
    blocks, size, reader = [bytearray()], 0, object()
    try:
        async for chunk in chunks:
            blocks[-1] += chunk
            size += len(chunk)
            if size > cap:
                raise compression.TooLarge
            if cut_at and size >= cut_at and not coding:
                break
            if len(blocks[-1]) > _BLOCK_BYTES:
                blocks.append(bytearray())
                _large_bodies[reader] = size
                while _must_wait(reader):
                    await asyncio.sleep(_PAUSE_SECONDS)
        return _with_decoded(b"".join(blocks), coding, cap)
    except (compression.TooLarge, compression.BadCoding) as error:
        traceback.clear_frames(error.__traceback__)  # they hold all that was inflated
        raise
    finally:
        _large_bodies.pop(reader, None)
        blocks.clear()  # an error's traceback would keep them


def _with_decoded(wire: bytes, coding: str | None, cap: int) -> tuple[bytes, bytes]:
    """Return both forms. It has a frame of its own so that an error can release the bytes."""
    return wire, compression.decompress(wire, coding, cap)


def _must_wait(reader: object) -> bool:
    """Return True if a reader must pause, because the bodies being read take too much memory.

    Hundreds of hosts may each send a body without end. The first few go on, so that some end.
    """
    sizes = _large_bodies.copy()
    return sum(sizes.values()) > _MAX_BYTES_HELD and reader not in list(sizes)[:_NEVER_WAITING]


def body_timeout(status: int) -> AbstractAsyncContextManager[object]:
    """Return the time limit for a response's body, which it has only if the host is throttling.

    The host is not deferred until its response is read.
    """
    return asyncio.timeout(_REFUSAL_SECONDS) if status in THROTTLING else nullcontext()


def mark_unframed(headers: Pairs) -> Pairs:
    """Add a header if a body came with no length, since the archive gives every body one."""
    if any(name.lower() in _FRAMING and value != "identity" for name, value in headers):
        return headers
    return (*headers, (UNFRAMED, "it ended with its connection"))


def mark_spelled(headers: Pairs, body: bytes, secrets: Secrets) -> Pairs:
    """Keep a `${NAME}` that a site has written from passing for a secret that was masked.

    Both look alike in the archive, and only the latter may expand in a link.
    """
    if not secrets:
        return headers
    headers = tuple(
        (name, disarm(value, secrets.spelled_in(value.encode())) if "$" in value else value)
        for name, value in headers
    )
    names = secrets.spelled_in(body)
    return (*headers, (SPELLED, " ".join(names))) if names else headers


def sanitize_for_archive(
    headers: Pairs, wire: bytes, body: bytes, secrets: Secrets
) -> tuple[Pairs, bytes, bytes]:
    """Mask secrets and drop credential headers. Return the headers and both bodies."""
    left_out = _UNARCHIVED_HEADERS
    if secrets:
        headers = tuple((name, secrets.mask(value)) for name, value in headers)
        if (masked := secrets.mask_bytes(body)) != body:
            wire = body = masked
            left_out |= {"content-encoding"}
            headers += ((MASKED, " ".join(secrets.ordinary)),) if secrets.ordinary else ()
    kept = [pair for pair in headers if pair[0].lower() not in left_out]
    return (*kept, ("Content-Length", str(len(wire)))), wire, body


def decode_header(name: bytes, value: bytes) -> tuple[str, str]:
    """Decode a header's name and value, whatever bytes they hold, into one line of text."""
    if name.isascii() and value.isascii():
        key, text = name.decode(), value.decode()
        if key.isprintable() and text.isprintable():
            return key, text
    if not value.isascii() and name.lower() == b"location":
        # As browsers do: the site gets its own bytes back, whatever their encoding.
        return _decode(name), _decode(quote_from_bytes(value, safe=bytes(range(128))).encode())
    return _decode(name), _decode(value)


def _decode(raw: bytes) -> str:
    try:
        text = raw.decode()
    except UnicodeDecodeError:
        text = raw.decode("latin-1")
    return text if text.isprintable() else single_line(text)


def single_line(text: str) -> str:
    """Replace with spaces the characters that would end a header in the archive."""
    return re.sub(r"[\0\r\n]", " ", text)


def redirect_url(url: str, status: int, location: str | None) -> str | None:
    """Return the web URL that a response redirects to, without credentials or a fragment."""
    target = status in REDIRECTS and location and urls.resolver(url)(location)
    if not target or not urls.is_web(target):
        return None
    return urls.without_credentials(urls.without_fragment(target))
