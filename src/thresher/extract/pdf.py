"""The text of a PDF, and a few facts about it. One that is damaged is refused, not read in part."""

import io
import logging
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import IO, Any

from thresher.extract.document import BadPage, Document
from thresher.extract.markup import collapse
from thresher.model.errors import Unreadable, UsageError, import_extra
from thresher.model.jsontext import storable

PDF_STREAM_BYTES = 20_000_000
PDF_INFLATED_BYTES = 100_000_000
PDF_OPERATORS = 5_000_000  # a small file can draw one large stream over and over

# pypdf only logs that it left text out.
_LOSS = re.compile(r"Impossible to decode|content is skipped|while decompressing|might be wrong")
_LIGATURES = dict(enumerate(["ff", "fi", "fl", "ffi", "ffl", "st", "st"], 0xFB00))
_PAINTS = {b"Do", b"INLINE IMAGE", b"f", b"F", b"f*", b"B", b"B*", b"b", b"b*"}
_LONGEST_STAMP = 200
_complaints: ContextVar[list[str]] = ContextVar("complaints")


class PartlyScanned(Unreadable):
    """`text` is that of the other pages."""

    text = ""


@dataclass
class _Page:
    text: str = ""
    is_painted: bool = False
    is_a_picture: bool = False  # one fills most of it
    is_grey: bool = False  # that picture has no colour, unlike most photographs


def is_pdf(document: Document) -> bool:
    start = document.response.body[:1024].lstrip(b"\xef\xbb\xbf\0 \t\r\n")
    return start.startswith(b"%PDF-") or document.media_type == "application/pdf"


def pdf_facts(file: IO[bytes]) -> dict[str, Any]:
    """`title`, `author` and `pages`. Raises BadPage."""
    with _pdf(file) as reader:
        about = reader.metadata
        named = {key: getattr(about, key, None) for key in ("title", "author")}
        facts = {
            key: storable(collapse(value.replace("\0", ""))) if isinstance(value, str) else ""
            for key, value in named.items()
        }
        return {key: value or None for key, value in facts.items()} | {"pages": len(reader.pages)}


@lru_cache(maxsize=1)  # a PDF is read once for each row that joins it
def pdf_text(body: bytes) -> str:
    operators = 0

    def see(page: Any, seen: _Page, operator: bytes, operands: Any, matrix: Any, _: Any) -> None:
        nonlocal operators
        operators += 1
        if operators > PDF_OPERATORS:
            raise _TooLarge(f"it draws more than {PDF_OPERATORS:,} things")
        seen.is_painted |= operator in _PAINTS
        if operator in (b"Do", b"INLINE IMAGE") and _fills(page, matrix):
            seen.is_a_picture = True
            seen.is_grey |= operator == b"Do" and _is_grey(page, operands)

    with _pdf(io.BytesIO(body)) as reader:
        pages: list[_Page] = []
        for page in reader.pages:
            content = page["/Contents"] if "/Contents" in page else []  # noqa: SIM401
            parts = content if isinstance(content, list) else [content]
            if any(part is None or part.get_object() is None for part in parts):
                raise ValueError("a page's content is missing")
            pages.append(seen := _Page())
            seen.text = page.extract_text(visitor_operand_before=partial(see, page, seen)).strip()
        stated = reader.root_object["/Pages"].get("/Count")
        if isinstance(stated, int) and len(pages) < stated:
            raise ValueError(f"only {len(pages)} of its {stated} pages are there")
    text = "\n\n".join(page.text for page in pages if page.text).translate(_LIGATURES)
    if not text:
        raise Unreadable("the PDF has no text: it may be a scan")
    if scans := _scans(pages):
        listed = ", ".join(map(str, scans[:10])) + ", …" * (len(scans) > 10)
        error = PartlyScanned(
            f"the PDF has no text on {len(scans)} of its {len(pages)} pages ({listed}): "
            "they may be scans. To keep the row without its text, leave out the field"
        )
        error.text = text
        raise error
    return text


