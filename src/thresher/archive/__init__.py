"""Captures as WARC."""
