"""SQL over ClickHouse's HTTP interface, within a deadline."""

import base64
import os
import re
import socket
import threading
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlencode

from thresher.events.clickhouse.address import VARIABLE, Address
from thresher.model import jsontext, trust_store
from thresher.model.errors import Away

TIMEOUT = 20
_LONGEST_REPLY = 1 << 16
_REFUSAL = re.compile(r"Code: (\d+)[.,] (?:.*?DB::Exception: )?(.*?)(?:, e\.what\(\).*)?$", re.M)
_REMEDIES = {
    **dict.fromkeys(("192", "193", "194", "195", "516"), "Check its user and password."),
    **dict.fromkeys(("164", "291", "497"), "Let its user create, read and write the tables."),
}


class SinkAway(Away):
    """What comes before the first ": " of its message stays the same while its cause does."""


class Client:
    def __init__(self, address: Address, seconds: float) -> None:
        self.address = address
        self._deadline = time.monotonic() + seconds

    def version(self) -> str:
        """Some other server would say 200 to the rows too, and they would be lost."""
        said = self.ask("SELECT version()")
        if not re.fullmatch(r"\d+\.\d+[\w.-]*", said):
            raise self._stranger(200)
        return said

    def tell(self, sql: str, rows: bytes = b"") -> None:
        if self.ask(sql, rows):
            raise self._stranger(200)

    def ask(self, sql: str, rows: bytes = b"") -> str:
        try:
            status, said = self._post(sql, rows)
        except (OSError, HTTPException) as error:
            is_late = isinstance(error, TimeoutError) or time.monotonic() >= self._deadline
            cause = getattr(error, "strerror", None) or "no proper answer"
            raise SinkAway(
                f"cannot reach {self.address}: {'no answer in time' if is_late else cause}. "
                f"Check that it is up, and {VARIABLE}."
            ) from None
        if refusal := _REFUSAL.search(said):
            code, why = refusal[1], jsontext.storable(refusal[2])
            if self.address.password:
                why = why.replace(self.address.password, "…")
            remedy = _REMEDIES.get(code, "See its log.")
            raise SinkAway(f"{self.address} refuses, with code {code}: {why[:200]}. {remedy}")
        if status != 200:
            raise self._stranger(status)
        return said.strip()

    def _stranger(self, status: int) -> SinkAway:
        return SinkAway(
            f"cannot reach {self.address}: something else answers there, with HTTP {status}. "
            f"Check that {VARIABLE} names its HTTP port."
        )

    def _post(self, sql: str, rows: bytes) -> tuple[int, str]:
        address, seconds = self.address, min(self._deadline - time.monotonic(), TIMEOUT)
        if seconds <= 0:
            raise TimeoutError
        login = base64.b64encode(os.fsencode(f"{address.user}:{address.password}")).decode()
        headers = {"Authorization": f"Basic {login}", "User-Agent": "thresher"}
        path = "/?" + urlencode({"query": sql, "wait_end_of_query": 1})
        with closing(_connection(address, seconds)) as connection:
            connection.connect()
            # The socket's own timeout starts again with each byte.
            alarm = threading.Timer(seconds, _cut, [connection.sock])
            alarm.daemon = True
            alarm.start()
            try:
                connection.request("POST", path, rows, headers)
                with connection.getresponse() as reply:
                    return reply.status, reply.read(_LONGEST_REPLY).decode(errors="replace")
            finally:
                alarm.cancel()


def _connection(address: Address, seconds: float) -> HTTPConnection:
    if not address.is_secure:
        return HTTPConnection(address.host, address.port, timeout=seconds)
    context = trust_store.context()
    return HTTPSConnection(address.host, address.port, timeout=seconds, context=context)


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
