"""WARC to and from other tools."""
