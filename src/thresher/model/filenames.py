"""File names that are safe on Linux, macOS and Windows, and the extensions of MIME types."""

import re
import unicodedata

UNKNOWN_TYPE = "application/octet-stream"
OFFICE = "application/vnd.openxmlformats-officedocument."

# Python's own table differs from one version and machine to the next. The usual extension is first.
_TABLE = f"""
    application/pdf pdf; application/rtf rtf; application/postscript ps eps ai;
    application/json json; application/xml xml; application/rss+xml rss xml;
    application/atom+xml atom xml; application/xhtml+xml xhtml; application/epub+zip epub;
    application/zip zip; application/gzip gz tgz; application/x-tar tar; application/x-xz xz;
    application/x-bzip2 bz2; application/zstd zst; application/x-7z-compressed 7z;
    application/vnd.rar rar; application/vnd.sqlite3 sqlite sqlite3 db gpkg;
    application/vnd.apache.parquet parquet; application/wasm wasm;
    application/vnd.microsoft.portable-executable exe dll;
    text/plain txt; text/html html htm; text/csv csv; text/tab-separated-values tsv;
    text/markdown md markdown; text/calendar ics; text/css css; text/javascript js mjs;
    application/msword doc dot; application/vnd.ms-excel xls csv; application/vnd.ms-powerpoint ppt;
    {OFFICE}wordprocessingml.document docx docm dotx; {OFFICE}spreadsheetml.sheet xlsx xlsm xltx;
    {OFFICE}presentationml.presentation pptx pptm ppsx;
    application/vnd.oasis.opendocument.text odt; application/vnd.oasis.opendocument.spreadsheet ods;
    application/vnd.oasis.opendocument.presentation odp;
    image/jpeg jpg jpeg jpe jfif; image/png png apng; image/gif gif; image/webp webp;
    image/avif avif; image/heic heic heif; image/tiff tif tiff dng; image/bmp bmp;
    image/svg+xml svg; image/x-icon ico; audio/mpeg mp3; audio/wav wav; audio/flac flac;
    audio/ogg ogg oga opus spx; audio/mp4 m4a m4b; audio/aac aac; audio/aiff aiff aif aifc;
    video/mp4 mp4 m4v m4a; video/quicktime mov; video/webm webm weba; video/x-matroska mkv mka;
    video/x-msvideo avi; video/ogg ogv; font/woff woff; font/woff2 woff2; font/ttf ttf; font/otf otf
"""
_EXTENSIONS = {kind: extensions for kind, *extensions in map(str.split, _TABLE.split(";"))}
_TYPES = {extension: kind for kind in reversed(_EXTENSIONS) for extension in _EXTENSIONS[kind]}
# Many formats are built on these, so the site's extension may well say more than the type does.
_GENERAL = {"text/plain", "application/xml", "application/json", "application/zip"}
_PROGRAM = re.compile(r"php\d?|aspx?|ashx|jsp|cgi|cfm|do|exe|com|scr|bat|cmd|ps1|vbs|hta|lnk|msi")

_MAX_BYTES = 120
_EXTENSION = re.compile(r"(?:\.tar)?\.([a-z0-9]{1,10})\Z", re.IGNORECASE | re.ASCII)
_RESERVED = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|\Z)", re.I)
_UNPRINTED = {"Cc", "Cf", "Cs", "Co", "Cn"}


def type_of_name(name: str) -> str | None:
    """Return the MIME type that a file name's extension stands for, if it is known."""
    extension = _EXTENSION.search(name)
    return _TYPES.get(extension[1].lower()) if extension else None


def safe_name(name: str, mime_type: str) -> str:
    """Turn a name that a site chose into a safe file name, with an extension that fits its type.

    Two names may give the same result, or results that differ only in case.
    """
    name = next((part for part in reversed(re.split(r"[/\\]", name)) if part), "")
    name = "".join(
        c for c in re.sub(r"\s+", " ", name) if unicodedata.category(c) not in _UNPRINTED
    )
    name = re.sub(r'[<>:"|?*]', "_", unicodedata.normalize("NFC", " ".join(name.split())))
    stem, extension = _split_extension(
        name.rstrip(". "), mime_type.partition(";")[0].strip().lower()
    )
    stem = stem.lstrip(". -~")  # hidden, or taken by a shell for an option or a home folder
    stem = _truncate(stem, _MAX_BYTES - len(extension)) or "file"
    if _RESERVED.match(stem):
        stem = _truncate(f"_{stem}", _MAX_BYTES - len(extension))
    return stem + extension


def _split_extension(name: str, mime_type: str) -> tuple[str, str]:
    fitting = _EXTENSIONS.get(mime_type)
    if found := _EXTENSION.search(name):
        own = found[1].lower()
        plausible = mime_type in _GENERAL and not own.isdigit() and not _PROGRAM.fullmatch(own)
        if not fitting or own in fitting or plausible:
            return name[: found.start()], found[0]
    return name, f".{fitting[0]}" if fitting else ""


def _truncate(stem: str, size: int) -> str:
    return stem.encode()[:size].decode(errors="ignore").rstrip(". ")
