"""Extract a PDF's text and metadata. A damaged PDF is refused, and never read in part."""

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
_loss_warnings: ContextVar[list[str]] = ContextVar("loss_warnings")


class PartlyScanned(Unreadable):
    """Some pages of the PDF seem to be scans. `text` is that of the other pages."""

    text = ""


@dataclass
class _Page:
    text: str = ""
    is_painted: bool = False
    is_picture: bool = False  # a picture fills most of the page
    is_grey: bool = False  # that picture has no colour, unlike most photographs


def is_pdf(document: Document) -> bool:
    """Return True if the body starts as a PDF does, or is served as one."""
    start = document.response.body[:1024].lstrip(b"\xef\xbb\xbf\0 \t\r\n")
    return start.startswith(b"%PDF-") or document.media_type == "application/pdf"


def pdf_metadata(file: IO[bytes]) -> dict[str, Any]:
    """Return a PDF's `title`, `author` and number of `pages`. Raise BadPage."""
    with _open_pdf(file) as reader:
        about = reader.metadata
        named = {key: getattr(about, key, None) for key in ("title", "author")}
        facts = {
            key: storable(collapse(value.replace("\0", ""))) if isinstance(value, str) else ""
            for key, value in named.items()
        }
        return {key: value or None for key, value in facts.items()} | {"pages": len(reader.pages)}


@lru_cache(maxsize=1)  # a PDF is read once for each row that joins it
def pdf_text(body: bytes) -> str:
    """Return the text of every page. Raise Unreadable for a scan, and BadPage for damage."""
    operators = 0

    def visit(page: Any, seen: _Page, operator: bytes, operands: Any, matrix: Any, _: Any) -> None:
        nonlocal operators
        operators += 1
        if operators > PDF_OPERATORS:
            raise _TooLarge(f"it draws more than {PDF_OPERATORS:,} things")
        seen.is_painted |= operator in _PAINTS
        if operator in (b"Do", b"INLINE IMAGE") and _fills_page(page, matrix):
            seen.is_picture = True
            seen.is_grey |= operator == b"Do" and _is_grey(page, operands)

    with _open_pdf(io.BytesIO(body)) as reader:
        pages: list[_Page] = []
        for page in reader.pages:
            content = page["/Contents"] if "/Contents" in page else []  # noqa: SIM401
            parts = content if isinstance(content, list) else [content]
            if any(part is None or part.get_object() is None for part in parts):
                raise ValueError("a page's content is missing")
            pages.append(seen := _Page())
            seen.text = page.extract_text(visitor_operand_before=partial(visit, page, seen)).strip()
        stated = reader.root_object["/Pages"].get("/Count")
        if isinstance(stated, int) and len(pages) < stated:
            raise ValueError(f"only {len(pages)} of its {stated} pages are there")
    text = "\n\n".join(page.text for page in pages if page.text).translate(_LIGATURES)
    if not text:
        raise Unreadable("the PDF has no text: it may be a scan")
    if scans := _scanned_pages(pages):
        listed = ", ".join(map(str, scans[:10])) + ", …" * (len(scans) > 10)
        error = PartlyScanned(
            f"the PDF has no text on {len(scans)} of its {len(pages)} pages ({listed}): "
            "they may be scans. To keep the row without its text, leave out the field"
        )
        error.text = text
        raise error
    return text


def _scanned_pages(pages: list[_Page]) -> list[int]:
    """Return the numbers of the pages whose text is missing, unless they may be illustrations."""
    # A scanner or a registry stamps each page with the same few words, and its number.
    stamps = [re.sub(r"[\d\W]+", "", page.text[: 2 * _LONGEST_STAMP]) for page in pages]
    counts = Counter(stamp for page, stamp in zip(pages, stamps, strict=True) if page.is_picture)
    lacking: dict[int, _Page] = {}
    for number, (page, stamp) in enumerate(zip(pages, stamps, strict=True), 1):
        is_stamp = len(page.text) < _LONGEST_STAMP and (not stamp or counts[stamp] > 1)
        if (page.is_picture and is_stamp) or (page.is_painted and not page.text):
            lacking[number] = page
    used = sum(bool(page.text or page.is_painted) for page in pages)
    inside = [page for number, page in lacking.items() if number > 1]  # a cover may be a picture
    return list(lacking) if 3 * len(inside) > used or any(page.is_grey for page in inside) else []


def _fills_page(page: Any, matrix: list[float]) -> bool:
    """Return True if a picture, a unit square that the matrix stretches, fills the page."""
    area = abs(matrix[0] * matrix[3] - matrix[1] * matrix[2])
    return bool(area > 0.6 * abs(page.mediabox.width * page.mediabox.height))


def _is_grey(page: Any, operands: Any) -> bool:
    with suppress(LookupError, TypeError):  # it is named within a form
        picture = page["/Resources"]["/XObject"][operands[0]]
        space, bits = picture.get("/ColorSpace"), picture.get("/BitsPerComponent")
        return bool(space == "/DeviceGray" or bits == 1)
    return False


class _TooLarge(BaseException):
    """Stops pypdf at a limit. It would catch an Exception and carry on."""


@contextmanager
def _open_pdf(file: IO[bytes]) -> Iterator[Any]:
    """Open a reader with limits. Whatever goes wrong while it is in use becomes a BadPage."""
    pypdf = import_extra("pypdf", "files", "Reading a PDF")
    _capture_pypdf_log()
    filters = ("zlib", "lzw", "run_length", "brotli", "array_based_stream")
    limits = {f"{name}_maximum_output_length": PDF_STREAM_BYTES for name in filters}
    losses: list[str] = []
    token = _loss_warnings.set(losses)
    try:
        if b"%PDF-" not in file.read(1024):
            raise ValueError("it does not start as a PDF does")
        with pypdf.apply_configuration(**limits, jbig2dec_binary=None):
            reader = _capped_reader(pypdf.PdfReader)(file)
            # Many PDFs are encrypted only to restrict printing, and open with no password.
            if reader.is_encrypted and not reader.decrypt(""):
                raise BadPage("the PDF is encrypted: it needs a password")
            yield reader
        if losses:
            raise ValueError(losses[0])
    except (BadPage, UsageError):
        raise
    except (_TooLarge, pypdf.errors.LimitReachedError) as error:
        raise BadPage("the PDF is too large once inflated", None, _describe(error)) from error
    except Exception as error:  # on bad input pypdf raises errors of every kind
        raise BadPage("the PDF is malformed", None, _describe(error)) from error
    finally:
        _loss_warnings.reset(token)


def _describe(error: BaseException) -> str:
    """Return an error's message without memory addresses, which differ on each run."""
    message = re.sub(r"(IndirectObject\(\d+, \d+), \d+| at 0x[0-9a-f]+", r"\1", str(error))
    return storable(message[:200]) or type(error).__name__


@cache
def _capped_reader(base: Any) -> Any:
    class Reader(base):  # type: ignore[misc]
        """Caps the sum of the inflated streams. pypdf caps only each one."""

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


class _LossHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if _LOSS.search(message := record.getMessage()):
            _loss_warnings.get([]).append(message)


@cache
def _capture_pypdf_log() -> None:
    logger = logging.getLogger("pypdf")
    logger.setLevel(logging.WARNING)
    logger.addHandler(_LossHandler())
    logger.propagate = False
