"""Email addresses that Cloudflare scrambles, put back as its script does in a browser."""

from turbohtml import Node

_LINK = "/cdn-cgi/l/email-protection"


def restore_emails(root: Node) -> None:
    for element in root.select(f'[data-cfemail], a[href*="{_LINK}#"]'):
        _, is_scrambled, fragment = (element.attr("href") or "").partition(_LINK)
        shown = _unscrambled(element.attr("data-cfemail") or "")
        if shown:
            element.set_text(shown)
        if is_scrambled and (address := _unscrambled(fragment.removeprefix("#")) or shown):
            element.attrs["href"] = f"mailto:{address}"


def _unscrambled(hexadecimal: str) -> str | None:
    """The first byte is the key to the others."""
    try:
        key, *scrambled = bytes.fromhex(hexadecimal)
        return bytes(byte ^ key for byte in scrambled).decode()
    except ValueError:
        return None