def _scans(pages: list[_Page]) -> list[int]:
    """The numbers of the pages whose text is missing. Empty if they may be illustrations."""
    # A scanner or a registry stamps each page with the same few words, and its number.
    stamps = [re.sub(r"[\d\W]+", "", page.text[: 2 * _LONGEST_STAMP]) for page in pages]
    counts = Counter(stamp for page, stamp in zip(pages, stamps, strict=True) if page.is_a_picture)
    lacking: dict[int, _Page] = {}
    for number, (page, stamp) in enumerate(zip(pages, stamps, strict=True), 1):
        is_stamp = len(page.text) < _LONGEST_STAMP and (not stamp or counts[stamp] > 1)
        if (page.is_a_picture and is_stamp) or (page.is_painted and not page.text):
            lacking[number] = page
    used = sum(bool(page.text or page.is_painted) for page in pages)
    inside = [page for number, page in lacking.items() if number > 1]  # a cover may be a picture
    return list(lacking) if 3 * len(inside) > used or any(one.is_grey for one in inside) else []


def _fills(page: Any, matrix: list[float]) -> bool:
    """A picture is a unit square, which the matrix stretches."""
    area = abs(matrix[0] * matrix[3] - matrix[1] * matrix[2])
    return bool(area > 0.6 * abs(page.mediabox.width * page.mediabox.height))


def _is_grey(page: Any, operands: Any) -> bool:
    with suppress(LookupError, TypeError):  # it is named within a form
        picture = page["/Resources"]["/XObject"][operands[0]]
        space, bits = picture.get("/ColorSpace"), picture.get("/BitsPerComponent")
        return bool(space == "/DeviceGray" or bits == 1)
    return False


class _TooLarge(BaseException):
    """Not an Exception, which pypdf would catch in order to carry on."""


@contextmanager
def _pdf(file: IO[bytes]) -> Iterator[Any]:
    """A reader. Whatever goes wrong while it is in use becomes a BadPage."""
    pypdf = import_extra("pypdf", "files", "Reading a PDF")
    _listen_to_pypdf()
    filters = ("zlib", "lzw", "run_length", "brotli", "array_based_stream")
    limits = {f"{name}_maximum_output_length": PDF_STREAM_BYTES for name in filters}
    complaints: list[str] = []
    token = _complaints.set(complaints)
    try:
        if b"%PDF-" not in file.read(1024):
            raise ValueError("it does not start as a PDF does")
        with pypdf.apply_configuration(**limits, jbig2dec_binary=None):
            reader = _capped_reader(pypdf.PdfReader)(file)
            # Many PDFs are encrypted only to restrict printing, and open with no password.
            if reader.is_encrypted and not reader.decrypt(""):
                raise BadPage("the PDF is encrypted: it needs a password")
            yield reader
        if complaints:
            raise ValueError(complaints[0])
    except (BadPage, UsageError):
        raise
    except (_TooLarge, pypdf.errors.LimitReachedError) as error:
        raise BadPage("the PDF is too large once inflated", None, _cause(error)) from error
    except Exception as error:  # on bad input pypdf raises errors of every kind
        raise BadPage("the PDF is malformed", None, _cause(error)) from error
    finally:
        _complaints.reset(token)


def _cause(error: BaseException) -> str:
    """Without the addresses in memory that pypdf's messages hold, which differ on each run."""
    message = re.sub(r"(IndirectObject\(\d+, \d+), \d+| at 0x[0-9a-f]+", r"\1", str(error))
    return storable(message[:200]) or type(error).__name__


@cache
def _capped_reader(base: Any) -> Any:
    class Reader(base):  # type: ignore[misc]
        """pypdf caps each stream, but not their sum."""

        inflated = 0

        def cache_indirect_object(self, generation: int, idnum: int, obj: Any) -> Any:
            if hasattr(obj, "decoded_self"):
                obj.get_data = partial(self._counted, obj)
            return super().cache_indirect_object(generation, idnum, obj)

        def _counted(self, stream: Any) -> Any:
            is_new = stream.decoded_self is None
            data = type(stream).get_data(stream)
            self.inflated += len(data) * is_new
            if self.inflated > PDF_INFLATED_BYTES:
                raise _TooLarge(f"it holds more than {PDF_INFLATED_BYTES:,} bytes")
            return data

    return Reader


class _Listener(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if _LOSS.search(message := record.getMessage()):
            _complaints.get([]).append(message)


@cache
def _listen_to_pypdf() -> None:
    logger = logging.getLogger("pypdf")
    logger.setLevel(logging.WARNING)
    logger.addHandler(_Listener())
    logger.propagate = False
