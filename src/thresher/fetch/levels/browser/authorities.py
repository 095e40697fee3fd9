"""Has Chromium on Linux trust the authorities in SSL_CERT_FILE, and verify all else as ever.

It reads them from an NSS store in its home folder. Its switch for a list of keys is no substitute:
that accepts any chain which merely includes such a key, for any host.

Run as a script, this writes the store. NSS keeps global state, so it gets a process of its own.
"""

import asyncio
import ctypes
import os
import re
import sys
import tempfile
from base64 import b64decode
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from subprocess import DEVNULL

_STORE = ".pki/nssdb"
_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----(.+?)-----END CERTIFICATE-----", re.DOTALL)


async def home(cache: Path) -> Path | None:
    """A home folder that holds the store, if one is needed and can be made."""
    if sys.platform != "linux" or not (file := os.environ.get("SSL_CERT_FILE")):
        return None
    with suppress(OSError):
        folder = cache / f"authorities-{sha256(Path(file).read_bytes()).hexdigest()[:32]}"
        if not (folder / _STORE).exists():
            (folder / _STORE).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            command = (sys.executable, "-I", __file__, file, folder / _STORE)
            writer = await asyncio.create_subprocess_exec(*command, stderr=DEVNULL)
            await writer.wait()
        return folder if (folder / _STORE).exists() else None
    return None


def _write_store(file: str, store: str) -> None:
    nss, smime = ctypes.CDLL("libnss3.so"), ctypes.CDLL("libsmime3.so")  # Chromium needs them too
    pointer = ctypes.c_void_p
    nss.PK11_GetInternalKeySlot.restype = smime.CERT_DecodeCertFromPackage.restype = pointer
    if nss.NSS_InitReadWrite(os.fsencode(f"sql:{store}")):
        raise OSError("NSS cannot make a store")
    slot, trust = pointer(nss.PK11_GetInternalKeySlot()), (ctypes.c_uint * 3)()
    nss.PK11_InitPin(slot, None, b"")
    nss.CERT_DecodeTrustString(trust, b"C,,")
    for number, text in enumerate(_PEM.findall(Path(file).read_bytes())):
        der = b64decode(text)
        if certificate := pointer(smime.CERT_DecodeCertFromPackage(der, len(der))):
            nss.PK11_ImportCert(slot, certificate, ctypes.c_ulong(0), b"%d" % number, 0)
            nss.CERT_ChangeCertTrust(None, certificate, trust)


if __name__ == "__main__":
    # It is never seen half written, and of two workers the first wins.
    with tempfile.TemporaryDirectory(dir=Path(sys.argv[2]).parent) as draft:
        _write_store(sys.argv[1], draft)
        Path(draft).rename(sys.argv[2])
