"""What a downloaded file is."""

from pathlib import Path
from typing import Any


def describe_file(
    path: Path, url: str, content_type: str | None, content_disposition: str | None
) -> dict[str, Any]:
    return {"name": url.rpartition("/")[2], "mime_type": content_type, "metadata": {}}
