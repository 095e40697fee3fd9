"""Captures as WARC, in a folder or a bucket."""
