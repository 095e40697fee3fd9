"""Sixteen-byte ids that any process can make without asking the database."""

import os
from hashlib import blake2b


def digest(*parts: str | bytes) -> bytes:
    """The same parts give the same id, in every process and release."""
    hashed = blake2b(digest_size=16)
    for part in parts:
        data = part.encode("utf-8", "surrogatepass") if isinstance(part, str) else part
        hashed.update(len(data).to_bytes(8, "big") + data)
    return hashed.digest()


def timed_id(seconds: float) -> bytes:
    """A UUID version 7. Ids of one moment sit together in an index."""
    made = bytearray(int(seconds * 1000).to_bytes(6, "big") + os.urandom(10))
    made[6] = made[6] & 0x0F | 0x70
    made[8] = made[8] & 0x3F | 0x80
    return bytes(made)
