"""The kinds of answer that FastAPI lacks: a message, exact decimals, and a streamed table."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any, Literal, ParamSpec, TypeVar
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from thresher.model import jsontext
from thresher.model.table import Row
from thresher.publish import export
from thresher.publish.clean_table import CleanTable

P = ParamSpec("P")
T = TypeVar("T")
Format = Literal["csv", "jsonl", "json", "parquet", "xlsx"]

_MEDIA_TYPES = {
    "csv": "text/csv",
    "jsonl": "application/x-ndjson",
    "json": "application/json",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
DOWNLOADS: dict[int | str, dict[str, Any]] = {
    200: {"description": "The file", "content": {kind: {} for kind in _MEDIA_TYPES.values()}}
}
_CHUNK = 2**16


@dataclass(frozen=True)
class Done:
    """What a request changed, in words for the user."""

    message: str


def exact_decimals(route: Callable[[Any], Any]) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Register a route whose decimals are JSON numbers with all their digits, and not quoted.

    Write `@exact_decimals(api.get(...))`. The function still returns its dataclass to the pages.
    """

    def register(endpoint: Callable[P, T]) -> Callable[P, T]:
        @wraps(endpoint)
        def answer(*args: P.args, **kwargs: P.kwargs) -> Response:
            body = jsontext.encode(endpoint(*args, **kwargs))
            return Response(body, media_type="application/json")

        route(answer)
        return endpoint

    return register


class Download(StreamingResponse):
    """A table as a file, sent while it is written.

    The exporters write to a file, so a thread writes into a pipe, which also holds it back.
    A failure before the first bytes is an ordinary error. A later one breaks the connection, so
    that half a table never passes for the whole.
    """

    def __init__(self, table: CleanTable, format: Format, name: str, *, raw: bool = False) -> None:
        self._raw = raw
        reading, writing = os.pipe()
        self._pipe = os.fdopen(reading, "rb")
        self._written: Future[int] = Future()
        work = partial(self._write, table, format, writing)
        threading.Thread(target=work, name="download", daemon=True).start()
        try:
            first = self._read()
        except BaseException:
            self._pipe.close()
            raise
        file = quote(f"{name}.{format}", safe="")
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{file}"}
        super().__init__(self._chunks(first), 200, headers, _MEDIA_TYPES[format])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            self._pipe.close()  # which ends the writer, if the reader has gone

    def _write(self, table: CleanTable, format: Format, pipe: int) -> None:
        # A reading that is left half way holds a connection and its snapshot until it is closed.
        readings = ExitStack()

        def rows() -> Iterator[Row]:
            return readings.enter_context(closing(row for row in table.rows()))

        try:
            with os.fdopen(pipe, "wb", _CHUNK) as out, readings:
                count = export.write(table.shape, rows, out, format, raw=self._raw)
        except BaseException as error:
            self._written.set_exception(error)
        else:
            self._written.set_result(count)

    def _read(self) -> bytes:
        chunk = self._pipe.read(_CHUNK)
        if len(chunk) < _CHUNK:
            self._written.result()
        return chunk

    def _chunks(self, chunk: bytes) -> Iterator[bytes]:
        while chunk:
            yield chunk
            chunk = self._read()
