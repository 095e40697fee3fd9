"""Has Chromium on Linux trust the authorities that the environment adds.

It reads them from an NSS store in its home folder. Its switch for a list of keys is no substitute:
that accepts any chain which merely includes such a key, for any host.

Run as a script, this writes the store. NSS keeps global state, so it gets a process of its own.
"""

import asyncio
import ctypes
import os
import sys
import tempfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from subprocess import DEVNULL, PIPE

_STORE = ".pki/nssdb"


async def home_with_store(cache: Path, certificates: tuple[bytes, ...]) -> Path | None:
    """Return a home folder whose store trusts these, or None if none is needed or possible."""
    if sys.platform != "linux" or not certificates:
        return None
    listed = " ".join(der.hex() for der in certificates).encode()
    with suppress(OSError):
        folder = cache / f"authorities-{sha256(listed).hexdigest()[:32]}"
        if not (folder / _STORE).exists():
            (folder / _STORE).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            command = (sys.executable, "-I", __file__, folder / _STORE)
            writer = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stderr=DEVNULL)
            await writer.communicate(listed)
        return folder if (folder / _STORE).exists() else None
    return None


def _write_store(listed: str, store: str) -> None:
    nss, smime = ctypes.CDLL("libnss3.so"), ctypes.CDLL("libsmime3.so")  # Chromium needs them too
    pointer = ctypes.c_void_p
    nss.PK11_GetInternalKeySlot.restype = smime.CERT_DecodeCertFromPackage.restype = pointer
    if nss.NSS_InitReadWrite(os.fsencode(f"sql:{store}")):
        raise OSError("NSS cannot make a store")
    slot, trust = pointer(nss.PK11_GetInternalKeySlot()), (ctypes.c_uint * 3)()
    nss.PK11_InitPin(slot, None, b"")
    nss.CERT_DecodeTrustString(trust, b"C,,")
    for number, der in enumerate(map(bytes.fromhex, listed.split())):
        if certificate := pointer(smime.CERT_DecodeCertFromPackage(der, len(der))):
            nss.PK11_ImportCert(slot, certificate, ctypes.c_ulong(0), b"%d" % number, 0)
            nss.CERT_ChangeCertTrust(None, certificate, trust)


if __name__ == "__main__":
    # It is never seen half written, and of two workers the first wins.
    with tempfile.TemporaryDirectory(dir=Path(sys.argv[1]).parent) as draft:
        _write_store(sys.stdin.read(), draft)
        Path(draft).rename(sys.argv[1])
