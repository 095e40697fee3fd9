"""File names that are safe to write on Linux, macOS and Windows, and the endings of types."""

import re
import unicodedata

UNKNOWN_TYPE = "application/octet-stream"
OFFICE = "application/vnd.openxmlformats-officedocument."

# Python's own table differs from one version and machine to the next. The usual ending is first.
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
_ENDINGS = {kind: endings for kind, *endings in map(str.split, _TABLE.split(";"))}
_TYPES = {ending: kind for kind in reversed(_ENDINGS) for ending in _ENDINGS[kind]}
# Many formats are built on these, so the site's ending may well say more than the type does.
_GENERAL = {"text/plain", "application/xml", "application/json", "application/zip"}
_PROGRAM = re.compile(r"php\d?|aspx?|ashx|jsp|cgi|cfm|do|exe|com|scr|bat|cmd|ps1|vbs|hta|lnk|msi")

_MOST_BYTES = 120
_ENDING = re.compile(r"(?:\.tar)?\.([a-z0-9]{1,10})\Z", re.IGNORECASE | re.ASCII)
_RESERVED = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|\Z)", re.I)
_UNPRINTED = {"Cc", "Cf", "Cs", "Co", "Cn"}


def type_of_name(name: str) -> str | None:
    ending = _ENDING.search(name)
    return _TYPES.get(ending[1].lower()) if ending else None


def safe_name(name: str, mime_type: str) -> str:
    """One part of a path. Two names may give the same one, or two that differ only in case."""
    name = next((part for part in reversed(re.split(r"[/\\]", name)) if part), "")
    name = "".join(
        c for c in re.sub(r"\s+", " ", name) if unicodedata.category(c) not in _UNPRINTED
    )
    name = re.sub(r'[<>:"|?*]', "_", unicodedata.normalize("NFC", " ".join(name.split())))
    stem, ending = _with_ending(name.rstrip(". "), mime_type.partition(";")[0].strip().lower())
    stem = stem.lstrip(". -~")  # hidden, or taken by a shell for an option or a home folder
    stem = _cut(stem, _MOST_BYTES - len(ending)) or "file"
    if _RESERVED.match(stem):
        stem = _cut(f"_{stem}", _MOST_BYTES - len(ending))
    return stem + ending


def _with_ending(name: str, mime_type: str) -> tuple[str, str]:
    fitting = _ENDINGS.get(mime_type)
    if found := _ENDING.search(name):
        own = found[1].lower()
        plausible = mime_type in _GENERAL and not own.isdigit() and not _PROGRAM.fullmatch(own)
        if not fitting or own in fitting or plausible:
            return name[: found.start()], found[0]
    return name, f".{fitting[0]}" if fitting else ""


def _cut(stem: str, size: int) -> str:
    return stem.encode()[:size].decode(errors="ignore").rstrip(". ")
