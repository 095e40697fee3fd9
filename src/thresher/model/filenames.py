"""File names that are safe to write."""


def safe_name(name: str, mime_type: str) -> str:
    return "file"
