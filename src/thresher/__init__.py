"""Collect web data without losing the failures."""
