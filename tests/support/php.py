"""Debian's PHP, for the applications that are written in it."""

from support.software import Debian

PHP = Debian("php", "php-cli", "php-intl", "php-mbstring", "php-mysql", "php-sqlite3", "php-xml")


def php(*arguments):
    """The command, with compiled scripts cached so that a page takes milliseconds."""
    settings = ["opcache.enable_cli=1", "opcache.validate_timestamps=0", "allow_url_fopen=0"]
    return ["php", *(f"-d{setting}" for setting in settings), *arguments]
