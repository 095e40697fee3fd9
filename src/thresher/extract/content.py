"""The main content of a page: HTML, plain text or PDF."""

import copy
import io
import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache, partial
from typing import IO, Any

from thresher.extract.document import BadPage, Document
from thresher.extract.markup import Markup, collapse
from thresher.model.errors import Unreadable, UsageError, import_extra
from thresher.model.jsontext import storable

PDF_STREAM_BYTES = 20_000_000
PDF_INFLATED_BYTES = 100_000_000
PDF_OPERATORS = 5_000_000  # a small file can draw one large stream over and over

_DEEPEST = 200  # lxml drops, in silence, all that follows an element nested 256 deep
_SHORT = 250  # below this trafilatura stops telling content from the rest, and loses structure
_TARGET = re.compile(r"\]\(\S*")
_UNSEEN = "script, style, template, noscript, iframe, svg, img, [hidden]"
_FURNITURE = "nav, aside, footer, body > header, [role=navigation], #comments, .comments"
_HTML = re.compile(rb"\W*(<\?xml[^>]*>\s*)?<(!doctype html|html)", re.IGNORECASE)
# pypdf only logs that it left text out.
_LOSS = re.compile(r"Impossible to decode|content is skipped|while decompressing|might be wrong")
_LIGATURES = dict(enumerate(["ff", "fi", "fl", "ffi", "ffl", "st", "st"], 0xFB00))
_complaints: ContextVar[list[str]] = ContextVar("complaints")


def main_text(document: Document) -> str:
    """Each paragraph starts a line. Raises Unreadable or BadPage."""
    return _content(document, markdown=False)


def rough_text(document: Document) -> str:
    """As `main_text`, but by the page's markup alone, which needs no extra for HTML."""
    return _content(document, markdown=False, roughly=True)


def main_markdown(document: Document) -> str:
    return _content(document, markdown=True)


def title_of(document: Document) -> str:
    if is_pdf(document):
        return pdf_facts(io.BytesIO(document.response.body))["title"] or ""
    has_title = document.format in ("html", "xml") and not _is_plain(document)
    return storable(document.markup.title) if has_title else ""


def is_pdf(document: Document) -> bool:
    start = document.response.body[:1024].lstrip(b"\xef\xbb\xbf\0 \t\r\n")
    return start.startswith(b"%PDF-") or document.media_type == "application/pdf"


def _is_plain(document: Document) -> bool:
    if document.format != "html" or "html" in document.media_type:
        return document.format == "json"
    start = document.response.body[:1000]
    return not _HTML.match(start) and (document.media_type.startswith("text/") or b"<" not in start)


def _content(document: Document, *, markdown: bool, roughly: bool = False) -> str:
    if is_pdf(document):
        text = _pdf_text(document.response.body)
    elif document.format == "binary":
        raise Unreadable("the page has no text: it is not HTML, plain text or a PDF")
    elif _is_plain(document):
        text = re.sub(r"\r\n?", "\n", document.text)
    elif document.format == "xml":
        text = document.markup.paragraphs(document.markup.root)
    elif document.context.join and document.response.url.partition("?")[0].lower().endswith(".pdf"):
        raise BadPage("the site sent a web page in place of the PDF")
    else:
        text = _article(document, markdown=markdown, roughly=roughly)
    return storable(text).strip()


def _article(document: Document, *, markdown: bool, roughly: bool) -> str:
    trafilatura = None if roughly else _trafilatura()
    page = Markup(document.response.body, document.markup.encoding, xml=False)  # ours to change
    if markdown:
        page.root.rewrite_links(document.resolve)
    found = ""
    if trafilatura and not page.is_deeper_than(_DEEPEST):
        found = trafilatura.extract(
            page.root.html,  # as a browser repairs it: lxml drops what follows a stray </html>
            fast=True,
            include_comments=False,
            include_links=markdown,
            output_format="markdown" if markdown else "txt",
        )
    if len(_TARGET.sub("", found or "")) >= _SHORT:
        return found
    page.root.remove(_UNSEEN)
    body = page.root.select_one("body") or page.root
    for unwanted in (_FURNITURE, "script"):  # a page may be all furniture
        part = copy.deepcopy(body).remove(unwanted)
        marked = (part.select(name) for name in ("main, [role=main]", "article"))
        part = next((one[0] for one in marked if len(one) == 1 and page.text(one[0])), part)
        if text := page.paragraphs(part):
            return part.to_markdown() if markdown and not page.is_deeper_than(_DEEPEST) else text
    return found or ""


@cache
def _trafilatura() -> Any:
    for library in ("trafilatura", "htmldate", "courlan"):
        _silence(library)
    with warnings.catch_warnings(action="ignore"):  # about its own fetching, which is never used
        return import_extra("trafilatura", "articles", "Reading a page's main content")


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
def _pdf_text(body: bytes) -> str:
    operators = 0

    def count(*_: object) -> None:
        nonlocal operators
        operators += 1
        if operators > PDF_OPERATORS:
            raise _TooLarge(f"it draws more than {PDF_OPERATORS:,} things")

    with _pdf(io.BytesIO(body)) as reader:
        pages = []
        for page in reader.pages:
            content = page["/Contents"] if "/Contents" in page else []  # noqa: SIM401
            parts = content if isinstance(content, list) else [content]
            if any(part is None or part.get_object() is None for part in parts):
                raise ValueError("a page's content is missing")
            pages.append(page.extract_text(visitor_operand_before=count).strip())
        stated = reader.root_object["/Pages"].get("/Count")
        if isinstance(stated, int) and len(pages) < stated:
            raise ValueError(f"only {len(pages)} of its {stated} pages are there")
    if not any(pages):
        raise Unreadable("the PDF has no text: it may be a scan")
    return "\n\n".join(filter(None, pages)).translate(_LIGATURES)


class _TooLarge(BaseException):
    """Not an Exception, which pypdf would catch in order to carry on."""


@contextmanager
def _pdf(file: IO[bytes]) -> Iterator[Any]:
    """A reader. Whatever goes wrong while it is in use becomes a BadPage."""
    pypdf = import_extra("pypdf", "files", "Reading a PDF")
    _silence("pypdf")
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
        if record.name.startswith("pypdf") and _LOSS.search(message := record.getMessage()):
            _complaints.get([]).append(message)


@cache
def _silence(library: str) -> None:
    logger = logging.getLogger(library)
    logger.setLevel(logging.WARNING)
    logger.addHandler(_Listener())
    logger.propagate = False
